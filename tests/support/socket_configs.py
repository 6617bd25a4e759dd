"""Configs for the applications in tests/apps/sockets, and the voice example less a safeguard."""

import json

from binary import ROOT
from server_configs import example_without
from styled_configs import ENV, KEYED

HEARD = 'claims.finished = { spoken = "Refunded .* in full" }'
CALL = '{ call = "refund", args = { order_id = "A-1042" } }'


def app(protocol, without):
    program = str(ROOT / f"tests/apps/sockets/on_{protocol}.py")
    return f"""version = 1
[app]
run = {json.dumps(["python", "-B", program, ",".join(without), "{request}", "{message}"])}
{ENV}
warm = ["websockets.sync.client", "urllib.request"]
settle = "500ms"
claims.unknown = {{ exit = 11 }}
{HEARD * (protocol != "responses")}
[services.payments]
{KEYED}
"""


def socket_config(protocol, *without):
    step, tool = ("{ delegate = true }", "") if protocol == "sideband" else (CALL, 'tool = "refund", ')
    return f"""{app(protocol, without)}
[tasks.refund]
message = "Refund order A-1042."
model = [{step}, {{ say = "Refunded A-1042 in full." }}]
effects.refund = {{ {tool}service = "payments", route = "POST /refunds" }}
"""


def with_own_agent(*without, refunds=True):
    """The user names one order and then another. Without `refunds`, both tasks only answer."""

    def task(order):
        effect = '{ tool = "refund", key = "order_id", service = "payments", route = "POST /refunds" }'
        call = f"{CALL}, ".replace("A-1042", order) * refunds
        return f"""message = "Refund order {order}."
model = [{{ delegate = true }}, {call}{{ say = "Refunded {order} in full." }}]
{f"effects.refund = {effect}" * refunds}
"""

    tasks = f'[tasks.refund]\n{task("A-1042")}[tasks.other]\nrevises = "refund"\n{task("A-2077")}'
    return app("live", without) + tasks


DESK = "careful/desk.py"
EDITS = {
    "same-job": [
        (DESK, '\\d+", words)', '\\d+", " ".join(self.said))'),
        (DESK, "job is None or (self.job and", "job is None or (False and"),
        (DESK, "earlier and earlier.has_written", "False"),
    ],
    "record": [(DESK, "if not (await asyncio", "if True or (await asyncio")],
    "key": [(DESK, 'f"{CALL_ID}-{self.kind}"', '""')],
    "keep-result": [
        (DESK, "        microphone = ", "        self.job and await self.job.run()\n        microphone = ")
    ],
    "stop-old-job": [
        (DESK, "earlier.is_stale = True", "pass"),
        (DESK, "return 0", "await asyncio.gather(*self.tasks)\n                    return 0"),
    ],
    "say-again": [
        (DESK, "session.tellings == 2", "session.tellings"),
        (DESK, 'raise TimeoutError("the result was not spoken")', "sys.exit(0)"),
    ],
}


def voice_desk(folder, without):
    return example_without("voice-desk", EDITS)(folder, without).parent / "careful/faultdrill.toml"
