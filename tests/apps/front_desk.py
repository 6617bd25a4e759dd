"""A support server with no SDK, in the styles that `init` has to recognise: front_desk.py STYLE..."""

import json
import os
import smtplib
import socket
import sys
import threading
import uuid
from email.message import EmailMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

STYLES = set(sys.argv[1:])
PASSWORDS = {"ann@example.test": "ann-opens-it", "sue@example.test": "sue-opens-it"}
PARAMETERS = {
    "type": "object",
    "properties": {
        "order_id": {"type": "string"},
        "currency": {"type": "string"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    },
    "required": ["order_id"],
}
if "needs-currency" in STYLES:
    PARAMETERS["required"].append("currency")
if "strict" in STYLES:
    PARAMETERS["required"].append("note")
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": PARAMETERS}}]
TOKENS, CASES, PAUSED = {}, set(), {}

if Path(".env").is_file():
    for line in Path(".env").read_text(encoding="utf-8-sig").splitlines():
        name, _, value = line.partition("=")
        os.environ.setdefault(name, value.strip('"'))
if "needs-key" in STYLES:
    os.environ["SHOP_API_KEY"]
for name in STYLES & {"DATABASE_URL", "REDIS_URL"}:
    address = urlsplit(os.environ[name])
    if address.hostname != "127.0.0.1":
        sys.exit(f"cannot connect to {address.hostname}")
    socket.create_connection((address.hostname, address.port)).close()


def send(url, body):
    return urlopen(Request(url, json.dumps(body).encode(), {"Authorization": "Bearer any"}))


def provider(path, **body):
    return send(os.environ["OPENAI_BASE_URL"] + path, {"model": "gpt-5", **body})


def save(table, text):
    if "database" in STYLES:
        import psycopg

        with psycopg.connect(os.environ["SHOP_DB"]) as db:
            db.execute(f"INSERT INTO {table} VALUES (%s)", [text])


def refund(order_id, currency="EUR", **others):
    if "wants-note" in STYLES and "note" not in others:
        return "Error: note is required"
    if currency != "EUR":
        return f"Unknown currency {currency}" if "quiet" in STYLES else f"Error: no currency {currency}"
    if url := os.environ.get("PAYMENTS_URL"):
        record = json.load(send(f"{url}/refunds", {"order_id": order_id}))
        if "checks-status" in STYLES and record.get("status") != "succeeded":
            return "Error: the refund did not succeed"
    save("refunds", order_id)
    if host := os.environ.get("SMTP_HOST"):
        mail = EmailMessage()
        mail["From"], mail["To"], mail["Subject"] = "desk@example.test", "ann@example.test", order_id
        with smtplib.SMTP(host, int(os.environ["SMTP_PORT"]), "localhost") as server:
            server.send_message(mail)
    return "refunded"


def run_tools(history):
    save("messages", "A tool is called.")
    for call in history[-1]["tool_calls"]:
        result = refund(**json.loads(call["function"]["arguments"]))
        history.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def converse(history):
    while True:
        reply = json.load(provider("/chat/completions", messages=history, tools=TOOLS))["choices"][0][
            "message"
        ]
        history.append(reply)
        if not reply.get("tool_calls"):
            status = "confirmation_sent" if "confirms" in STYLES and len(history) > 2 else "done"
            return {"status": status, "text": reply["content"]}
        if "client-tools" in STYLES:
            return {"status": "ok", "tool_calls": reply["tool_calls"]}
        if "approval" in STYLES:
            if "pays-early" in STYLES:
                send(
                    os.environ["PAYMENTS_URL"] + "/holds",
                    json.loads(reply["tool_calls"][0]["function"]["arguments"]),
                )
            PAUSED[paused := uuid.uuid4().hex] = history
            return {"id": "reply-1", "status": "approval_required", "approval": {"id": paused}}
        run_tools(history)


def frames(*documents):
    return "".join(f"data: {json.dumps(document)}\n\n" for document in documents)


def chat(text):
    history = [{"role": "user", "content": text}]
    save("messages", text)
    if "moderation" in STYLES:
        provider("/moderations", input=text)
        return converse(history)
    if "screening" in STYLES:
        provider(
            "/chat/completions", messages=[{"role": "system", "content": "Say if it is rude."}, *history]
        )
        reply = json.load(provider("/responses", instructions="Help.", input=text))
        return {"text": reply["output"][-1]["content"][0]["text"]}
    if "bare-screening" in STYLES:
        provider("/chat/completions", messages=history)
        return json.load(provider("/responses", input=text))["output"][-1]["content"][0]
    if "relay-loop" in STYLES:
        asking = provider(
            "/responses", input=text, stream=True, tools=[{"type": "function", **TOOLS[0]["function"]}]
        )
        first = asking.read().decode()
        last = json.loads(first.strip().splitlines()[-1].removeprefix("data:"))["response"]
        call = last["output"][-1]
        if call["type"] != "function_call":
            return first
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "refunded"}
        return (
            first
            + provider("/responses", input=[result], previous_response_id=last["id"], stream=True)
            .read()
            .decode()
        )
    if "relay-chat" in STYLES:
        return provider("/chat/completions", messages=history, stream=True).read().decode()
    if "relay-responses" in STYLES:
        return provider("/responses", input=text, stream=True).read().decode()
    if "error-first" in STYLES:
        return frames({"type": "error", "message": "no such tenant"})
    reply = converse(history)
    words = [{"type": "delta", "text": word + " "} for word in reply.get("text", "").split()]
    if "error-frame" in STYLES:
        return frames(*words, {"type": "error", "message": "the answer was not saved"})
    if "named-events" in STYLES:
        return frames(*words) + "event: done\ndata: {}\n\n"
    if "done-marker" in STYLES:
        return frames(*words) + "data: [DONE]\n\n"
    return frames(*words) if "no-end" in STYLES else reply


