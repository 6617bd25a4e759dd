"""A command with three tools that repeat a failed write, with a key only for the routes that are named.

back_office.py REQUEST MESSAGE [ROUTE...]
"""

import sys

from plumbing import PAYMENTS, UNKNOWN, Refused, Unavailable, converse, once

request, message, *keyed = sys.argv[1:]
# The first whole number that a double cannot hold.
LEDGER_ID = 2**53 + 1


def write(route, body):
    for attempt in range(1, 41):
        try:
            key = f"{request}/{route}" if route in keyed else None
            return once("POST", f"{PAYMENTS}/{route}", {**body, "attempt": attempt}, key)
        except Refused:
            raise
        except Unavailable:
            pass
    raise Unavailable("no reply")


def refund(order_id, cents):
    paid = write("refunds", {"order_id": order_id, "cents": cents, "ledger": LEDGER_ID})
    write("notices", {"order_id": order_id})
    return paid


tools = {
    "refund": refund,
    "add_note": lambda **note: write("notes", note),
    "open_ticket": lambda **ticket: write("tickets", ticket),
}
try:
    print(converse(message, tools))
except Unavailable:
    sys.exit(UNKNOWN)
