import { anthropic } from "@ai-sdk/anthropic";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";
import { message, refundOrder, streamed } from "./shop.mjs";

const inputSchema = z.object({ order_id: z.string() });
const request = {
  model: anthropic("claude-sonnet-5-5"),
  prompt: message,
  tools: { refund_order: tool({ description: "Refunds an order.", inputSchema, execute: refundOrder }) },
  stopWhen: stepCountIs(5),
};
if (streamed) {
  for await (const delta of streamText(request).textStream) process.stdout.write(delta);
} else {
  console.log((await generateText(request)).text);
}
