// The Agents SDK with a server on stdio, and no safeguard: on_agents.mjs MESSAGE. SERVER is a command as JSON.
import { Agent, MCPServerStdio, run } from "@openai/agents";

const [command, ...args] = JSON.parse(process.env.SERVER);
const server = new MCPServerStdio({ command, args, clientSessionTimeoutSeconds: 100 });
await server.connect();
try {
  const result = await run(new Agent({ name: "Dispatcher", mcpServers: [server] }), process.argv[2]);
  console.log(result.finalOutput);
} finally {
  await server.close();
}
