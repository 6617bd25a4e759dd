import { Agent, run, tool } from "@openai/agents";
import { z } from "zod";
import { message, refundOrder, streamed } from "./shop.mjs";

const parameters = z.object({ order_id: z.string() });
const refund = tool({ name: "refund_order", description: "Refunds an order.", parameters, execute: refundOrder });
const result = await run(new Agent({ name: "Desk", tools: [refund] }), message, { stream: streamed });
if (streamed) {
  await result.toTextStream().pipeTo(new WritableStream());
  await result.completed;
}
console.log(result.finalOutput);
