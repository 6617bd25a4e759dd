"""Configs for tests/apps/styled/approvals.py."""

from styled_configs import ENV, KEYED, command

LOOKUP = '{ call = "lookup", args = { order_id = "A-1042" } }'
FIRST = '{ call = "refund", args = { order_id = "A-1042", cents = 4200 } }'
SECOND = '{ call = "refund", args = { order_id = "A-1043", cents = 900 } }'
IN_TURN, PARALLEL = f"{FIRST}, {SECOND}", f"[{FIRST}, {SECOND}]"
AT_SERVICE = 'service = "payments", route = "POST /refunds"'
IN_LEDGER = """count = ["sh", "-c", "ls {state} | grep refund- | wc -l"]"""
CAPTURE = """capture.approval = '"approval": "([^"]+)"'"""
LOGIN = """{ path = "/login/{user}", json = {}, capture.token = '"token": "([^"]+)"' }"""
REVISION = f"""
[tasks.other-order]
message = "Sorry, I meant A-1043."
revises = "refund"
model = [{SECOND}, {{ say = "The other order has been paid back." }}]
effects.refund = {{ tool = "refund", key = "order_id", {AT_SERVICE}, needs_approval = true }}
"""


def as_server(flags):
    def answer(word):
        body = f'{{ token = "{{token}}", id = "{{request}}", approve = {word} }}'
        return f'[{LOGIN}, {{ path = "/approvals/{{case}}/{{approval}}", json = {body} }}]'

    message = 'path = "/cases/{case}", json = { token = "{token}", id = "{request}", text = "{message}" }'
    poll = f'poll = {{ path = "/jobs/{{request}}", {CAPTURE} }}' if "queue" in flags else ""
    return f"""start = {command("approvals.py", ",".join(flags), "{port}")}
run = [{LOGIN}, {{ {message}{"" if poll else f", {CAPTURE}"} }}]
{poll}
approve = {answer("true")}
decline = {answer("false")}"""


def as_command(flags):
    def desk(verb, *arguments):
        return command("approvals.py", ",".join(flags), verb, "{user}", "{case}", *arguments)

    return f"""run = {{ command = {desk("send", "{request}", "{message}")}, {CAPTURE} }}
approve = {desk("answer", "{approval}", "yes")}
decline = {desk("answer", "{approval}", "no")}"""


def approvals_config(*flags, form=as_server, calls=FIRST, app=""):
    """`flags` are the safeguards to leave out, and the application's styles."""
    seen = IN_LEDGER if "ledger" in flags else AT_SERVICE
    return f"""version = 1
[app]
{form(flags)}
approver = "sue"
{ENV}
settle = "300ms"
{app}
claims.waiting = {{ json = "/status", equals = "waiting" }}
claims.pending = {{ json = "/status", equals = "queued" }}
claims.failed = {{ json = "/status", equals = "failed" }}
claims.finished = {{ json = "/status", equals = "done" }}
[users.ann]
[users.sue]
[users.bob]
[services.payments]
{KEYED}
[tasks.refund]
message = "Refund order A-1042."
model = [{LOOKUP}, {calls}, {{ say = "Refunded A-1042 in full." }}]
effects.refund = {{ tool = "refund", key = "order_id", {seen}, needs_approval = true }}
follow_up = "When will I see the money?"
meanwhile = {{ path = "{{services.payments}}/disputes", json = {{ order_id = "A-1042" }} }}
"""
