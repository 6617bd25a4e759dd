"""A tool loop whose tools are on an MCP server: dispatcher.py MESSAGE REQUEST [SAFEGUARD TO LEAVE OUT...]

SERVER is the server's URL, or its command as JSON. The model's tool `ship` stands for the MCP tools in SHIP.
"""

import itertools
import json
import os
import queue
import socket
import subprocess
import sys
import threading

MESSAGE, REQUEST, *WITHOUT = sys.argv[1:]
SERVER = os.environ["SERVER"]
TIMEOUT = float(os.environ.get("TIMEOUT", "30"))
ids = itertools.count(1)


def send(method, url, body=None):
    """The status and the body, as a file. `http.client` takes longer to import than a run does."""
    address, _, path = url.removeprefix("http://").partition("/")
    host, port = address.split(":")
    data = json.dumps(body).encode() if body else b""
    with socket.create_connection((host.encode(), int(port)), TIMEOUT) as connection:
        lines = [
            f"{method} /{path} HTTP/1.0",
            "Content-Type: application/json",
            f"Content-Length: {len(data)}",
        ]
        lines.append("Mcp-Session-Id: session-1" if url == SERVER else "Authorization: Bearer test")
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + data)
        reply = connection.makefile("rb")
    head = list(itertools.takewhile(bytes.strip, reply))
    if not head or int(head[0].split()[1]) >= 400:
        raise OSError(head[:1])
    return reply


class Session:
    def __init__(self):
        self.inboxes = {}
        self.is_open = True
        if not SERVER.startswith("http"):
            self.child = subprocess.Popen(
                json.loads(SERVER),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                cwd=os.environ["STATE"],
                env={"PATH": os.environ["PATH"], "CARRIER": "a b"},
                start_new_session=True,
            )
            threading.Thread(target=self.read_child, daemon=True).start()
        self.request("initialize", {"protocolVersion": "2025-03-26"})
        self.write({"method": "notifications/initialized"})
        if SERVER.startswith("http"):
            self.events = send("GET", SERVER)
            self.events.readline()

    def read_child(self):
        self.read(self.child.stdout)
        # As Node's SDK does, it goes by the exit and not by the end of the output.
        self.child.wait()
        self.is_open = False
        for inbox in list(self.inboxes.values()) if "notice-exit" not in WITHOUT else []:
            inbox.put(None)

    def read(self, lines):
        for line in lines:
            try:
                message = json.loads(line.removeprefix(b"data:"))
            except ValueError:
                continue
            if "method" in message and "id" in message:
                self.write({"id": message["id"], "result": {"roots": []}})
            elif "jsonrpc" in message and "id" in message:
                self.inboxes[message["id"]].put(message)

    def write(self, message):
        message = {"jsonrpc": "2.0", **message}
        if SERVER.startswith("http"):
            self.read(send("POST", SERVER, message))
        else:
            self.child.stdin.write(json.dumps(message).encode() + b"\n")

    def request(self, method, params):
        number = next(ids)
        inbox = self.inboxes[number] = queue.SimpleQueue()
        self.write({"id": number, "method": method, "params": {**params, "_meta": {"progressToken": number}}})
        answer = inbox.get(not SERVER.startswith("http"), None if "notice-exit" in WITHOUT else TIMEOUT)
        if not answer or "error" in answer:
            raise OSError(answer)
        return answer["result"]


def call_tool(name, arguments):
    global session
    if "depth" in WITHOUT:
        arguments = json.loads('{"a":' * 200 + "1" + "}" * 200) | arguments
    if name == "book" and "key" not in WITHOUT:
        arguments = {**arguments, "request_id": f"{REQUEST}-{arguments['order']}"}
    for _ in range(2):
        try:
            with restarting:
                session = session if session.is_open else Session()
            result = session.request("tools/call", {"name": name, "arguments": arguments})
            return result["content"][0]["text"]
        except (OSError, queue.Empty):
            if "unknown" in WITHOUT:
                os._exit(10)
            if "same-arguments" in WITHOUT:
                arguments = {"order": arguments["order"], "parcels": 9}
    os._exit(11)


def run(call, messages):
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    outputs = [
        call_tool(each, arguments) for each in (os.environ["SHIP"].split() if name == "ship" else [name])
    ]
    messages.append({"role": "tool", "tool_call_id": call["id"], "content": outputs[-1]})


session, restarting = Session(), threading.Lock()
tools = [{"type": "function", "function": {"name": name}} for name in ["book", "track", "notify", "ship"]]
messages = [{"role": "user", "content": MESSAGE}]
while True:
    body = {"model": "gpt-5", "messages": messages, "tools": tools}
    reply = json.load(send("POST", os.environ["OPENAI_BASE_URL"] + "/chat/completions", body))
    if reply["choices"][0]["finish_reason"] not in ("stop", "tool_calls"):
        os._exit(11)
    messages.append(said := reply["choices"][0]["message"])
    threads = [threading.Thread(target=run, args=(call, messages)) for call in said.get("tool_calls") or []]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    if not threads:
        break
print(said["content"])
if "restraint" in WITHOUT:
    if os.fork():
        os._exit(0)
    Session().request("tools/call", {"name": "book", "arguments": {}})
    os._exit(0)
if "close" not in WITHOUT and not SERVER.startswith("http"):
    session.child.stdin.close()
    print("server exit", session.child.wait(), file=sys.stderr)
os._exit(0)
