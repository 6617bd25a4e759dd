import OpenAI from "openai";
import { message, refundOrder, streamed } from "./shop.mjs";

const parameters = { type: "object", properties: { order_id: { type: "string" } } };
const tools = [{ type: "function", name: "refund_order", parameters }];
const client = new OpenAI();
const input = [{ role: "user", content: message }];
for (;;) {
  const reply = await client.responses.create({ model: "gpt-5", input, tools, stream: streamed });
  let output = streamed ? [] : reply.output;
  if (streamed) {
    for await (const event of reply) {
      if (event.type === "response.output_text.delta") process.stdout.write(event.delta);
      if (event.type === "response.completed") output = event.response.output;
    }
  } else {
    process.stdout.write(reply.output_text);
  }
  const calls = output.filter((item) => item.type === "function_call");
  if (calls.length === 0) break;
  input.push(...output);
  for (const call of calls) {
    const result = await refundOrder(JSON.parse(call.arguments));
    input.push({ type: "function_call_output", call_id: call.call_id, output: result });
  }
}
