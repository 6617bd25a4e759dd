// A support desk that may be killed at any moment and run again: desk.ts CASE_ID REQUEST_ID MESSAGE.
//
// It chains on the last response of the last confirmed request, so a repeated request is a fork and
// never a copy. Its own history stands in when the provider has lost that response.
// Any exit but 0 means "not confirmed", never "nothing happened".

import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { Agent, type AgentInputItem, assistant, run, tool, user } from "@openai/agents";
import { z } from "zod";

interface Case {
  answers: Record<string, string>;
  history: AgentInputItem[];
  lastResponseId?: string;
}

const ORDERS: Record<string, number> = { "A-1042": 4200 };
const [caseId, requestId, message] = process.argv.slice(2);
const refunds = `${process.env.PAYMENTS_URL}/refunds`;
let attempted = false;

const refundOrder = tool({
  name: "refund_order",
  description: "Refunds an order.",
  parameters: z.object({ order_id: z.string(), cents: z.number().int() }),
  async execute({ order_id, cents }): Promise<string> {
    attempted = true;
    if (!message.includes(order_id) || ORDERS[order_id] !== cents) {
      throw new Error("the customer named no order with that total");
    }
    const reply = await fetch(refunds, {
      method: "POST",
      // Made from the request, since a model that repeats a call gives it a new id.
      headers: { "Content-Type": "application/json", "Idempotency-Key": `${requestId}/${order_id}` },
      body: JSON.stringify({ order_id, cents, request: requestId }),
    });
    if (!reply.ok) throw new Error(`the payment system answered ${reply.status}`);
    return reply.text();
  },
});
const agent = new Agent({ name: "Desk", instructions: "Help customers with their orders.", tools: [refundOrder] });

async function answer(known: Case): Promise<{ text: string; lastResponseId?: string }> {
  const { lastResponseId: previousResponseId, history } = known;
  const result = await run(agent, [user(message)], { previousResponseId }).catch((error: { code?: string }) => {
    if (error.code !== "previous_response_not_found") throw error;
    return run(agent, [...history, user(message)]);
  });
  if (attempted) {
    // The model's word proves nothing: ask the payment system.
    const saved = (await (await fetch(`${refunds}?request=${requestId}`)).json()) as { data: unknown[] };
    if (saved.data.length === 0) throw new Error("Not confirmed: the payment system shows no refund.");
  }
  return { text: result.finalOutput ?? "", lastResponseId: result.lastResponseId };
}

const file = `${process.env.DESK_STATE}/${caseId}.json`;
const known: Case = existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { answers: {}, history: [] };
if (!(requestId in known.answers)) {
  const { text, lastResponseId } = await answer(known);
  known.answers[requestId] = text;
  known.history.push(user(message), assistant(text));
  writeFileSync(`${file}.new`, JSON.stringify({ ...known, lastResponseId }));
  renameSync(`${file}.new`, file);
}
console.log(known.answers[requestId]);