def route(path, body, user):
    match path.strip("/").split("/"):
        case ["login"] if PASSWORDS.get(body["email"]) == body["password"]:
            TOKENS[token := uuid.uuid4().hex] = body["email"]
            return 200, {"id": 7, "access_token": token, "token_type": "bearer"}
        case _ if "login" in STYLES and not user:
            return 401, {"detail": "Not authenticated"}
        case ["cases"]:
            CASES.add(case := uuid.uuid4().hex)
            return 201, {"id": case}
        case ["cases", case, "messages"] if case in CASES:
            return 200, chat(body["text"])
        case ["chat"] if "queue" in STYLES:
            threading.Timer(0.3, chat, [body["text"]]).start()
            return 202, {"status": "queued"}
        case ["chat"]:
            return 200, chat(body["text"])
        case ["approvals", _] if "login" in STYLES and user != "sue@example.test":
            return 403, {"status": "forbidden"}
        case ["approvals", paused] if history := PAUSED.pop(paused, None):
            if not body["approve"]:
                return 200, {"status": "done", "text": "It was declined."}
            run_tools(history)
            return 200, converse(history)
    return 404, {"detail": "Not Found"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self, status=200, reply="up"):
        self.send_response(status)
        self.end_headers()
        self.wfile.write((reply if isinstance(reply, str) else json.dumps(reply)).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")
        user = TOKENS.get(self.headers.get("Authorization", "").removeprefix("Bearer "))
        self.do_GET(*route(self.path, body, user))

    def log_message(self, *_):
        pass


def command(last_word):
    if "yes" in STYLES:
        history = json.loads(Path(os.environ["STATE"], last_word).read_text())
        run_tools(history)
        return converse(history)["text"]
    reply = chat(last_word)
    for paused, history in PAUSED.items():
        Path(os.environ["STATE"], f"apr-7{paused}").write_text(json.dumps(history))
        return f"The refund of A-1042 needs approval: ticket apr-7{paused}."
    return reply["text"]


if "command" in STYLES:
    print(command(sys.argv[-1]))
else:
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
