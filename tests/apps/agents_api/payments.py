"""A user's own payment service. As a program it refuses a second refund of one order: payments.py PORT."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Payments(BaseHTTPRequestHandler):
    def do_POST(self):
        order = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["order_id"]
        refused = self.server.refuses_repeats and order in self.server.refunds
        if not refused:
            self.server.refunds.append(order)
        self.reply(409 if refused else 201, {"order_id": order})

    def do_GET(self):
        self.reply(200, {"refunds": self.server.refunds})

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


def server(port, refuses_repeats):
    server = HTTPServer(("127.0.0.1", port), Payments)
    server.refunds, server.refuses_repeats = [], refuses_repeats
    return server


if __name__ == "__main__":
    server(int(sys.argv[1]), refuses_repeats=True).serve_forever()
