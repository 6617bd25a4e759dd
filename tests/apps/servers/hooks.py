"""A server that acts on each webhook as it comes, for one job on its own compute: hooks.py PORT [FLAW]..."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from openai import OpenAI

without = sys.argv[2:]
client = OpenAI(_strict_response_validation=True)
sessions = client.beta.agents.sessions
workspace = Path(os.environ["WORKSPACE"])
job = {"status": "pending"}
seen, lock = set(), threading.Lock()


def start_executor():
    environment = job["session"].environment
    command = [
        "codex",
        "exec-server",
        f"--remote={environment.remote_url}",
        "--environment-id",
        environment.id,
    ]
    job["executor"] = subprocess.Popen(command)


def on_webhook(event):
    if event.type == "agent.session.action_required":
        if "executor" not in job or "one-executor" in without:
            start_executor()
    elif event.type == "agent.session.in_progress":
        job["begun"] = True
    elif event.type == "agent.session.idle" and "closing" not in job:
        turns = list(sessions.turns.list(job["session"].id))
        # In order, the `idle` that ends a turn is the one after `in_progress`.
        if "begun" in job if "reread" in without else turns and turns[0].status == "completed":
            job["closing"] = threading.Thread(target=close)
            job["closing"].start()


def close():
    job["executor"].terminate()
    job["executor"].wait()
    sessions.delete(job["session"].id)
    job["status"] = "done" if (workspace / "outputs/report.md").exists() else "unconfirmed"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(job["status"].encode())

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        with lock:
            if self.path == "/job":
                environment = {"type": "self_hosted", "workspace_directory": str(workspace)}
                job["session"] = sessions.create(
                    agent={"model": "gpt-5"}, environment=environment, input=body.decode()
                )
            elif self.headers["webhook-id"] not in seen or "dedupe" in without:
                seen.add(self.headers["webhook-id"])
                on_webhook(client.webhooks.unwrap(body, dict(self.headers)))
        self.do_GET()


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
