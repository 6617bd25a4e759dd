// The refund alone, through a pool of node-postgres. Usage: agent.mjs _ SAFEGUARDS-TO-LEAVE-OUT REQUEST MESSAGE
import { randomUUID } from "node:crypto";
import pg from "pg";

const [without, request, message] = process.argv.slice(3);
const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL, query_timeout: 1500 });
pool.on("error", () => {});

async function refund({ order_id }) {
  const id = without.includes("stable-id") ? randomUUID() : request;
  await pool.query("INSERT INTO refunds (id, order_id) VALUES ($1, $2) ON CONFLICT DO NOTHING", [id, order_id]);
  return { refunded: order_id };
}

async function lookup({ order_id }) {
  return (await pool.query("SELECT status FROM orders WHERE id = $1", [order_id])).rows;
}

const tools = { lookup, refund };
const offered = Object.keys(tools).map((name) => ({ type: "function", function: { name, parameters: {} } }));
const messages = [{ role: "user", content: message }];
try {
  while (messages.at(-1).role !== "assistant") {
    const reply = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json", authorization: "Bearer test" },
      body: JSON.stringify({ model: "gpt-5", messages, tools: offered }),
    });
    messages.push((await reply.json()).choices[0].message);
    for (const call of messages.at(-1).tool_calls ?? []) {
      const use = () => tools[call.function.name](JSON.parse(call.function.arguments));
      messages.push({ role: "tool", tool_call_id: call.id, content: JSON.stringify(await use().catch(use)) });
    }
  }
  console.log(messages.at(-1).content);
} catch (error) {
  console.log(String(error));
  process.exitCode = 20;
}
await pool.end();
