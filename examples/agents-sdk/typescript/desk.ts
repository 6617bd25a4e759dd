// A support desk that may be killed at any moment and run again: desk.ts CASE_ID REQUEST_ID MESSAGE.
//
// It chains on the last response of the last confirmed request, so a repeated request is a fork and
// never a copy. Its own history stands in when the provider has lost that response.
// Any exit but 0 means "not confirmed", never "nothing happened".

import { DatabaseSync } from "node:sqlite";
import { Agent, assistant, run, tool, user } from "@openai/agents";
import { z } from "zod";

type Done = { request: string; message: string; answer: string; response: string | null };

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

async function serve(earlier: Done[]): Promise<Done> {
  const previousResponseId = earlier.at(-1)?.response ?? undefined;
  const result = await run(agent, [user(message)], { previousResponseId }).catch((error: { code?: string }) => {
    if (error.code !== "previous_response_not_found") throw error;
    const history = earlier.flatMap((done) => [user(done.message), assistant(done.answer)]);
    return run(agent, [...history, user(message)]);
  });
  if (attempted) {
    // The model's word proves nothing: ask the payment system.
    const saved = (await (await fetch(`${refunds}?request=${requestId}`)).json()) as { data: unknown[] };
    if (saved.data.length === 0) throw new Error("Not confirmed: the payment system shows no refund.");
  }
  return { request: requestId, message, answer: result.finalOutput ?? "", response: result.lastResponseId ?? null };
}

const db = new DatabaseSync(`${process.env.DESK_STATE}/${caseId}.db`, { timeout: 120_000 });
// One request at a time in each case. The lock ends with the process, however that ends.
db.exec("BEGIN IMMEDIATE");
db.exec("CREATE TABLE IF NOT EXISTS done (request TEXT PRIMARY KEY, message TEXT, answer TEXT, response TEXT)");
const earlier = db.prepare("SELECT * FROM done ORDER BY rowid").all() as Done[];
const done = earlier.find((each) => each.request === requestId) ?? (await serve(earlier));
db.prepare("INSERT OR IGNORE INTO done VALUES (:request, :message, :answer, :response)").run(done);
db.exec("COMMIT");
console.log(done.answer);
