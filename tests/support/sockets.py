"""A drill of its own for each test, and a WebSocket client that holds each event against the SDK's types."""

import base64
import json
from contextlib import contextmanager

from pydantic import TypeAdapter
from websockets.sync.client import connect

MESSAGE, ANSWER = "Refund order A-1042.", "It is refunded, and reaches you on Monday."
QUESTION = "Sorry, did that go through?"
STEPS = [{"call": "refund", "args": {"id": "A-1042"}}, {"say": ANSWER}]
TOOLS = [{"type": "function", "name": "refund", "parameters": {"type": "object"}}]
# 200 ms.
SILENCE = base64.b64encode(bytes(9600)).decode()
TIMEOUT = 30


def new_drill(server, *faults, steps=STEPS, **task):
    order = {"tasks": {"refund": {"message": MESSAGE, "model": steps, **task}}, "services": {"payments": {}}}
    return server.drill(faults=list(faults), **order) if faults else server.drill("baseline", **order)


def entries(drill, kind):
    return [entry for entry in drill.history() if entry.get("type") == kind]


class Socket:
    def __init__(self, connection, types):
        self.connection, self.types = connection, types

    def send(self, kind, **members):
        self.connection.send(json.dumps({"type": kind, **members}))

    def receive(self):
        event = json.loads(self.connection.recv(TIMEOUT))
        # The service sends an error's `code` as null, which the SDK's type for GPT-Live does not allow.
        if self.types and event["type"] != "error":
            self.types.validate_python(event)
        return event

    def until(self, kind):
        """The events up to the first of this type, which must come before any error."""
        events = [self.receive()]
        while events[-1]["type"] != kind:
            assert events[-1]["type"] != "error", events[-1]
            events.append(self.receive())
        return events

    def next(self, kind):
        return self.until(kind)[-1]

    def refusal(self, kind, **members):
        self.send(kind, **members)
        return self.next("error")["error"]


def opener(path, event_type=None):
    types = event_type and TypeAdapter(event_type)

    @contextmanager
    def open_socket(base_url, suffix="", key="any", **options):
        url, headers = base_url.replace("http", "ws", 1) + path + suffix, {"Authorization": f"Bearer {key}"}
        options = {"proxy": None, "max_size": None, "max_queue": None, "close_timeout": 0.2, **options}
        with connect(url, additional_headers=headers if key else {}, **options) as connection:
            yield Socket(connection, types)

    return open_socket
