import { anthropic } from "@ai-sdk/anthropic";
import { ToolLoopAgent, tool } from "ai";
import { z } from "zod";
import { message, refundOrder, streamed } from "./shop.mjs";

const refund = tool({ inputSchema: z.object({ order_id: z.string() }), execute: refundOrder });
const agent = new ToolLoopAgent({ model: anthropic("claude-sonnet-5-5"), tools: { refund_order: refund } });
const result = await (streamed ? agent.stream({ prompt: message }) : agent.generate({ prompt: message }));
for await (const text of streamed ? result.textStream : [result.text]) process.stdout.write(text);
