import asyncio

from agents import Agent, Runner, function_tool
from shop import MESSAGE, STREAMED, refund_order


async def main():
    agent = Agent(name="Desk", tools=[function_tool(refund_order)])
    if STREAMED:
        result = Runner.run_streamed(agent, MESSAGE)
        async for _ in result.stream_events():
            pass
    else:
        result = await Runner.run(agent, MESSAGE)
    print(result.final_output)


asyncio.run(main())
