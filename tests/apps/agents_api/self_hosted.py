"""A command that starts its executor before it sends its message: self_hosted.py STYLE WORKSPACE MESSAGE

`idles` leaves the executor idle until a stream's heartbeat, and then watches the turn. `looks-away` does not
watch the turn, and waits for its file.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from urllib.request import Request, urlopen

HEARTBEAT_SECONDS = 15
style, workspace, message = sys.argv[1:]


def send(path, body=None, method=None):
    headers = {"Authorization": "Bearer x", "OpenAI-Beta": "agents=v1", "Content-Type": "application/json"}
    url = f"{os.environ['OPENAI_BASE_URL']}/agents/{path}"
    return urlopen(Request(url, body and json.dumps(body).encode(), headers, method=method))


def wait_until(condition):
    while not condition():
        time.sleep(0.02)


def fail_if_the_executor_ends():
    code = executor.wait()
    if not finished.is_set():
        print(f"the executor ended with {code}", flush=True)
        os._exit(1)


def say():
    said = [{"role": "user", "content": [{"type": "input_text", "text": message}]}]
    send(events, {"events": [{"type": "agent.session.input.message", "input": said}]}).close()


wanted = {"type": "self_hosted", "workspace_directory": workspace}
session = json.load(send("sessions", {"agent": {"model": "gpt-5"}, "environment": wanted}))
environment, events = session["environment"], f"sessions/{session['id']}/events"
executor = subprocess.Popen(
    ["codex", "exec-server", "--remote", environment["remote_url"], "--environment-id", environment["id"]]
)
finished = threading.Event()
threading.Thread(target=fail_if_the_executor_ends, daemon=True).start()
wait_until(lambda: json.load(send(f"environments/{environment['id']}"))["status"] == "connected")

if style == "idles":
    # This stream is younger than the executor's, so its heartbeat is due later.
    due = time.monotonic() + HEARTBEAT_SECONDS
    with send(events) as stream:
        next(line for line in stream if line.startswith(b":") and time.monotonic() >= due)
        say()
        next(line for line in stream if b"agent.session.turn.completed" in line)
else:
    say()
    wait_until(Path(workspace, "outputs/report.md").exists)
    wait_until(lambda: json.load(send(f"sessions/{session['id']}"))["status"] == "idle")

finished.set()
executor.terminate()
executor.wait()
send(f"sessions/{session['id']}", method="DELETE").close()
