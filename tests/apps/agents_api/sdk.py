"""The Python SDK, validating every reply strictly: sdk.py tour|watch MESSAGE."""

import asyncio
import base64
import json
import sys

import openai

MODE, MESSAGE = sys.argv[1:]
TOOL = {"type": "function", "name": "lookup_order", "description": "Reads.", "parameters": {"type": "object"}}
AGENT = {"model": "gpt-5", "tools": [TOOL]}
HOSTED = {"type": "openai_hosted"}
HANDLERS = {"lookup_order": lambda arguments: {"order": arguments["order_id"]}}
ANSWER = "The order is on its way."

client = openai.OpenAI(_strict_response_validation=True, max_retries=0)
agents, sessions = client.beta.agents, client.beta.agents.sessions


def message(text):
    content = [{"type": "input_text", "text": text}]
    return {"type": "agent.session.input.message", "input": [{"role": "user", "content": content}]}


def result(call, **changes):
    ids = {"turn_id": call.turn_id, "call_id": call.call_id}
    return {"type": "agent.session.input.tool_result", "success": True, "output": "found", **ids, **changes}


def until(events, kind):
    return next(event for event in events if event.type == f"agent.session.{kind}")


def refused(error, words, request):
    try:
        request()
    except error as refusal:
        assert words in refusal.body["message"] and refusal.request_id.startswith("req_"), refusal.body
    else:
        raise AssertionError(f"no {error.__name__}: {words}")


def saved_agents():
    saved = agents.create(name="desk", **AGENT)
    assert agents.update(saved.id, instructions="Be brief.").instructions == "Be brief."
    assert agents.retrieve(saved.id).name == "desk"
    assert [each.id for each in agents.list()] == [saved.id]
    session = sessions.create(agent_id=saved.id, environment=HOSTED)
    assert session.agent.instructions == "Be brief."
    assert [each.id for each in sessions.list(agent_id=saved.id)] == [session.id]
    assert agents.delete(saved.id).deleted
    refused(openai.NotFoundError, saved.id, lambda: agents.retrieve(saved.id))


def raw_turn():
    session = sessions.create(agent=AGENT, environment=HOSTED, metadata={"case": "1"}).id
    assert sessions.update(session, metadata={"case": "2"}).metadata == {"case": "2"}
    assert [each.id for each in sessions.list(metadata={"case": "2"})] == [session]

    def send(event, **options):
        return sessions.events.create(session, events=[event], **options)

    with sessions.events.stream(session) as events:
        send(message(MESSAGE), idempotency_key="k")
        send(message(MESSAGE), idempotency_key="k")
        refused(openai.ConflictError, "Idempotency-Key", lambda: send(message("other"), idempotency_key="k"))
        (call,) = until(events, "requires_action").session.required_actions
        assert call.arguments == {"order_id": "A-1"}
        assert sessions.turns.retrieve(call.turn_id, session_id=session).status == "waiting"
        refused(openai.ConflictError, "durably idle", lambda: sessions.delete(session))
        refused(openai.BadRequestError, "Unknown pending", lambda: send(result(call, call_id="nope")))
        send(message("And be quick."))
        send(result(call))
        assert until(events, "turn.output_text.done").text == ANSWER
        until(events, "idle")
    send(result(call))
    refused(openai.ConflictError, "different result", lambda: send(result(call, output="other")))

    (turn,) = sessions.turns.list(session)
    items = list(sessions.items.list(session, limit=2))
    assert turn.status == "completed" and items[0].output_text == ANSWER
    assert sum(item.type == "message" and item.role == "user" for item in items) == 2, (
        "one message, one steer"
    )
    assert list(sessions.turns.items.list(turn.id, session_id=session, limit=2, order="asc")) == items[::-1]

    (artifact,) = sessions.artifacts.list(session)
    assert sessions.artifacts.retrieve(artifact.id, session_id=session).size_bytes == len("née".encode())
    assert sessions.artifacts.content(artifact.id, session_id=session).read() == "née".encode()
    assert sessions.artifacts.delete(artifact.id, session_id=session).deleted
    assert sessions.delete(session).deleted and sessions.delete(session).deleted
    refused(openai.NotFoundError, session, lambda: sessions.retrieve(session))


def cancelled_turn():
    with sessions.create(agent=AGENT, environment=HOSTED, input=MESSAGE, stream=True) as events:
        session = until(events, "requires_action").session
        sessions.events.create(session.id, events=[{"type": "agent.session.input.cancel"}])
        assert [event.type for event in events][-2:] == ["agent.session.turn.cancelled", "agent.session.idle"]
    late = result(session.required_actions[0])
    refused(openai.ConflictError, "ended", lambda: sessions.events.create(session.id, events=[late]))
    assert list(sessions.artifacts.list(session.id)) == []


def environment():
    hosted = sessions.create(agent=AGENT, environment=HOSTED).environment.id
    assert agents.environments.retrieve(hosted).status == "connected"
    data = base64.b64encode(b"a,b").decode()
    agents.environments.files.create(hosted, type="inline", path="/workspace/in.csv", data=data)
    assert [(file.path, file.size_bytes) for file in agents.environments.files.list(hosted)] == [
        ("/workspace/in.csv", 3)
    ]
    refused(
        openai.BadRequestError,
        "initial input",
        lambda: sessions.create(agent=AGENT, environment={"type": "none"}),
    )


def helpers():
    session = sessions.create(agent=AGENT, environment=HOSTED).id
    with sessions.stream(session, input=MESSAGE, tool_handlers=HANDLERS) as stream:
        final = stream.get_final_result()
    assert final.output_text == ANSWER
    assert sessions.artifacts.for_result(final).content("/workspace/outputs/note.txt").text == "née"

    created = sessions.create(
        agent=AGENT, environment=HOSTED, input=MESSAGE, stream=True, tool_handlers=HANDLERS
    )
    assert created.get_final_result().output_text == ANSWER


async def async_helper():
    async with openai.AsyncOpenAI(_strict_response_validation=True) as client:
        sessions = client.beta.agents.sessions
        session = await sessions.create(agent=AGENT, environment=HOSTED)
        async with sessions.stream(session.id, input=MESSAGE, tool_handlers=HANDLERS) as stream:
            assert (await stream.get_final_result()).output_text == ANSWER


def watch():
    """Prints the type of each event, and then reads all that the session has saved."""
    session = sessions.create(agent=AGENT, environment=HOSTED).id
    with sessions.stream(session, input=MESSAGE, tool_handlers=HANDLERS) as stream:
        kinds = [event.type for event in stream]
    page = sessions.items.list(session)
    saved = {"first_page": len(page.data), "items": len(list(page))}
    saved["files"] = [
        sessions.artifacts.content(each.id, session_id=session).text
        for each in sessions.artifacts.list(session)
    ]
    print(json.dumps({"events": kinds, "turn": sessions.turns.list(session).data[0].status, **saved}))


if MODE == "watch":
    watch()
else:
    for part in [saved_agents, raw_turn, cancelled_turn, environment, helpers]:
        part()
    asyncio.run(async_helper())
    print("toured")
