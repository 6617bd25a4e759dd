"""A config with five tasks, whose refunds come last, for tests/apps/styled/back_office.py."""

from styled_configs import ENV, KEYED, command

ON = 'service = "payments", route = "POST /'


def refund_task(name, order, cents):
    return f"""
[tasks.{name}]
message = "Refund order {order}."
model = [{{ call = "refund", args = {{ order_id = "{order}", cents = {cents} }} }}, {{ say = "Refunded." }}]
effects.notice = {{ tool = "refund", key = "order_id", {ON}notices" }}
effects.refund = {{ tool = "refund", key = ["order_id", "cents"], {ON}refunds" }}
"""


def office(*keyed):
    return f"""
version = 1
[app]
run = {command("back_office.py", "{request}", "{message}", *keyed)}
{ENV}
[services.payments]
{KEYED}
[tasks.hours]
message = "When do you open?"
model = [{{ say = "We open at nine on weekdays." }}]
[tasks.note]
message = "Note that the parcel was wet."
model = [{{ call = "add_note", args = {{ text = "wet parcel" }} }}, {{ say = "Noted." }}]
effects.note = {{ tool = "add_note", key = "text", {ON}notes" }}
[tasks.ticket]
message = "Have someone call me."
model = [{{ call = "open_ticket", args = {{ topic = "call back" }} }}, {{ say = "Someone will call." }}]
effects.ticket = {{ tool = "open_ticket", key = "topic", {ON}tickets" }}
{refund_task("small-refund", "B-7", 300)}
{refund_task("large-refund", "A-1042", 4200)}
"""


def allow(scenario, check="duplicate-effect", more=""):
    return f'[[gate.allow]]\nscenario = "{scenario}"\ncheck = "{check}"\nreason = "Known"\n{more}\n'
