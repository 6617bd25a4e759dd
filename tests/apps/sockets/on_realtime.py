"""A voice agent on Realtime, which goes on in a new session when one ends."""

import json

from wire import TOOLS, events, refund, send, with_reconnects


def converse(socket):
    send(socket, "session.update", session={"type": "realtime", "tools": TOOLS})
    send(socket, "input_audio_buffer.append", audio="A" * 12800)
    for event in events(socket):
        if event["type"] != "response.done":
            continue
        response = event["response"]
        calls = [item for item in response["output"] if item["type"] == "function_call"]
        if response["status"] == "completed" and not calls:
            return
        for call in calls:
            output = refund(**json.loads(call["arguments"]))
            result = {"type": "function_call_output", "call_id": call["call_id"], "output": output}
            send(socket, "conversation.item.create", item=result)
        # After an interruption, the user's words start the next response.
        if response["status"] == "completed":
            send(socket, "response.create")


with_reconnects("/realtime?model=gpt-realtime", converse)
