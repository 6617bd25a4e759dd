"""Runs a session beside the SDK's own worker, and takes it up again after a kill.

self_hosted.py MESSAGE REQUEST
"""

import asyncio
import os
import sys
from pathlib import Path

from anthropic import AsyncAnthropic
from common import TOOLSET, has_ended, said

STATE = Path(os.environ["STATE"])
beta = AsyncAnthropic(timeout=2).beta


async def open_session():
    saved = STATE / f"session-{sys.argv[2]}"
    if not saved.exists():
        agent = await beta.agents.create(name="Writer", model="claude-sonnet-5-5", tools=[TOOLSET])
        environment = await beta.environments.create(name="Ours", config={"type": "self_hosted"})
        saved.write_text((await beta.sessions.create(agent=agent.id, environment_id=environment.id)).id)
    return await beta.sessions.retrieve(saved.read_text())


async def main():
    session = await open_session()
    worker = beta.environments.work.worker(
        environment_id=session.environment_id,
        environment_key=os.environ["ANTHROPIC_ENVIRONMENT_KEY"],
        workdir=STATE,
    )
    working = asyncio.create_task(worker.run())
    while not any(map(has_ended, log := [event async for event in beta.sessions.events.list(session.id)])):
        if not log:
            await beta.sessions.events.send(session.id, events=said(sys.argv[1]))
        await asyncio.sleep(0.05)
    working.cancel()
    await asyncio.wait([working])
    print(*(event.content[0].text for event in log if event.type in ("user.tool_result", "agent.message")))
    sys.exit(not (STATE / "outputs/notes.txt").exists())


asyncio.run(main())
