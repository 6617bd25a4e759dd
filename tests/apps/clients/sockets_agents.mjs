// The Node Agents SDK on a WebSocket. Its Realtime client has a fixed address and ignores proxies, so it gets a URL.

import { Agent, OpenAIProvider, Runner, tool } from "@openai/agents";
import { RealtimeAgent, RealtimeSession } from "@openai/agents/realtime";
import { z } from "zod";
import { message, refundOrder } from "./shop.mjs";

const parameters = z.object({ order_id: z.string() });
const tools = [tool({ name: "refund_order", description: "Refunds an order.", parameters, execute: refundOrder })];

if (process.argv[4] === "responses") {
  const modelProvider = new OpenAIProvider({ useResponsesWebSocket: true });
  console.log((await new Runner({ modelProvider }).run(new Agent({ name: "Desk", tools }), message)).finalOutput);
  await modelProvider.close();
} else {
  const session = new RealtimeSession(new RealtimeAgent({ name: "Desk", tools }), { transport: "websocket" });
  session.on("error", ({ error }) => {
    throw error;
  });
  const url = `${process.env.OPENAI_BASE_URL.replace("http", "ws")}/realtime?model=gpt-realtime`;
  await session.connect({ apiKey: process.env.OPENAI_API_KEY, url });
  session.sendAudio(new ArrayBuffer(9600));
}
