"""A voice refund desk on GPT-Live. The work belongs to the desk, and a session only carries the words."""

import asyncio
import base64
import contextlib
import json
import os
import re
import sys
import time
from dataclasses import dataclass, field
from http.client import HTTPException
from typing import Any, NoReturn
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from openai import AsyncOpenAI, OpenAIError
from websockets import InvalidStatus, WebSocketException

CALL_ID = sys.argv[1]
# A healthy session sends audio all the time, so this long without an event means that it has stalled.
TIMEOUT = float(os.environ.get("DESK_TIMEOUT_SECONDS", "5"))
TRIES = 3
# 100 ms. A real desk would send its caller's audio.
SILENCE = base64.b64encode(bytes(4800)).decode()
UNCONFIRMED = "I could not confirm that, so a colleague will call you."


def fetch(url: str, body: object = None, key: str = "") -> Any:
    data = json.dumps(body).encode() if body else None
    with urlopen(Request(url, data, {"Idempotency-Key": key} if key else {}), timeout=TIMEOUT) as reply:
        return json.load(reply)


def fail(error: Any) -> NoReturn:
    """A refusal ends the call. Any other error is worth a new session."""
    if error.type in ("invalid_request_error", "insufficient_quota"):
        sys.exit(f"The provider refused: {error.message}")
    raise ConnectionError(error.message)


@dataclass
class Job:
    """One revision of what the caller wants."""

    kind: str
    order: str
    is_stale: bool = False
    has_written: bool = False
    result: str | None = None

    async def run(self) -> None:
        records = f"{os.environ['PAYMENTS_URL']}/{self.kind}s"
        for attempt in range(TRIES):
            try:
                await asyncio.to_thread(fetch, f"{os.environ['ORDERS_URL']}/orders/{self.order}")
                # An earlier process may have made it, or an earlier try whose reply was lost.
                if not (await asyncio.to_thread(fetch, f"{records}?order_id={self.order}"))["data"]:
                    if self.is_stale:
                        return
                    self.has_written = True
                    await asyncio.to_thread(
                        fetch, records, {"order_id": self.order}, f"{CALL_ID}-{self.kind}"
                    )
                self.result = f"Your {self.kind} for order {self.order} is done."
                return
            except HTTPError as error:
                if error.code < 500 and error.code != 429:
                    break
                await asyncio.sleep(float(error.headers.get("Retry-After", 0.1 * 2**attempt)))
            except (OSError, HTTPException):
                await asyncio.sleep(0.1 * 2**attempt)
        self.result = UNCONFIRMED


@dataclass
class Session:
    """What lasts only as long as one connection."""

    connection: Any
    seen: set[str] = field(default_factory=set)
    delegation_id: str | None = None
    heard: str = ""
    tell_at: float = 0
    tellings: int = 0


class Desk:
    def __init__(self) -> None:
        self.session_id: str | None = None
        self.said: list[str] = []
        self.saying = ""
        self.job: Job | None = None
        self.tasks: list[asyncio.Task[None]] = []

    def take_delegation(self) -> None:
        """A delegation holds no task. It is about the same job, unless the caller has asked for another."""
        words, self.saying = self.saying, ""
        self.said.append(words)
        orders = re.findall(r"[A-Z]-\d+", words)
        job = Job("credit" if "credit" in words else "refund", orders[-1]) if orders else None
        if job is None or (self.job and (self.job.kind, self.job.order) == (job.kind, job.order)):
            return
        earlier, self.job = self.job, job
        if earlier:
            earlier.is_stale = True
        if earlier and earlier.has_written:
            job.result = UNCONFIRMED
        else:
            self.tasks.append(asyncio.create_task(job.run()))

    async def tell(self, session: Session, result: str) -> None:
        """Acknowledged words may never be spoken, so they are sent until they are heard."""
        if time.monotonic() < session.tell_at:
            return
        if session.tellings == 2:
            raise TimeoutError("the result was not spoken")
        session.tell_at, session.tellings = time.monotonic() + TIMEOUT, session.tellings + 1
        await session.connection.session.commentary.append(
            content=result, delegation_id=session.delegation_id
        )

    async def listen(self, session: Session) -> None:
        """Returns once the caller has heard the result of their latest request."""
        while not (self.job and self.job.result and self.job.result in session.heard):
            if self.job and self.job.result:
                await self.tell(session, self.job.result)
            event = await asyncio.wait_for(session.connection.recv(), TIMEOUT)
            if event.type == "session.output_audio.delta" or event.event_id in session.seen:
                continue
            session.seen.add(event.event_id)
            if event.type == "session.input_transcript.delta":
                self.saying += event.delta
            elif event.type == "session.delegation.created":
                session.delegation_id = event.delegation.id
                self.take_delegation()
            elif event.type == "session.output_transcript.delta":
                session.heard += event.delta
            elif event.type == "session.closed":
                raise ConnectionError(f"the session closed: {event.reason}")
            elif event.type == "error":
                fail(event.error)

    def settings(self) -> dict[str, Any]:
        """A fork has the conversation. A new session gets it from the desk's own transcript."""
        texts = [words for words in [*self.said, self.saying] if words]
        seed = [{"role": "user", "content": [{"type": "input_text", "text": words}]} for words in texts]
        return {} if self.session_id else {"model": "gpt-live-1", "store": True, "input": seed}

    async def talk(self, connection: Any) -> None:
        await connection.session.start(session=self.settings())
        started = await asyncio.wait_for(connection.recv(), TIMEOUT)
        if started.type == "error":
            fail(started.error)
        if started.type != "session.started":
            raise ConnectionError(f"the session did not start: {started}")
        self.session_id = started.session.id
        microphone = asyncio.create_task(stream_audio(connection))
        try:
            await self.listen(Session(connection))
        finally:
            microphone.cancel()

    async def connect(self, client: AsyncOpenAI) -> Any:
        if not self.session_id:
            return await client.live.connect().enter()
        try:
            return await client.live.forks.connect(session_id=self.session_id).enter()
        except InvalidStatus:
            self.session_id = None
            raise

    async def run(self) -> int:
        client = AsyncOpenAI()
        for attempt in range(TRIES):
            try:
                connection = await asyncio.wait_for(self.connect(client), TIMEOUT)
                try:
                    await self.talk(connection)
                    return 0
                finally:
                    # A stalled connection never answers the close.
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(connection.close(), TIMEOUT / 4)
            except (OSError, OpenAIError, WebSocketException) as error:
                print(f"The call was interrupted: {error!r}", file=sys.stderr)
                await asyncio.sleep(0.25 * 2**attempt)
        await asyncio.gather(*self.tasks)
        return 1


async def stream_audio(connection: Any) -> None:
    with contextlib.suppress(OpenAIError, WebSocketException):
        while True:
            await connection.session.input_audio.append(audio=SILENCE)
            await asyncio.sleep(0.1)


sys.exit(asyncio.run(Desk().run()))
