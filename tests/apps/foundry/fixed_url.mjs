// Streams from a provider whose address is in the code: fixed_url.mjs MESSAGE URL
import OpenAI from "openai";

const [input, baseURL] = process.argv.slice(2);
// Without these, the name would be looked up.
if (!process.env.NODE_USE_ENV_PROXY || !process.env.HTTPS_PROXY?.startsWith("http://127.0.0.1:")) process.exit(2);
process.exitCode = 1;
for await (const event of await new OpenAI({ baseURL }).responses.create({ model: "m", input, stream: true })) {
  if (event.type === "response.output_text.delta") process.stdout.write(event.delta);
  if (event.type === "response.completed") process.exitCode = 0;
}
