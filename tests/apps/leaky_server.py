"""A server that logs the secrets that it is given, with no header's name beside them."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import Request, urlopen


def answer(message):
    body = json.dumps({"model": "gpt-5", "messages": [{"role": "user", "content": message}]}).encode()
    headers = {"Authorization": "Bearer x", "Content-Type": "application/json"}
    return urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)).read()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent, reply = self.rfile.read(int(self.headers["Content-Length"])), b"token-s3cr3t"
        if self.path == "/ask":
            cookie, token = self.headers["Cookie"].split("=")[1], self.headers["Authorization"].split()[1]
            print(os.environ["OPENAI_WEBHOOK_SECRET"], cookie, token)
            reply = answer(json.loads(sent))
        self.send_response(200)
        self.send_header("Set-Cookie", "sid=session-s3cr3t; HttpOnly")
        self.end_headers()
        self.wfile.write(reply)


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
