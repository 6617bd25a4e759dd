"""The Python SDK on each WebSocket protocol, which the third argument names."""

import base64
import json
import sys

from openai import OpenAI
from shop import MESSAGE, refund_order

PARAMETERS = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOLS = [{"type": "function", "name": "refund_order", "parameters": PARAMETERS}]
SILENCE = base64.b64encode(bytes(9600)).decode()


def result_of(call_id, arguments):
    return {
        "type": "function_call_output",
        "call_id": call_id,
        "output": refund_order(**json.loads(arguments)),
    }


def responses(client):
    settings = {"model": "gpt-5.4", "tools": TOOLS, "store": False}
    with client.responses.connect() as socket:
        socket.response.create(input=MESSAGE, **settings)
        for event in socket:
            if event.type != "response.completed":
                continue
            calls = [item for item in event.response.output if item.type == "function_call"]
            if not calls:
                return event.response.output_text
            results = [result_of(call.call_id, call.arguments) for call in calls]
            socket.response.create(input=results, previous_response_id=event.response.id, **settings)


def realtime(client):
    with client.realtime.connect(model="gpt-realtime") as socket:
        socket.session.update(session={"type": "realtime", "tools": TOOLS})
        socket.input_audio_buffer.append(audio=SILENCE)
        for event in socket:
            if event.type != "response.done":
                continue
            item = event.response.output[0]
            if item.type == "message":
                return item.content[0].transcript
            socket.conversation.item.create(item=result_of(item.call_id, item.arguments))
            socket.response.create()


def live(client):
    backend = {"type": "responses", "responses": {"model": "gpt-5.4", "tools": TOOLS}}
    with client.live.connect() as socket:
        socket.session.start(session={"model": "gpt-live-1", "delegation": backend})
        socket.session.input_audio.append(audio=SILENCE)
        heard = ""
        for event in socket:
            if event.type == "response.event" and event.event["type"] == "response.output_item.done":
                if (item := event.event["item"])["type"] == "function_call":
                    socket.response.item.create(item=result_of(item["call_id"], item["arguments"]))
                    socket.response.create()
            elif event.type == "session.output_transcript.delta":
                heard += event.delta
            elif event.type == "session.usage.updated" and heard:
                socket.session.close()
            elif event.type == "session.closed":
                return heard


print({"responses": responses, "realtime": realtime, "live": live}[sys.argv[3]](OpenAI()))
