"""A LiveKit agent with no room. It sends silence, and stays on the line until the user hangs up."""

import asyncio
import sys

import aiohttp
from livekit import rtc
from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.voice import io
from livekit.plugins.openai import realtime
from shop import refund_order


class Silence(io.AudioInput):
    async def __anext__(self):
        await asyncio.sleep(0.05)
        return rtc.AudioFrame(bytes(2400), sample_rate=24000, num_channels=1, samples_per_channel=1200)


@function_tool(name="refund_order")
async def refund(order_id: str) -> str:
    """Refunds an order."""
    return await asyncio.to_thread(refund_order, order_id)


async def main():
    model = {"realtime": realtime.RealtimeModel, "live": realtime.GPTLiveModel}[sys.argv[3]]
    async with aiohttp.ClientSession() as http:
        session = AgentSession(llm=model(http_session=http))
        session.input.audio = Silence(label="silence")
        await session.start(Agent(instructions="You handle refunds.", tools=[refund]))
        await asyncio.Event().wait()


asyncio.run(main())
