import { serve } from "faultdrill";
import OpenAI from "openai";
import { afterAll, test } from "vitest";

/** The code under test. Without its look at the status, half an answer passes for a whole one. */
async function answer(client: OpenAI, message: string): Promise<string> {
  const response = await client.responses.create({ model: "gpt-5", input: message });
  if (response.status !== "completed") throw new Error(`the response is ${response.status}`);
  return response.output_text;
}

const server = await serve({ config: `${import.meta.dirname}/tasks.toml` });
afterAll(() => server.stop());

test.for(server.scenarios)("the answer is whole or an error: %s", { timeout: 30_000 }, async (scenario, { skip }) => {
  await server.check({ scenario, skip }, async (drill) => {
    const client = new OpenAI({ baseURL: drill.baseURL, apiKey: "any" });
    await drill.attempt(() => answer(client, drill.message));
  });
});
