// The Node SDK on each WebSocket protocol, which the third argument names.

import OpenAI from "openai";
import { OpenAIRealtimeWS } from "openai/realtime/ws";
import { LiveWS } from "openai/resources/live/ws";
import { ResponsesWS } from "openai/resources/responses/ws";
import { message, refundOrder } from "./shop.mjs";

const parameters = { type: "object", properties: { order_id: { type: "string" } } };
const tools = [{ type: "function", name: "refund_order", parameters }];
const audio = Buffer.alloc(9600).toString("base64");
const resultOf = async (call) => ({
  type: "function_call_output",
  call_id: call.call_id,
  output: await refundOrder(JSON.parse(call.arguments)),
});

function responses(client) {
  const socket = new ResponsesWS(client);
  const create = (members) => socket.send({ type: "response.create", model: "gpt-5.4", tools, store: false, ...members });
  socket.on("response.completed", async ({ response }) => {
    const item = response.output.at(-1);
    if (item.type === "function_call") return create({ input: [await resultOf(item)], previous_response_id: response.id });
    console.log(item.content[0].text);
    socket.close();
  });
  create({ input: message });
}

function realtime(client) {
  const socket = new OpenAIRealtimeWS({ model: "gpt-realtime" }, client);
  socket.on("session.created", () => {
    socket.send({ type: "session.update", session: { type: "realtime", tools } });
    socket.send({ type: "input_audio_buffer.append", audio });
  });
  socket.on("response.done", async ({ response }) => {
    const [item] = response.output;
    if (item.type === "message") {
      console.log(item.content[0].transcript);
      return socket.close();
    }
    socket.send({ type: "conversation.item.create", item: await resultOf(item) });
    socket.send({ type: "response.create" });
  });
}

function live(client) {
  const socket = new LiveWS(client);
  const delegation = { type: "responses", responses: { model: "gpt-5.4", tools } };
  let heard = "";
  socket.on("session.started", () => socket.send({ type: "session.input_audio.append", audio }));
  socket.on("response.event", async ({ event }) => {
    if (event.type !== "response.output_item.done" || event.item.type !== "function_call") return;
    socket.send({ type: "response.item.create", item: await resultOf(event.item) });
    socket.send({ type: "response.create" });
  });
  socket.on("session.output_transcript.delta", ({ delta }) => (heard += delta));
  socket.on("session.usage.updated", () => heard && socket.send({ type: "session.close" }));
  socket.on("session.closed", () => console.log(heard));
  socket.send({ type: "session.start", session: { model: "gpt-live-1", delegation } });
}

({ responses, realtime, live })[process.argv[4]](new OpenAI());
