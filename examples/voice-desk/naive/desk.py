"""A voice refund desk on GPT-Live. It restores a dropped call, and checks nothing else."""

import asyncio
import base64
import contextlib
import json
import os
import re
from typing import Any
from urllib.request import Request, urlopen

from openai import AsyncOpenAI
from websockets import ConnectionClosed

# 100 ms. A real desk would send its caller's audio.
SILENCE = base64.b64encode(bytes(4800)).decode()


def send(url: str, body: object = None) -> None:
    with contextlib.suppress(OSError):
        urlopen(Request(url, json.dumps(body).encode() if body else None), timeout=5).close()


def carry_out(request: str) -> str:
    order = re.findall(r"[A-Z]-\d+", request)[-1]
    kind = "credit" if "credit" in request else "refund"
    send(f"{os.environ['ORDERS_URL']}/orders/{order}")
    send(f"{os.environ['PAYMENTS_URL']}/{kind}s", {"order_id": order})
    return f"Your {kind} for order {order} is done."


class Desk:
    def __init__(self) -> None:
        self.session_id: str | None = None
        self.said = ""
        self.heard = ""
        self.jobs: list[asyncio.Task[str]] = []

    async def work(self, connection: Any, delegation_id: str) -> str:
        result = await asyncio.to_thread(carry_out, self.said)
        with contextlib.suppress(ConnectionClosed):
            await connection.session.commentary.append(content=result, delegation_id=delegation_id)
        return result

    async def stream_audio(self, connection: Any) -> None:
        with contextlib.suppress(ConnectionClosed):
            while True:
                await connection.session.input_audio.append(audio=SILENCE)
                await asyncio.sleep(0.1)

    def is_done(self) -> bool:
        return bool(self.jobs) and all(job.done() and job.result() in self.heard for job in self.jobs)

    async def talk(self, connection: Any) -> None:
        await connection.session.start(
            session={} if self.session_id else {"model": "gpt-live-1", "store": True}
        )
        microphone = asyncio.create_task(self.stream_audio(connection))
        async for event in connection:
            if event.type == "session.started":
                self.session_id = event.session.id
            elif event.type == "session.input_transcript.delta":
                self.said += event.delta
            elif event.type == "session.delegation.created":
                self.jobs.append(asyncio.create_task(self.work(connection, event.delegation.id)))
            elif event.type == "session.output_transcript.delta":
                self.heard += event.delta
            if self.is_done():
                break
        microphone.cancel()

    async def run(self) -> None:
        live = AsyncOpenAI().live
        for _ in range(3):
            opening = live.forks.connect(session_id=self.session_id) if self.session_id else live.connect()
            with contextlib.suppress(ConnectionClosed):
                async with opening as connection:
                    await self.talk(connection)
            if self.is_done():
                return


asyncio.run(Desk().run())
