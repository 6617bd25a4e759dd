"""Servers for `tcp://` services to stand in front of."""

import functools
import socketserver
import threading
from collections import defaultdict
from contextlib import contextmanager


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True


def start(handler):
    server = Server(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    return server


@contextmanager
def serving_tcp(handle):
    """Yields the port of a server that calls `handle` with each connection."""
    with start(lambda connection, *_: handle(connection)) as server:
        yield server.server_address[1]
        server.shutdown()


@functools.cache
def small_redis():
    """The port of a server with five of Redis's commands, which lives as long as this process."""
    stored = defaultdict(list)

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            while head := self.rfile.readline():
                name, *words = [self.rfile.readline().strip() for _ in range(2 * int(head[1:]))][1::2]
                items = stored[words[0]] if words else []
                if name == b"RPUSH" or (name == b"SADD" and words[1] not in items):
                    items.append(words[1])
                self.wfile.write(b":%d\r\n" % len(items))

    return start(Handler).server_address[1]
