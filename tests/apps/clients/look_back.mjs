// Streams one turn of a conversation, then reports what the provider has kept of it.

import OpenAI from "openai";

const client = new OpenAI();
const { id: conversation } = await client.conversations.create();
let id;
for await (const event of await client.responses.create({ model: "gpt-4o", conversation, input: process.argv[2], stream: true })) {
  id ??= event.response.id;
}
const read = await client.responses.retrieve(id).then(() => 200, (error) => error.status);
console.log(`read ${read}, listed ${(await client.conversations.items.list(conversation)).data.length}`);
