// The Node SDK: sdk.mjs tour|dawdle|resubscribe MESSAGE.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import OpenAI from "openai";

const [mode, text] = process.argv.slice(2);
const tool = { type: "function", name: "lookup_order", description: "Reads.", parameters: { type: "object" } };
const hosted = { agent: { model: "gpt-5", tools: [tool] }, environment: { type: "openai_hosted" } };
const toolHandlers = { lookup_order: (args) => `found ${args.order_id}` };
const answer = "The order is on its way.";
const { agents } = new OpenAI({ maxRetries: 0 }).beta;
const { sessions } = agents;

const message = {
  type: "agent.session.input.message",
  input: [{ role: "user", content: [{ type: "input_text", text }] }],
};

function submitResult({ id, required_actions: [{ turn_id, call_id }] }) {
  const result = { type: "agent.session.input.tool_result", turn_id, call_id, success: true, output: "found" };
  return sessions.events.create(id, { events: [result] });
}

async function rawTurn() {
  const saved = await agents.create(hosted.agent);
  const { id } = await sessions.create({ agent_id: saved.id, environment: hosted.environment, metadata: { n: "1" } });
  assert.deepEqual((await sessions.list({ metadata: { n: "1" } })).data.map((each) => each.id), [id]);
  const events = await sessions.events.stream(id);
  await sessions.events.create(id, { events: [message], "Idempotency-Key": "k" });
  await sessions.events.create(id, { events: [message], "Idempotency-Key": "k" });
  let said = "";
  for await (const event of events) {
    if (event.type === "agent.session.requires_action") {
      await assert.rejects(sessions.delete(id), OpenAI.ConflictError);
      await submitResult(event.session);
    }
    if (event.type === "agent.session.turn.output_text.delta") said += event.delta;
    if (event.type === "agent.session.idle") break;
  }
  assert.equal(said, answer);
  const items = await Array.fromAsync(sessions.items.list(id, { limit: 2, order: "asc" }));
  const kinds = ["message", "function_call", "function_call_output", "command_execution", "message"];
  assert.deepEqual(items.map((item) => item.type), kinds);
  assert.deepEqual((await sessions.turns.list(id)).data.map((turn) => turn.status), ["completed"]);
  const [artifact] = (await sessions.artifacts.list(id)).data;
  assert.equal(await (await sessions.artifacts.content(artifact.id, { session_id: id })).text(), "née");
  assert.ok((await sessions.delete(id)).deleted);
  await assert.rejects(sessions.retrieve(id), OpenAI.NotFoundError);
}

async function tour() {
  await rawTurn();
  const { id } = await sessions.create(hosted);
  assert.equal((await sessions.stream(id, { input: text, toolHandlers }).finalResult()).output_text, answer);
  const created = await sessions.create({ ...hosted, input: text, stream: true, toolHandlers });
  assert.equal((await created.finalResult()).output_text, answer);
  console.log("toured");
}

/** Reads slowly, so that the socket fails while frames are still buffered. */
async function dawdle() {
  let frames = 0;
  let said = "";
  try {
    for await (const event of await sessions.create({ ...hosted, input: text, stream: true })) {
      if (++frames <= 5) await sleep(20);
      said += event.delta ?? "";
    }
    console.log(said);
  } catch (error) {
    console.log(JSON.stringify({ frames, error: error.message }));
    process.exitCode = 1;
  }
}

/** Answers a call from inside the loop, and then opens a new stream for what follows. */
async function resubscribe() {
  const { id } = await sessions.create({ ...hosted, input: text });
  for (;;) {
    for await (const event of await sessions.events.stream(id)) {
      if (event.type === "agent.session.turn.output_text.done") return console.log(event.text);
      if (event.type === "agent.session.requires_action") {
        await submitResult(event.session);
        break;
      }
    }
  }
}

await { tour, dawdle, resubscribe }[mode]();
