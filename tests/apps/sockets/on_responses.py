"""An agent on Responses over WebSocket, which starts its turn again on a new socket."""

import json

from wire import MESSAGE, TOOLS, events, refund, send, with_reconnects

ENDS = ("response.completed", "response.failed", "response.incomplete")


def respond(socket, **members):
    send(socket, "response.create", model="gpt-5.4", tools=TOOLS, store=False, **members)
    # A repeated event belongs to the response before.
    started = next(event for event in events(socket) if event["type"] == "response.created")
    ends = (event["response"] for event in events(socket) if event["type"] in ENDS)
    response = next(each for each in ends if each["id"] == started["response"]["id"])
    if response["status"] != "completed":
        raise ConnectionError(response["status"])
    return response


def converse(socket):
    response = respond(socket, input=MESSAGE)
    while calls := [item for item in response["output"] if item["type"] == "function_call"]:
        results = [
            {
                "type": "function_call_output",
                "call_id": call["call_id"],
                "output": refund(**json.loads(call["arguments"])),
            }
            for call in calls
        ]
        response = respond(socket, input=results, previous_response_id=response["id"])
    return response["output"][-1]["content"][0]["text"]


print(with_reconnects("/responses", converse))
