"""Small applications with no SDK, for the ways in which a server is driven: plain.py MODE [PORT]"""

import json
import os
import signal
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import parse_qs, urlparse
from urllib.request import Request, urlopen

mode, state = sys.argv[1], Path(os.environ.get("STATE", "."))


def post(path, body):
    headers = {"Authorization": "Bearer key", "Content-Type": "application/json"}
    return json.load(
        urlopen(Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers))
    )


def answer(message):
    items = [{"role": "user", "content": message}]
    while True:
        (item,) = post(
            "/responses", {"model": "m", "input": items, "tools": [{"type": "function", "name": "look"}]}
        )["output"]
        if item["type"] == "message":
            return item["content"][0]["text"]
        items += [item, {"type": "function_call_output", "call_id": item["call_id"], "output": "found"}]


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlparse(self.path)
        if url.path == "/login":
            self.reply(302, "", {"Set-Cookie": "who=me; Secure", "Location": "/home"})
        elif url.path in ("/home", "/chat") and self.headers["Cookie"] != "who=me":
            self.reply(401, "")
        elif url.path == "/chat":
            self.chat(parse_qs(url.query)["q"][0])
        else:
            self.reply(200 if url.path == "/home" else 404, "")

    def chat(self, message):
        try:
            text = answer(message)
        except OSError:
            os._exit(7)
        print("turn finished", flush=True)
        with (state / "served.txt").open("a") as served:
            served.write("once\n")
        if "SSE" in os.environ:
            lines = json.dumps({"status": "done", "text": text}, indent=1).splitlines()
            frame = "event: result\n" + "".join(f"data: {line}\n" for line in lines) + "\n"
            self.reply(200, frame, {"Content-Type": "text/event-stream"})
        else:
            self.reply(200, text)

    def reply(self, status, text, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text.encode())


def work():
    """A queue worker: it listens nowhere, and takes each job from a folder."""
    while True:
        for job in state.glob("*.job"):
            job.with_suffix(".part").write_text(answer(job.read_text()))
            job.with_suffix(".part").rename(job.with_suffix(".done"))
            job.unlink()
        time.sleep(0.02)


def say_goodbye(*_):
    Path(os.environ["GOODBYE"]).write_text("stopped")
    os._exit(0)


if mode == "worker":
    work()
elif mode == "get":
    try:
        reply = urlopen(sys.argv[2])
    except HTTPError as refusal:
        reply = refusal
    print(reply.status, reply.read().decode())
elif mode == "command":
    try:
        print(answer(sys.argv[2]))
    except KeyboardInterrupt:
        sys.exit(130)
else:
    if "GOODBYE" in os.environ:
        signal.signal(signal.SIGTERM, say_goodbye)
    threading.Thread(
        target=ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler).serve_forever
    ).start()
    signal.pause()
