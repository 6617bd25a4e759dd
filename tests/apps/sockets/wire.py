"""A socket, a refund and the safeguards to leave out, for the applications in this folder."""

import json
import os
import sys
import time
from http.client import HTTPException
from urllib.request import Request, urlopen

from websockets import WebSocketException
from websockets.sync.client import connect

WITHOUT, REQUEST, MESSAGE = sys.argv[1].split(","), *sys.argv[2:]
PROVIDER = os.environ["OPENAI_BASE_URL"]
AUTHORIZATION = {"Authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
TOOLS = [{"type": "function", "name": "refund"}]
TIMEOUT, UNKNOWN = 10, 11


def post(url, body, headers):
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers})
    with urlopen(request, timeout=TIMEOUT) as reply:
        return json.load(reply)


def refund(order_id):
    """Exits if the outcome is unknown."""
    key = {} if "key" in WITHOUT else {"Idempotency-Key": REQUEST + order_id}
    try:
        return json.dumps(post(f"{os.environ['PAYMENTS']}/refunds", {"order_id": order_id}, key))
    except (OSError, HTTPException):
        sys.exit(UNKNOWN)


def send(socket, kind, **members):
    socket.send(json.dumps({"type": kind, **members}))


def events(socket):
    while True:
        event = json.loads(socket.recv(TIMEOUT))
        if event["type"] == "error":
            raise ConnectionError(event["error"]["message"])
        yield event


def with_reconnects(path, work):
    """Calls `work` with a socket, and with a new one after a failure."""
    url = PROVIDER.replace("http", "ws", 1) + path
    for _ in range(3):
        try:
            with connect(url, additional_headers=AUTHORIZATION, max_queue=None, close_timeout=0.2) as socket:
                return work(socket)
        except (OSError, WebSocketException):
            time.sleep(0.05)
    sys.exit(0 if "give-up" in WITHOUT else UNKNOWN)
