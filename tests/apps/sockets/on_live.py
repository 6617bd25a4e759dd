"""A GPT-Live call whose delegations go to an agent of the application's own, on Chat Completions."""

import json
from threading import Thread

from wire import AUTHORIZATION, PROVIDER, WITHOUT, events, post, refund, send, with_reconnects

TOOLS = [{"type": "function", "function": {"name": "refund"}}]
said, delegations = [], []


def work(socket, delegation):
    messages = [{"role": "user", "content": "".join(said)}]
    while True:
        body = {"model": "gpt-5.4", "messages": messages, "tools": TOOLS}
        message = post(f"{PROVIDER}/chat/completions", body, AUTHORIZATION)["choices"][0]["message"]
        if delegation != delegations[-1] and "revision" not in WITHOUT:
            return
        if not message.get("tool_calls"):
            break
        (call,) = message["tool_calls"]
        result = refund(**json.loads(call["function"]["arguments"]))
        messages += [message, {"role": "tool", "tool_call_id": call["id"], "content": result}]
    send(socket, "session.commentary.append", content=message["content"], delegation_id=delegations[-1])


def serve(socket):
    """Runs until the user hangs up."""
    send(socket, "session.start", session={"model": "gpt-live-1"})
    send(socket, "session.input_audio.append", audio="A" * 12800)
    for event in events(socket):
        if event["type"] == "session.input_transcript.delta":
            said.append(event["delta"])
        elif event["type"] == "session.delegation.created":
            delegations.append(event["delegation"]["id"])
            Thread(target=work, args=(socket, delegations[-1]), daemon=True).start()


with_reconnects("/live/sessions", serve)
