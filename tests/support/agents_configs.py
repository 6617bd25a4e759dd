"""Configs for the applications in apps/agents_api/."""

import json

from binary import ROOT

APPS = ROOT / "tests/apps/agents_api"
THROUGH_A_SERVICE = 'service = "payments", route = "POST /refunds"'


def command(program, *arguments):
    interpreter = "node" if program.endswith(".mjs") else "python"
    return json.dumps([interpreter, str(APPS / program), *arguments])


def plain(style, last="{message}"):
    return command("plain.py", style, "{state}", last)


def plain_config(style, app="", effect=THROUGH_A_SERVICE, **env):
    if effect.startswith(THROUGH_A_SERVICE):
        env["PAYMENTS_URL"] = "{services.payments}"
    return f"""
version = 1
services.payments = {{ idempotency = "Idempotency-Key" }}

[app]
run = {plain(style)}
env = {{ {", ".join(f"{name} = {json.dumps(str(value))}" for name, value in env.items())} }}
deadline = "10s"
{app}

[tasks.refund]
message = "Refund order A-1"
model = [{{ call = "refund_order", args = {{ order_id = "A-1" }} }}, {{ say = "Refunded." }}]
effects.refund = {{ tool = "refund_order", key = "order_id", {effect} }}
"""
