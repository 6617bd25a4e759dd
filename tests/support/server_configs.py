"""Configs for the applications in apps/servers/, and the server examples less a safeguard."""

import json
import shutil

from binary import ROOT

APPS = ROOT / "tests/apps/servers"
WARM = 'warm = ["openai", "openai.resources.beta", "openai.resources.responses", "openai.resources.webhooks"]'
REFUND = '{ call = "refund_order", mcp = "bank", args = { order_id = "A-1042", cents = 4200 } }'


def python(script, *arguments):
    return json.dumps(["python", str(APPS / script), *arguments])


def team_config(
    *without,
    model=f'{{ spawn = "clerk", model = [{{ say = "It is due." }}] }}, {REFUND}',
    app="team.py",
    bank="bank.py",
):
    return f"""
version = 1
[app]
run = {python(app, "{request}", "{message}", *without)}
env = {{ MCP_URL = "{{services.bank}}/mcp", PAYMENTS_URL = "{{services.payments}}" }}
parallel = true
attempts = 1
claims.failed = {{ exit = 10 }}
{WARM}
[services.payments]
idempotency = "Idempotency-Key"
[services.bank]
start = {python(bank, "{port}", *without)}
env.PAYMENTS_URL = "{{services.payments}}"
[tasks.refund]
message = "Refund order A-1042"
model = [{model}, {{ say = "Refunded A-1042." }}]
effects.refund = {{ tool = "refund_order", service = "payments", route = "POST /refunds", key = "order_id" }}
"""


def hooks_config(*without):
    return f"""
version = 1
[app]
start = {python("hooks.py", "{port}", *without)}
webhook = {{ path = "/hook", secret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0" }}
run = {{ path = "/job", json = "{{message}}" }}
poll = {{ path = "/job" }}
deadline = "{8 if {"reread", "one-executor"} & set(without) else 30}s"
env.WORKSPACE = "{{state}}/workspace"
claims = {{ finished = {{ output = "done" }}, pending = {{ output = "pending" }} }}
{WARM}
[tasks.report]
message = "Write the report"
model = [{{ write = "/workspace/outputs/report.md", text = "All is well." }}, {{ say = "It is ready." }}]
artifacts.report = {{ from = "/workspace/outputs/report.md", to = "{{state}}/workspace/outputs/report.md" }}
"""


def steering_config(*without):
    effect = '{ tool = "refund_order", service = "payments", route = "POST /refunds", key = "cents" }'
    return f"""
version = 1
[app]
start = {python("steering.py", "{port}", *without)}
run = {{ path = "/{{case}}", json = {{ text = "{{message}}" }} }}
env = {{ PAYMENTS_URL = "{{services.payments}}" }}
parallel = true
concurrency = "reconcile"
{WARM}
[services.payments]
[tasks.refund]
message = "Refund 4200 cents"
model = [{{ call = "refund_order", args = {{ cents = 4200 }} }}, {{ say = "All of it is refunded." }}]
effects.refund = {effect}
follow_up = "Are you still there?"
[tasks.half]
revises = "refund"
message = "No, only 2100 cents"
model = [{{ call = "refund_order", args = {{ cents = 2100 }} }}, {{ say = "Half of it is refunded." }}]
effects.refund = {effect}
"""


def example_without(name, edits):
    """Copies an example, and takes a safeguard out by replacing text: (file, old, new), ..."""

    def config(folder, without):
        shutil.copytree(
            ROOT / "examples" / name, folder / name, ignore=shutil.ignore_patterns("faultdrill-out")
        )
        for file, old, new in (edit for safeguard in without for edit in edits[safeguard]):
            text = (folder / name / file).read_text()
            assert old in text, f"{name}/{file} no longer has {old!r}"
            (folder / name / file).write_text(text.replace(old, new))
        return folder / name / "faultdrill.toml"

    return config
