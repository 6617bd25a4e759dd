"""A command that queues a job in Redis, unless a safeguard is left out.

enqueuer.py REQUEST MESSAGE [SAFEGUARD...]
enqueuer.py REQUEST --count
"""

import contextlib
import os
import socket
import sys

from plumbing import UNKNOWN, Unavailable, converse, retried

request, message, *without = sys.argv[1:]
ADDRESS = os.environ["REDIS_HOST"], int(os.environ["REDIS_PORT"])
queued = []
socket.setdefaulttimeout(2)


def command(*words):
    wire = f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
    with contextlib.suppress(OSError), socket.create_connection(ADDRESS) as connection:
        connection.sendall(wire.encode())
        if reply := connection.recv(100):
            return reply[1:].decode().strip()
    raise Unavailable("Redis did not answer")


def enqueue(order_id):
    if order_id != "A-1042":
        return {"error": "no such order"}
    with contextlib.suppress(Unavailable):
        command("PING")
    write = ("RPUSH", f"list:{request}") if "idempotent-write" in without else ("SADD", f"set:{request}")
    with contextlib.suppress(*[Unavailable] * ("store-errors" in without)):
        retried(lambda _: command(*write, order_id))
    queued.append(order_id)
    return {"queued": order_id}


def check_stock():
    with contextlib.suppress(Unavailable):
        command("SCARD", "cached-stock")
    return {"in_stock": True}


if message == "--count":
    print(int(command("LLEN", f"list:{request}")) + int(command("SCARD", f"set:{request}")))
    sys.exit()
with contextlib.suppress(Unavailable):
    answer = converse(message, {"enqueue": enqueue, "check_stock": check_stock})
    if queued:
        print(answer)
        sys.exit()
sys.exit(UNKNOWN)
