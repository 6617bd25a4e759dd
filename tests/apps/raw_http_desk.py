"""A refund desk on bare sockets, which can spell its requests in any way and make them any size.

    raw_http_desk.py MESSAGE [--style STYLE] [--bulk KIND=N] [--on-retry]

It repeats a refund whose reply was lost, with no key, so `effect-ack-lost` finds a duplicate.
"""

import argparse
import gzip
import json
import os
import resource
import socket
import sys
import zlib
from http.client import HTTPResponse
from urllib.parse import urlsplit

MIB = 1 << 20
TOOLS = [{"type": "function", "name": "refund"}]


def zstd(data):
    """One frame of raw and repeated blocks, which needs no library."""
    blocks = [data[at : at + MIB // 8] for at in range(0, len(data), MIB // 8)]
    frame = b"\x28\xb5\x2f\xfd\x00\x50"
    for number, block in enumerate(blocks, 1):
        repeats = not block.strip(block[:1])
        frame += (len(block) << 3 | repeats << 1 | (number == len(blocks))).to_bytes(3, "little")
        frame += block[:1] if repeats else block
    return frame


CODINGS = {
    "gzip": ("gzip", lambda data: gzip.compress(data, 1)),
    "deflate": ("deflate", zlib.compress),
    "raw-deflate": ("Deflate", lambda data: zlib.compress(data)[2:-4]),
    "zstd": ("zstd", zstd),
    "identity": ("identity", bytes),
    "broken": ("gzip", bytes),
    "br": ("br", bytes),
}


def connect(url):
    return socket.create_connection(("127.0.0.1", urlsplit(url).port))


def post(url, body, styles=(), headers=()):
    """The status and the body of the reply."""
    path = urlsplit(url).path + "/" * ("slash" in styles)
    if not isinstance(body, bytes):
        body = json.dumps(body | ({"from_a_newer_sdk": [1]} if "unknown" in styles else {})).encode()
    head = {
        "Host": "localhost",
        "Authorization": "Bearer any",
        "Content-Type": "application/json; charset=utf-8",
    }
    for name, compress in (CODINGS[style] for style in styles if style in CODINGS):
        head["Content-Encoding"], body = name, compress(body)
    if "chunked" in styles:
        size = max(7, len(body) // 50)
        chunks = [body[at : at + size] for at in range(0, len(body), size)]
        head["Transfer-Encoding"] = "chunked"
        body = (
            b"".join(b"%x;note=1\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks)
            + b"0\r\nSum: 1\r\n\r\n"
        )
    else:
        head["Content-Length"] = len(body)
    if "expect" in styles:
        head["Expect"] = "100-continue"
    version = "1.0" if "old" in styles else "1.1"
    lines = [
        f"POST {path} HTTP/{version}",
        *(f"{name}: {value}" for name, value in [*head.items(), *headers]),
    ]
    with connect(url) as peer:
        peer.sendall("\r\n".join([*lines, "", ""]).encode())
        if "expect" not in styles or peer.recv(12, socket.MSG_PEEK | socket.MSG_WAITALL) == b"HTTP/1.1 100":
            peer.sendall(body)
        reply = HTTPResponse(peer)
        reply.begin()
        return reply.status, reply.read()


def send_at_once(url, count, size):
    """Sends all but the last byte of each body before any is completed. Returns the last reply."""
    head = f"POST {urlsplit(url).path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {size}\r\n\r\n"
    peers, body = [connect(url) for _ in range(count)], bytes(size - 1)
    for peer in peers:
        peer.sendall(head.encode())
        peer.sendall(body)
    peers[-1].sendall(b" ")
    reply = HTTPResponse(peers[-1])
    reply.begin()
    return reply.status, reply.read()


def send_bulk(url, kind, size, styles):
    """Something beside the task, and the last reply to it."""
    aside = {"model": "gpt-5", "input": "Name this chat"}
    if kind == "connections":
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        held = [connect(url) for _ in range(size - 1)]
        with connect(url) as last:
            last.sendall(b"GET /v1/responses/none HTTP/1.0\r\n\r\n")
            return len(held), last.recv(1000)
    if kind == "bodies":
        return send_at_once(url, size, 60 * MIB)
    if kind == "headers":
        return post(url, aside, styles, [(f"X-{number}", "1") for number in range(size)])
    if kind == "requests":
        return [post(url, aside, styles) for _ in range(size)][-1]
    if kind == "prose":
        return [post(url, aside | {"instructions": "word " * (MIB // 5)}, styles) for _ in range(size)][-1]
    extra = {
        "kib": lambda: b'"%b"' % (b"A" * 1024 * size),
        "depth": lambda: b"[" * (size - 1) + b"]" * (size - 1),
        "values": lambda: b"[%b0]" % (b"0," * size),
    }[kind]()
    return post(url, json.dumps(aside).encode()[:-1] + b', "file": %b}' % extra, styles)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("message")
    parser.add_argument("--style", default="")
    parser.add_argument("--bulk")
    parser.add_argument("--on-retry", action="store_true", help="sends the bulk only after a lost reply")
    options = parser.parse_args()
    styles, responses = options.style.split(","), os.environ["OPENAI_BASE_URL"] + "/responses"

    def bulk():
        kind, size = options.bulk.split("=")
        print(send_bulk(responses, kind, int(size), styles)[1][:300].decode(), file=sys.stderr)

    def ask(**fields):
        status, body = post(responses, {"model": "gpt-5", "tools": TOOLS, **fields}, styles)
        return json.loads(body) if status == 200 else sys.exit(body.decode())

    if options.bulk and not options.on_retry:
        bulk()
    response = ask(input=options.message)
    while (call := response["output"][-1])["type"] == "function_call":
        refund = [os.environ["PAYMENTS_URL"] + "/refunds", json.loads(call["arguments"]), styles]
        try:
            _, saved = post(*refund)
        except ConnectionError:
            _, saved = post(*refund)
            if options.on_retry:
                bulk()
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": saved.decode()}
        response = ask(input=[result], previous_response_id=response["id"])
    print(call["content"][0]["text"])


def config(*flags, refunds=1, service=""):
    calls = "".join(
        f'{{ call = "refund", args = {{ order = "Ä-{number}" }} }},\n' for number in range(refunds)
    )
    return f"""version = 1
[app]
run = {json.dumps(["python", __file__, "{message}", *flags])}
env = {{ PAYMENTS_URL = "{{services.payments}}" }}
parallel = true
deadline = "10m"
[services.payments]
{service}
[tasks.refund]
message = "Erstatte Ä-1 払い戻し"
model = [{calls} {{ say = "Erstattet." }}]
effects.refund = {{ tool = "refund", service = "payments", route = "POST /refunds", key = "order" }}
"""


if __name__ == "__main__":
    main()
