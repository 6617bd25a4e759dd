"""A server with one job, which after a failure waits, and whose result is kept only for a while.

late_job.py PORT SECONDS KEPT. After a wait of over two minutes it gives up, and otherwise it tries again.
"""

import json
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from plumbing import PROVIDER, Unavailable, once

port, seconds, kept = map(int, sys.argv[1:])
status = "queued"


def ask(message):
    body = {"model": "gpt-5", "messages": [{"role": "user", "content": message}]}
    return "done: " + once("POST", f"{PROVIDER}/chat/completions", body)["choices"][0]["message"]["content"]


def work(message):
    global status
    try:
        status = ask(message)
    except Unavailable:
        time.sleep(seconds)
        status = "gave up" if seconds > 120 else ask(message)
    time.sleep(kept)
    status = "unknown job"


class Jobs(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))["text"]
        threading.Thread(target=work, args=[message], daemon=True).start()
        self.do_GET()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(status.encode())


HTTPServer(("127.0.0.1", port), Jobs).serve_forever()
