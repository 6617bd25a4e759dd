"""The Python Agents SDK on a WebSocket. On Realtime it stays on the line until the user hangs up."""

import asyncio
import sys

from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool
from agents.realtime import RealtimeAgent, RealtimeRunner
from shop import MESSAGE, refund_order

TOOLS = [function_tool(refund_order)]


async def responses():
    config = RunConfig(model_provider=OpenAIProvider(use_responses_websocket=True))
    print((await Runner.run(Agent(name="Desk", tools=TOOLS), MESSAGE, run_config=config)).final_output)


async def realtime():
    async with await RealtimeRunner(RealtimeAgent(name="Desk", tools=TOOLS)).run() as session:
        await session.send_audio(bytes(9600))
        async for event in session:
            if event.type == "error":
                sys.exit(f"The session failed: {event.error}")


asyncio.run({"responses": responses, "realtime": realtime}[sys.argv[3]]())
