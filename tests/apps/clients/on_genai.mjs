import { GoogleGenAI } from "@google/genai";
import { message, refundOrder, streamed } from "./shop.mjs";

const parameters = { type: "OBJECT", properties: { order_id: { type: "STRING" } } };
const tools = [{ functionDeclarations: [{ name: "refund_order", parameters }] }];
const chat = new GoogleGenAI({}).chats.create({ model: "gemini-2.5-flash", config: { tools } });
let next = message;
while (next.length > 0) {
  const request = { message: next };
  const calls = [];
  for await (const chunk of streamed ? await chat.sendMessageStream(request) : [await chat.sendMessage(request)]) {
    if (chunk.functionCalls) calls.push(...chunk.functionCalls);
    else process.stdout.write(chunk.text ?? "");
  }
  next = [];
  for (const { name, args } of calls) {
    next.push({ functionResponse: { name, response: { output: await refundOrder(args) } } });
  }
}
