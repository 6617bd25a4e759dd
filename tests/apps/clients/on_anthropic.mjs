import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";
import { message, refundOrder, streamed } from "./shop.mjs";

const client = new Anthropic();
const schema = { type: "object", properties: { order_id: { type: "string" } } };
const tool = { name: "refund_order", description: "Refunds an order." };
const messages = [{ role: "user", content: message }];
const request = { model: "claude-sonnet-5-5", max_tokens: 4096, messages };

// Prints a message or a stream, and returns the message.
async function shown(reply) {
  if (streamed) return reply.on("text", (text) => process.stdout.write(text)).finalMessage();
  for (const block of reply.content) process.stdout.write(block.text ?? "");
  return reply;
}

if (process.argv.includes("runner")) {
  const tools = [betaTool({ ...tool, inputSchema: schema, run: refundOrder })];
  for await (const reply of client.beta.messages.toolRunner({ ...request, tools, stream: streamed })) await shown(reply);
} else {
  request.tools = [{ ...tool, input_schema: schema }];
  for (;;) {
    const reply = await shown(streamed ? client.messages.stream(request) : await client.messages.create(request));
    if (reply.stop_reason !== "tool_use") break;
    const results = [];
    for (const call of reply.content.filter((block) => block.type === "tool_use")) {
      results.push({ type: "tool_result", tool_use_id: call.id, content: await refundOrder(call.input) });
    }
    messages.push({ role: "assistant", content: reply.content }, { role: "user", content: results });
  }
}
