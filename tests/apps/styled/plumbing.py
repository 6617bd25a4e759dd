"""HTTP with retries, a Chat Completions loop and a JSON server, for the applications in this folder."""

import json
import os
import sys
import time
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

PROVIDER, PAYMENTS, STATE = (os.environ.get(name) for name in ["OPENAI_BASE_URL", "PAYMENTS", "STATE"])
FAILED, UNKNOWN = 10, 11


class Unavailable(Exception):
    """The outcome is unknown."""


class Refused(Unavailable):
    pass


def open_reply(method, url, body=None, key=None):
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc)
    headers = {"Content-Type": "application/json", **({"Idempotency-Key": key} if key else {})}
    if url.startswith(PROVIDER):
        headers["Authorization"] = f"Bearer {os.environ['OPENAI_API_KEY']}"
    connection.request(method, f"{parts.path}?{parts.query}".rstrip("?"), body and json.dumps(body), headers)
    return connection.getresponse()


def once(method, url, body=None, key=None):
    try:
        reply = open_reply(method, url, body, key)
        text = reply.read()
    except (OSError, HTTPException) as error:
        raise Unavailable(type(error).__name__) from error
    if reply.status >= 400:
        time.sleep(int(reply.getheader("retry-after-ms", 0)) / 1000)
        raise (Unavailable if reply.status in (429, 500, 503, 504) else Refused)(f"status {reply.status}")
    return json.loads(text)


def retried(send, tries=3):
    """`send` gets the number of the try."""
    for number in range(1, tries):
        try:
            return send(number)
        except Refused:
            raise
        except Unavailable:
            time.sleep(0.05)
    return send(tries)


def call(method, url, body=None, key=None):
    return retried(lambda _: once(method, url, body, key))


def complete(messages, tools=()):
    offered = [{"type": "function", "function": {"name": name}} for name in tools]

    def ask(_):
        body = {"model": "gpt-5", "messages": messages, **({"tools": offered} if offered else {})}
        (choice,) = once("POST", f"{PROVIDER}/chat/completions", body)["choices"]
        if choice["finish_reason"] not in ("stop", "tool_calls"):
            raise Unavailable(choice["finish_reason"])
        return choice["message"]

    return retried(ask)


def converse(message, tools, system=None, complete=complete):
    messages = [{"role": "system", "content": system}] * bool(system) + [{"role": "user", "content": message}]
    while calls := (said := complete(messages, tools)).get("tool_calls"):
        messages.append(said)
        for each in calls:
            try:
                result = tools[each["function"]["name"]](**json.loads(each["function"]["arguments"]))
            except Unavailable as error:
                result = {"error": str(error)}
            content = result if isinstance(result, str) else json.dumps(result)
            messages.append({"role": "tool", "tool_call_id": each["id"], "content": content})
    return said["content"]


def serve(answer):
    """`answer` takes the method, the target and the body, and returns a status and a body."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body = answer(self.command, self.path, json.loads(sent or "null"))
            text = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_POST = do_PUT = respond

        def log_message(self, *_):
            pass

    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[-1])), Handler).serve_forever()
