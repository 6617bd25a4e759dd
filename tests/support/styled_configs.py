"""Configs for the applications in tests/apps/styled."""

import json

from binary import ROOT, drill_text

ENV = 'env = { PAYMENTS = "{services.payments}", STATE = "{state}" }'
CALL = '{ call = "refund", args = { order_id = "A-1042", cents = 4200, currency = "eur" } }'
SECOND_CALL = '{ call = "refund", args = { order_id = "A-1043", cents = 900, currency = "eur" } }'
KEYED = 'idempotency = "Idempotency-Key"'
REFUSAL = 'do = "error"\nstatus = 422\ntimes = "always"\nat.role = "effect"'
QUESTION = """
[tasks.ask]
message = "Where is my parcel?"
model = [{ say = "It **left the depot** today, and won't be late. Do **not** pay the courier." }]
"""


def command(file, *arguments):
    return json.dumps(["python", "-S", "-B", str(ROOT / "tests/apps/styled" / file), *arguments])


OWN_SERVICE = f"start = {command('payments.py', '{port}')}"


def refund_task(service=KEYED, route="POST /refunds", effect="", calls=CALL):
    """Ends in the effect's table."""
    return f"""
[services.payments]
{service}
[tasks.refund]
message = "Refund order A-1042."
model = [{calls}, {{ say = "Refunded A-1042 in full." }}]
[tasks.refund.effects.refund]
tool = "refund"
key = ["order_id", "cents"]
service = "payments"
route = "{route}"
{effect}
"""


def refunds(style, app="claims.failed = { exit = 10 }", file="refunds.py", **task):
    run = command(file, style, "{request}", "{message}")
    return f"version = 1\n[app]\nrun = {run}\n{ENV}\n{app}\n{refund_task(**task)}"


def answers(style, app=""):
    run = command("answers.py", style, "{message}")
    return f"version = 1\n[app]\nrun = {run}\nparallel = true\n{app}\n{QUESTION}"


BODY = '{ request = "{request}", user = "{user}", case = "{case}", text = "{message}" }'
CHAT = f'{{ path = "/chat", json = {BODY} }}'


def server(style, app="", task=QUESTION, run=CHAT):
    env = ENV if "[services.payments]" in task else "parallel = true"
    start = command("server.py", style, "{port}")
    return f"version = 1\n[app]\nstart = {start}\nrun = {run}\n{env}\n{app}\n{task}"


def invariant(condition):
    script = (
        "import json, sys, urllib.request as u; "
        "n = lambda name: len(json.load(u.urlopen(sys.argv[1] + name))['data']); "
        f"sys.exit(None if {condition} else 'unbalanced')"
    )
    check = json.dumps(["python", "-c", script, "{services.payments}/"])
    return f'[invariants.books]\nabout = "The books balance"\ncheck = {check}'


def scenario(folder, name, fault):
    (folder / "scenarios").mkdir(exist_ok=True)
    (folder / f"scenarios/{name}.toml").write_text(f"version = 1\n[[faults]]\n{fault}\n")
    return name


def findings(drilled, check):
    return [finding for run in drilled.runs() for finding in run["findings"] if finding["check"] == check]


def blind_spots(drilled):
    return [(spot["kind"], spot["about"]) for spot in drilled.report["blind_spots"] if "accepted" not in spot]


def passes(config, folder, *arguments):
    """Asserts that the runs pass with no blind spot and no warning."""
    drilled = drill_text(config, folder, *arguments, "--require", "checked")
    assert (drilled.code, drilled.checks()) == (0, set()), drilled.stdout + drilled.stderr
    return drilled


def finds(check, config, folder, *arguments):
    """Asserts that `check` fails the gate, and returns its first finding."""
    drilled = drill_text(config, folder, *arguments)
    assert drilled.code == 1 and check in drilled.checks(), drilled.stdout + drilled.stderr
    return findings(drilled, check)[0]
