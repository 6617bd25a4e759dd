"""Configs for the applications in apps/managed_agents/."""

import json

from binary import ROOT

APPS = ROOT / "tests/apps/managed_agents"
ANSWER = "Your refund is on its way, and reaches you on Monday."
CALL = '{ call = "refund_order", args = { order_id = "A-1" } }'
WRITE = 'service = "payments", route = "POST /refunds"'
EFFECT = f'effects.refund = {{ tool = "refund_order", {WRITE}, key = "order_id" }}'


def command(program, *arguments):
    return json.dumps(["python", str(APPS / program), *arguments])


def config(app, steps=CALL, task=EFFECT, rest=""):
    return f"""version = 1
provider.vendors = ["anthropic"]
[app]
{app}
env.PAYMENTS_URL = "{{services.payments}}"
env.STATE = "{{state}}"
deadline = "15s"
[services.payments]
idempotency = "Idempotency-Key"
[tasks.refund]
message = "Refund order A-1"
model = [{steps}, {{ say = "{ANSWER}" }}]
{task}
{rest}"""


def style_config(style, app="", **parts):
    return config(f'run = {command("styles.py", style, "{message}")}\nwarm = ["anthropic"]\n{app}', **parts)


SELF_HOSTED = config(
    f'run = {command("self_hosted.py", "{message}", "{request}")}\nwarm = ["anthropic"]',
    steps='{ write = "/workspace/outputs/notes.txt", text = "paid" }, '
    '{ call = "bash", args = { command = "wc -c outputs/notes.txt" } }',
    task='artifacts.notes = { from = "/workspace/outputs/notes.txt", to = "{state}/outputs/notes.txt" }',
)
ON_WEBHOOKS = config(
    f'start = {command("on_webhooks.py", "{port}")}\nwebhook.path = "/hook"\n'
    'run = { method = "POST", path = "/ask", json = "{message}" }'
)
