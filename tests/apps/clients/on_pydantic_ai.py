import asyncio

from pydantic_ai import Agent
from shop import MESSAGE, STREAMED, refund_order


async def main():
    agent = Agent("openai:gpt-5", tools=[refund_order])
    if STREAMED:
        async with agent.run_stream(MESSAGE) as result:
            async for delta in result.stream_text(delta=True):
                print(delta, end="")
    else:
        print((await agent.run(MESSAGE)).output)


asyncio.run(main())
