import asyncio

from google.adk.agents import Agent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.runners import InMemoryRunner
from google.genai import types
from shop import MESSAGE, STREAMED, refund_order


async def main() -> None:
    runner = InMemoryRunner(Agent(name="desk", model="gemini-3.5-flash", tools=[refund_order]))
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="user")
    events = runner.run_async(
        user_id="user",
        session_id=session.id,
        new_message=types.UserContent(MESSAGE),
        run_config=RunConfig(streaming_mode=StreamingMode.SSE if STREAMED else StreamingMode.NONE),
    )
    async for event in events:
        # ADK gives most finish reasons other than STOP as an event, and raises nothing.
        if event.error_code:
            raise SystemExit(f"{event.error_code}: {event.error_message}")
        if event.is_final_response() and event.content:
            print("".join(part.text or "" for part in event.content.parts))


asyncio.run(main())
