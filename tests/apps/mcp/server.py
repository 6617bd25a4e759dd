"""An MCP server on the standard library alone: server.py FOLDER [OPTION...]

It is on stdio, or with `port=N` on HTTP. Each booking is a line of FOLDER/bookings, so
a test can compare the history with what really happened.
"""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
OPTIONS = dict(option.partition("=")[::2] for option in sys.argv[2:])
BOOKINGS = FOLDER / "bookings"
answers = queue.Queue()
both_calls = threading.Barrier(2)


def text(value, **more):
    return {"result": {"content": [{"type": "text", "text": json.dumps(value)}], **more}}


def book(arguments, send):
    if "asks" in OPTIONS:
        send({"method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}})
        # Its id is the same as one of the client's.
        send({"id": 2, "method": "roots/list"})
        answers.get()
    if "crashes" in OPTIONS:
        os._exit(1)
    match OPTIONS.get("refuses"):
        case "result":
            return text("No van is free", isError=True)
        case "error":
            return {"error": {"code": -32602, "message": "No van is free"}}
        case "quietly":
            return text({"ok": False})
    if "saves" in OPTIONS:
        import psycopg

        with psycopg.connect(OPTIONS["saves"]) as db:
            db.execute("INSERT INTO pickups VALUES (1)")
    BOOKINGS.touch()
    key = arguments.get("request_id")
    if not key or key not in BOOKINGS.read_text():
        with BOOKINGS.open("a") as file:
            print(json.dumps(arguments), file=file)
    return text({"pickup": "P-1"})


def handle(message, send):
    if "method" not in message:
        return answers.put(message)
    if "id" not in message:
        return None
    reply = {"result": {"protocolVersion": "2025-03-26"}}
    if "slow" in OPTIONS:
        time.sleep(1)
    if message["method"] == "tools/call":
        if "overlaps" in OPTIONS:
            both_calls.wait()
        name, arguments = message["params"]["name"], message["params"]["arguments"]
        reply = book(arguments, send) if name == "book" else text({name: "fine"})
    return send({"id": message["id"], **reply})


def serve_stdio():
    def send(message):
        os.write(1, json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\r\n")

    started = {"pid": os.getpid(), "argv": sys.argv[2:], "cwd": os.getcwd(), "env": dict(os.environ)}
    with (FOLDER / "starts").open("a") as file:
        print(json.dumps(started), file=file)
    print("shipping is up", file=sys.stderr)
    os.write(1, b'Listening \xff\n{"id": 1, "log": "no message"}\n')
    while "floods" in OPTIONS:
        os.write(1, b"x" * (1 << 20))
    for line in sys.stdin:
        threading.Thread(target=handle, args=(json.loads(line), send), daemon=True).start()
    if "lingers" in OPTIONS:
        threading.Event().wait()
    sys.exit(7)


def serve_http():
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def begin(self, status, kind):
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()

        def do_GET(self):
            self.begin(200, "text/event-stream")
            self.wfile.write(b": open\n\n")
            threading.Event().wait()

        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            is_request = "id" in message and "method" in message
            is_plain = "plain" in OPTIONS
            is_later = "old" in OPTIONS and message.get("method") == "tools/call"
            self.begin(
                200 if is_request and not is_later else 202,
                "application/json" if is_plain else "text/event-stream",
            )

            def send(message):
                data = json.dumps({"jsonrpc": "2.0", **message})
                self.wfile.write((data if is_plain else f"event: message\r\ndata: {data}\r\n\r\n").encode())

            handle(message, send)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer(("127.0.0.1", int(OPTIONS["port"])), Handler).serve_forever()


serve_http() if "port" in OPTIONS else serve_stdio()
