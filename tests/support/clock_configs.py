"""Configs whose clock skips."""

import json
import re

from binary import ROOT
from styled_configs import QUESTION, command, refund_task


def skipping(config_text):
    text, count = re.subn(r"(?m)^\[app\]\n", '[app]\nclock = "skip"\n', config_text)
    assert count == 1
    return text


def with_no_deadline(client):
    return skipping(client.config(True)).replace('deadline = "45s"', "")


def waits(style, app="", rest=""):
    run = command("waits.py", style, "{message}")
    settings = f"parallel = true\nclaims.failed = {{ exit = 10 }}\n{app}"
    return skipping(f"version = 1\n[app]\nrun = {run}\n{settings}\n{rest}\n{QUESTION}")


def late_job(seconds, kept):
    return skipping(f"""version = 1
[app]
start = {command("late_job.py", "{port}", str(seconds), str(kept))}
run = {{ path = "/jobs", json = {{ text = "{{message}}" }} }}
poll.path = "/jobs"
deadline = "10m"
attempts = 1
claims = {{ pending.output = "queued", failed.output = "unknown job|gave up", finished.output = "done" }}
{QUESTION}""")


def retry_job(keyed):
    folder = str(ROOT / "tests/apps/servers")
    start = ["python", "-B", "-m", "uvicorn", "retry_job:app", "--app-dir", folder, "--port", "{port}"]
    return skipping(f"""version = 1
[app]
start = {json.dumps(start)}
run = {{ path = "/chat", json = {{ request = "{{request}}", text = "{{message}}" }} }}
env = {{ PAYMENTS = "{{services.payments}}", KEYED = "{"yes" if keyed else ""}" }}
claims.finished = {{ json = "/status", equals = "done" }}
attempts = 1
warm = ["fastapi", "openai", "uvicorn"]
parallel = true
{refund_task()}""")
