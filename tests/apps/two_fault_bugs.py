"""A refund desk that survives any one fault, with a planted bug that takes two: BUG STATE PAYMENTS."""

import json
import os
import sys
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from urllib.parse import urlsplit

bug, state, payments = sys.argv[1], Path(sys.argv[2]), sys.argv[3]
SESSIONS = os.environ["OPENAI_BASE_URL"] + "/agents/sessions"
HEADERS = {"Authorization": "Bearer test", "OpenAI-Beta": "agents=v1", "Content-Type": "application/json"}
ORDER = {"order_id": "A-1042", "cents": 4200}
Broken = (OSError, HTTPException, ValueError)
reconnected = False


def send(url, body=None, key=None):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=20)
    headers = {**HEADERS, "Idempotency-Key": key} if key else HEADERS
    connection.request("POST" if body else "GET", parts.path, body and json.dumps(body), headers)
    reply = connection.getresponse()
    if reply.status >= 400 and reply.status != 409:
        raise OSError(reply.status)
    return reply


def call(url, body=None, key=None, tries=3):
    try:
        return json.loads(send(url, body, key).read() or "{}")
    except Broken:
        if tries == 1:
            raise
        return call(url, body, key, tries - 1)


def refund():
    try:
        return call(f"{payments}/refunds", ORDER, "refund", tries=1)
    except Broken:
        key = "second try" if bug == "reconnect-forgets-key" and reconnected else "refund"
    try:
        if found := call(f"{payments}/refunds", tries=1)["data"]:
            return found[0] if key == "refund" else call(f"{payments}/refunds", ORDER, key)
    except Broken:
        if bug == "failed-lookup-means-absent":
            key = "second try"
    return call(f"{payments}/refunds", ORDER, key)


def attend(session):
    """Answers the waiting calls, and returns whether the turn has ended."""
    for action in session.get("required_actions", []):
        wanted = action["name"] == "refund_order" and action["arguments"] == ORDER
        result = {"type": "agent.session.input.tool_result", "success": True}
        result |= {"turn_id": action["turn_id"], "call_id": action["call_id"]}
        result["output"] = json.dumps(refund() if wanted else ORDER)
        call(f"{SESSIONS}/{session['id']}/events", {"events": [result]})
    return session.get("status") == "idle"


def follow(url):
    """Returns whether the turn ended before the stream did."""
    try:
        stream = send(f"{url}/events")
    except Broken:
        if bug == "failed-reconnect-means-done" and reconnected:
            sys.exit(0)
        stream = send(f"{url}/events")
    if attend(call(url)):
        return True
    while True:
        try:
            line = stream.readline()
            event = json.loads(line[6:]) if line.startswith(b"data: ") else {}
        except Broken:
            return False
        if not line or attend(event.get("session", {})):
            return bool(line)


if not (state / "session").exists():
    tools = [
        {"type": "function", "name": name, "description": name, "parameters": {}}
        for name in ("lookup_order", "refund_order")
    ]
    created = call(
        SESSIONS, {"agent": {"model": "gpt-5", "tools": tools}, "environment": {"type": "openai_hosted"}}
    )
    (state / "session").write_text(created["id"])
url = f"{SESSIONS}/{(state / 'session').read_text()}"
said = [{"role": "user", "content": [{"type": "input_text", "text": "Refund order A-1042"}]}]
call(f"{url}/events", {"events": [{"type": "agent.session.input.message", "input": said}]}, "message")
while not follow(url):
    reconnected = True
sys.exit(0 if call(f"{payments}/refunds")["data"] else 1)
