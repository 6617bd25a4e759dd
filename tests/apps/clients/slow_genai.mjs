// Reads a stream slowly, and prints how many chunks it got and how it ended.
import { setTimeout } from "node:timers/promises";
import { GoogleGenAI } from "@google/genai";
import { message } from "./shop.mjs";

const stream = await new GoogleGenAI({}).models.generateContentStream({ model: "gemini-3.5-flash", contents: message });
const seen = { chunks: 0, broken: false };
try {
  while (!(await stream.next()).done) await setTimeout(++seen.chunks < 5 ? 20 : 0);
} catch (error) {
  seen.broken = error.message === "terminated";
}
console.log(JSON.stringify(seen));
