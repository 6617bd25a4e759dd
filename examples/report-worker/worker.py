"""A worker that has reports written on compute of its own: worker.py PORT.

POST /jobs takes a job and GET /jobs/ID tells how it stands. A webhook only says "look again": one
thread reads each open job's session and does what is missing, so that neither a repeated, a late
nor a lost webhook matters.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from jobs import Job, advance
from openai import APIError, InvalidWebhookSignatureError, OpenAI

SWEEP_SECONDS = float(os.environ.get("WORKER_SWEEP_SECONDS", 30))

webhooks = OpenAI().webhooks
news = threading.Event()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        job = Job.load(self.path.removeprefix("/jobs/"))
        self.reply(200 if job or self.path == "/health" else 404, job)

    def do_POST(self) -> None:
        body, job = self.rfile.read(int(self.headers["Content-Length"])), None
        if self.path == "/webhooks":
            try:
                webhooks.unwrap(body, dict(self.headers))
            except InvalidWebhookSignatureError:
                return self.reply(400, None)
        else:
            job = Job.take(**json.loads(body))
        news.set()
        self.reply(202, job)

    def reply(self, status: int, job: Job | None) -> None:
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps({"status": job.status} if job else {}).encode())


def work() -> None:
    while True:
        news.clear()
        for job in Job.open():
            try:
                advance(job)
            except APIError as problem:
                print(f"job {job.id} will be tried again: {problem}")
        news.wait(SWEEP_SECONDS)


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
work()
