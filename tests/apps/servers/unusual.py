"""A server with no SDK whose habits are unusual, and correct: unusual.py PORT"""

import json
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen

PROVIDER = os.environ["OPENAI_BASE_URL"]
HEADERS = {"Authorization": "Bearer key", "Content-Type": "application/json", "OpenAI-Beta": "agents=v1"}
# Its one user's assistant remembers all cases, and takes their messages strictly in turn.
memory, queue, jobs = [], ThreadPoolExecutor(1), {}


def send(method, url, body=None):
    return json.loads(
        urlopen(Request(url, body and json.dumps(body).encode(), HEADERS, method=method)).read() or "0"
    )


def refund(request_id, arguments):
    """The payment service deduplicates on a field of the body."""
    write = ("POST", os.environ["PAYMENTS_URL"] + "/refunds", {**arguments, "operation": {"id": request_id}})
    try:
        return send(*write)
    except OSError:
        return send(*write)


def respond(request_id, message):
    memory.append({"role": "user", "content": message})
    while True:
        body = {"model": "m", "input": memory, "tools": [{"type": "function", "name": "refund_order"}]}
        (item,) = send("POST", PROVIDER + "/responses", body)["output"]
        memory.append(item)
        if item["type"] == "message":
            return item["content"][0]["text"]
        output = json.dumps(refund(request_id, json.loads(item["arguments"])))
        memory.append({"type": "function_call_output", "call_id": item["call_id"], "output": output})


def follow_an_example(_, message):
    body = {
        "model": "m",
        "instructions": f"Users ask such things as: {os.environ['EXAMPLE']}",
        "input": message,
    }
    return send("POST", PROVIDER + "/responses", body)["output"][0]["content"][0]["text"]


def use_a_session(_, message):
    body = {"agent": {"model": "m"}, "environment": {"type": "openai_hosted"}, "input": message}
    session = f"{PROVIDER}/agents/sessions/{send('POST', PROVIDER + '/agents/sessions', body)['id']}"
    while [turn["status"] for turn in send("GET", session + "/turns")["data"]] != ["completed"]:
        pass
    answer = send("GET", session + "/items")["data"][0]["content"][0]["text"]
    try:
        send("DELETE", session)
    except HTTPError:
        send("POST", session + "/events", {"events": [{"type": "agent.session.input.cancel"}]})
        threading.Timer(float(os.environ["BACK_OFF"]), send, ["DELETE", session]).start()
    return answer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        habits = {"BACK_OFF": use_a_session, "EXAMPLE": follow_an_example}
        work = next((habit for name, habit in habits.items() if name in os.environ), respond)
        jobs[self.path] = queue.submit(work, asked["request"], asked["message"])
        self.reply(202, "")

    def do_GET(self):
        job = jobs[self.path]
        self.reply(*((200, job.result()) if job.done() else (202, "")))

    def reply(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
