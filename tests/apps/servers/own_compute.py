"""A command that runs its own executor, before or after it sends: own_compute.py ORDER MESSAGE"""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from openai import OpenAI

order, message = sys.argv[1:]
agents = OpenAI(_strict_response_validation=True).beta.agents
session = agents.sessions.create(
    agent={"model": "gpt-5", "multi_agent": {"enabled": True, "max_concurrent_subagents": 1}},
    environment={"type": "self_hosted", "workspace_directory": os.environ["WORKSPACE"]},
)
environment = session.environment
command = ["codex", "exec-server", "--remote", environment.remote_url, "--environment-id", environment.id]
said = [
    {
        "type": "agent.session.input.message",
        "input": [{"role": "user", "content": [{"type": "input_text", "text": message}]}],
    }
]
print(agents.environments.retrieve(environment.id).status)
with agents.sessions.events.stream(session.id) as events, ThreadPoolExecutor() as pool:
    if order == "executor-first":
        executor = subprocess.Popen(command)
    else:
        sent = pool.submit(agents.sessions.events.create, session.id, events=said)
    for event in events:
        name = event.type.removeprefix("agent.session.")
        if name in ("requires_action", "environment.connected", "idle", "turn.created", "turn.completed"):
            print(name)
        if name == "requires_action":
            assert not sent.done()
            executor = subprocess.Popen(command)
        elif name == "environment.connected" and order == "executor-first":
            agents.sessions.events.create(session.id, events=said)
        elif name == "turn.completed":
            break
print("artifacts", len(list(agents.sessions.artifacts.list(session.id))))
agents.sessions.delete(session.id)
print("running" if executor.poll() is None else "stopped")
executor.terminate()
