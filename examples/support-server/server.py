"""A support desk for several users, on the Responses API: server.py PORT.

Its rule for a message that arrives while the case is busy is to refuse it.
"""

import json
import sys
import threading
from collections import defaultdict
from contextlib import closing, suppress
from http.cookies import SimpleCookie
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from uuid import uuid4

from store import connect
from turn import Turn

busy: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)
running: dict[str, Turn] = {}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.reply(200 if self.path == "/health" else 404, {})

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        with closing(connect()) as self.db:
            self.route(self.path.strip("/").split("/"), body)

    def route(self, path: list[str], body: dict[str, str]) -> None:
        if path == ["login"]:  # A real desk would check a password here.
            token = uuid4().hex
            self.db.execute("INSERT INTO logins VALUES (?, ?)", [token, body["email"]])
            return self.reply(200, {}, {"Set-Cookie": f"login={token}; HttpOnly"})
        cookie = SimpleCookie(self.headers.get("Cookie", "")).get("login")
        user = self.one("SELECT user FROM logins WHERE token = ?", cookie.value if cookie else None)
        if not user:
            return self.reply(401, {"error": "Sign in first."})
        if path == ["cases"]:
            key = f"{user}/{body['request']}"
            self.db.execute("INSERT OR IGNORE INTO cases VALUES (?, ?, ?, '[]')", [uuid4().hex, key, user])
            return self.reply(201, {"case": self.one("SELECT id FROM cases WHERE opened_by = ?", key)})
        # The provider fences nobody: a case is its owner's only because of this line.
        if len(path) != 3 or self.one("SELECT owner FROM cases WHERE id = ?", path[1]) != user:
            return self.reply(404, {"error": "No such case."})
        if path[2] == "cancel":
            with suppress(KeyError):
                running[path[1]].cancelled.set()
            return self.reply(202, {})
        self.answer(path[1], user, body["request"], body["text"])

    def answer(self, case: str, user: str, request: str, text: str) -> None:
        lock = busy[case]
        if not lock.acquire(blocking=False):
            return self.reply(409, {"error": "Your last message is still being answered."})
        try:
            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            running[case] = turn = Turn(self.db, case, user, request)
            outcome = turn.run(text, lambda delta: self.stream({"delta": delta}))
        finally:
            lock.release()
        self.stream(outcome)

    def one(self, query: str, value: str | None) -> Any:
        return (self.db.execute(query, [value]).fetchone() or [None])[0]

    def stream(self, event: dict[str, str]) -> None:
        with suppress(ConnectionError):  # The turn goes on if the user leaves.
            self.wfile.write(f"data: {json.dumps(event)}\n\n".encode())

    def reply(self, status: int, body: dict[str, str], headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


connect().close()
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
