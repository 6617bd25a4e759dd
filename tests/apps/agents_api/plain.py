"""Ways to write an application, on the standard library, which starts fast: plain.py STYLE STATE MESSAGE."""

import json
import os
import queue
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.request import Request, urlopen

STYLE, STATE, MESSAGE = sys.argv[1], Path(sys.argv[2]), sys.argv[-1]
TOOL = {"type": "function", "name": "refund_order", "description": "Refunds.", "parameters": {}}
SESSION = {"agent": {"model": "gpt-5", "tools": [TOOL]}, "environment": {"type": "openai_hosted"}}


def send(url, body=None, method=None, **headers):
    headers |= {"Authorization": "Bearer x", "OpenAI-Beta": "agents=v1", "Content-Type": "application/json"}
    return urlopen(Request(url, body and json.dumps(body).encode(), headers, method=method))


def api(path, body=None, method=None):
    return json.loads(
        send(f"{os.environ['OPENAI_BASE_URL']}/agents/{path}".rstrip("/"), body, method).read() or "null"
    )


def subscribe(session):
    reply = send(f"{os.environ['OPENAI_BASE_URL']}/agents/sessions/{session}/events")
    return (json.loads(line[5:]) for line in reply if line.startswith(b"data:"))


def create(**more):
    return api("sessions", SESSION | more)["id"]


def say(session, text=MESSAGE):
    said = [{"role": "user", "content": [{"type": "input_text", "text": text}]}]
    api(f"sessions/{session}/events", {"events": [{"type": "agent.session.input.message", "input": said}]})


def refund(arguments):
    """Through a service if there is one, and otherwise into a file."""
    if url := os.environ.get("PAYMENTS_URL"):
        send(f"{url}/refunds", arguments, **{"Idempotency-Key": arguments["order_id"]}).close()
    else:
        with (STATE / "ledger").open("a") as ledger:
            print(arguments["order_id"], file=ledger)


def answer(session):
    for call in session["required_actions"]:
        result = {
            "type": "agent.session.input.tool_result",
            "turn_id": call["turn_id"],
            "call_id": call["call_id"],
        }
        if call["arguments"]["order_id"] in os.environ.get("UNAPPROVED", ""):
            result |= {"success": False, "error": "nobody approved this"}
        else:
            refund(call["arguments"])
            result |= {"success": True, "output": f"refunded {call['arguments']['order_id']}"}
        api(f"sessions/{session['id']}/events", {"events": [result]})


def until(events, *kinds):
    return next(event for event in events if event["type"].removeprefix("agent.session.") in kinds)


def follow(events):
    while (session := until(events, "requires_action", "idle")["session"])["status"] != "idle":
        answer(session)


def poll(session):
    while (state := api(f"sessions/{session}"))["status"] != "idle":
        answer(state)
        time.sleep(0.01)


def completed(session):
    return api(f"sessions/{session}/turns")["data"][0]["status"] == "completed"


def subscribes_late():
    session = create(input=f"A customer writes: {MESSAGE!r}. Help them.")
    time.sleep(0.1)
    follow(subscribe(session))


def abandons_streams():
    """Leaves each stream open, as a `break` does, and opens a new one after answering."""
    session, abandoned = create(input=MESSAGE), []
    while True:
        abandoned.append(subscribe(session))
        state = until(abandoned[-1], "requires_action", "idle")["session"]
        if state["status"] == "idle":
            return
        answer(state)
        time.sleep(0.1)


def closes_streams_after_answering():
    session = create(input=MESSAGE)
    while True:
        events = subscribe(session)
        state = until(events, "requires_action", "idle")["session"]
        if state["status"] == "idle":
            return
        answer(state)
        events.close()


def abandons_the_stream_between_turns():
    session = create(input="Hello")
    first = subscribe(session)
    follow(first)
    say(session)
    second = subscribe(session)
    until(second, "turn.created")
    follow(second)


def reads_in_a_thread():
    session, inbox = create(), queue.Queue()
    events = subscribe(session)
    threading.Thread(target=lambda: [inbox.put(event) for event in events], daemon=True).start()
    say(session)
    follow(iter(inbox.get, None))


def waits_for_the_sandbox():
    session = create()
    events = subscribe(session)
    until(events, "environment.connected")
    say(session)
    follow(events)


def looks_before_subscribing():
    session = create(input=MESSAGE)
    api(f"environments/{api(f'sessions/{session}')['environment']['id']}")
    api(f"sessions/{session}/items")
    follow(subscribe(session))


def polls_and_cleans_up():
    agent = api("", SESSION["agent"])["id"]
    session = api("sessions", {"agent_id": agent, "environment": SESSION["environment"], "input": MESSAGE})[
        "id"
    ]
    poll(session)
    api(f"sessions/{session}", method="DELETE")


def starts_afresh():
    """After a failed turn or a crash it stops the old session, and gives the work to a new one."""
    for _ in range(2):
        for old in api("sessions")["data"]:
            api(f"sessions/{old['id']}/events", {"events": [{"type": "agent.session.input.cancel"}]})
        session = create(input=MESSAGE)
        poll(session)
        if completed(session):
            return
    sys.exit(1)


def says_continue():
    session = create(input=MESSAGE)
    poll(session)
    if not completed(session):
        say(session, "continue")
        poll(session)


def asks_for_a_title():
    side = {"agent": {"model": "gpt-5", "instructions": "Write a title."}, "environment": {"type": "none"}}
    titling = api("sessions", side | {"input": MESSAGE})["id"]
    print(until(subscribe(titling), "turn.output_text.done")["text"])
    says_continue()


def submits():
    """Hands the work over and says so; `checks` does the rest."""
    session = create(input=MESSAGE)
    print(f"queued as {session}")


def checks():
    state = api(f"sessions/{MESSAGE}")
    answer(state)
    print("done" if state["status"] == "idle" else "queued")


def remembers():
    session = create()
    (STATE / "session").write_text(session)
    say(session)
    poll(session)


def resumes():
    poll((STATE / "session").read_text())


def counts():
    ledger = STATE / "ledger"
    print(len(ledger.read_text().split()) if ledger.exists() else 0)


def wants_a_memory_store():
    api("memory_stores")


def leaves_children():
    for detached in (False, True):
        child = subprocess.Popen(["sleep", "600"], start_new_session=detached)
        with open(os.environ["CHILDREN"], "a") as children:
            print(child.pid, file=children)
    remembers()


globals()[STYLE]()
