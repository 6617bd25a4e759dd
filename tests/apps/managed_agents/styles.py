"""Ways to run one turn on a good day: styles.py STYLE MESSAGE. None of them has a safeguard."""

import asyncio
import os
import sys
import time

from anthropic import Anthropic, AsyncAnthropic, BadRequestError, beta_tool
from anthropic.lib.sessions import accumulate_managed_agents_event
from common import REFUND, TOOLSET, has_ended, refund_order, result_of, said

style, message = sys.argv[1:]
beta = Anthropic(_strict_response_validation=True).beta
events = beta.sessions.events


def create(tools=(REFUND,), initial_events=(), **settings):
    agent = beta.agents.create(name="Desk", model="claude-sonnet-5-5", tools=tools, **settings)
    environment = beta.environments.create(name="Desk")
    return beta.sessions.create(
        agent=agent.id, environment_id=environment.id, initial_events=initial_events
    ).id


def follow(session, stream):
    """Prints what the model says until its turn ends, and answers what it asks."""
    for event in stream:
        if getattr(event, "evaluated_permission", None) == "ask":
            result = "deny" if style.endswith("denied") else "allow"
            confirmation = {"type": "user.tool_confirmation", "tool_use_id": event.id, "result": result}
            events.send(session, events=[confirmation])
        elif event.type == "agent.custom_tool_use":
            events.send(session, events=[result_of(event)])
        elif event.type == "agent.message":
            print(event.content[0].text)
        elif event.type == "session.error" and style == "gives_up":
            sys.exit(10)
        elif has_ended(event):
            return


def stream_first(session):
    with events.stream(session) as stream:
        events.send(session, events=said(message))
        follow(session, stream)


def send_first():
    session = create(initial_events=said(message))
    follow(session, events.stream(session))


def stream_for_each_step():
    """Leaves its stream open at each idle event, sends, and opens another."""
    session, inputs = create(), said(message)
    while inputs:
        events.send(session, events=inputs)
        inputs, stream = [], events.stream(session)
        for event in stream:
            if event.type == "agent.custom_tool_use":
                inputs.append(result_of(event))
            elif event.type == "agent.message":
                print(event.content[0].text)
            elif event.type == "session.status_idle":
                break


def catches_up():
    """Lists the log once it has subscribed, and takes the end of the stream for the end of the turn."""
    session = create(initial_events=said(message))
    stream = events.stream(session)
    log = list(events.list(session))
    follow(session, log if any(map(has_ended, log)) else stream)


def polling():
    session, inputs = create(), said(message)
    while inputs:
        events.send(session, events=inputs)
        while beta.sessions.retrieve(session).status != "idle":
            time.sleep(0.01)
        log = {event.id: event for event in events.list(session)}
        inputs = [result_of(log[call]) for call in getattr([*log.values()][-1].stop_reason, "event_ids", [])]
    print(*(event.content[0].text for event in log.values() if event.type == "agent.message"))


def previews():
    session, preview = create(), None
    with events.stream(session, event_deltas=["agent.message"]) as stream:
        events.send(session, events=said(message))
        for event in stream:
            if event.type == "agent.custom_tool_use":
                events.send(session, events=[result_of(event)])
            elif event.type in ("event_start", "event_delta"):
                preview = accumulate_managed_agents_event(preview, event)
            elif has_ended(event):
                break
    print(preview.content[0].text)


async def tool_runner():
    session = create(initial_events=said(message))
    runner = AsyncAnthropic().beta.sessions.events.tool_runner(
        session, tools=[beta_tool(refund_order)], max_idle=0.1
    )
    await runner.until_done()
    print(*(event.content[0].text for event in events.list(session, types=["agent.message"])))


def mcp():
    server = {"type": "url", "name": "bank", "url": os.environ["BANK_URL"]}
    stream_first(create([{"type": "mcp_toolset", "mcp_server_name": "bank"}], mcp_servers=[server]))


def subagents():
    session = create([REFUND, TOOLSET], multiagent={"type": "coordinator", "agents": [{"type": "self"}]})
    stream_first(session)
    for thread in beta.sessions.threads.list(session):
        log = beta.sessions.threads.events.list(thread.id, session_id=session)
        print(thread.agent.name, *(event.type for event in log if thread.parent_thread_id))
    print(*(beta.files.download(file.id).text() for file in beta.files.list(scope_id=session)))


def clean_up():
    session = create()
    stream_first(session)
    while style == "patient_clean_up" and not try_to_delete(session):
        time.sleep(0.01)
    while style == "polls_to_clean_up" and beta.sessions.retrieve(session).status == "running":
        time.sleep(0.01)
    if style != "patient_clean_up":
        try_to_delete(session)


def try_to_delete(session):
    try:
        return beta.sessions.delete(session)
    except BadRequestError:
        return None


def saved_ahead():
    stream_first(beta.sessions.create(agent="agent_saved", environment_id="env_saved").id)


others = {
    "stream_first": lambda: stream_first(create()),
    "gives_up": lambda: stream_first(create()),
    "tool_runner": lambda: asyncio.run(tool_runner()),
    "mcp_denied": mcp,
    "patient_clean_up": clean_up,
    "polls_to_clean_up": clean_up,
}
(others.get(style) or globals()[style])()
