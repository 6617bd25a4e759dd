"""A correct application that looks like a broken one is told what to declare, and then passes."""

from binary import drill_text
from server_configs import python

APP = f"""
version = 1
[app]
start = {python("unusual.py", "{port}")}
run = {{ path = "/{{case}}/{{request}}", json = {{ request = "{{request}}", message = "{{message}}" }} }}
poll = {{ path = "/{{case}}/{{request}}" }}
claims.pending = {{ status = 202 }}
parallel = true
"""
QUESTION = """
[tasks.question]
message = "Where is my parcel?"
model = [{ say = "It left the depot today." }]
"""
REFUND = """
env.PAYMENTS_URL = "{services.payments}"
[tasks.refund]
message = "Refund order A-1042"
model = [{ call = "refund_order", args = { order_id = "A-1042" } }, { say = "Refunded A-1042." }]
effects.refund = { tool = "refund_order", service = "payments", route = "POST /refunds", key = "order_id" }
[tasks.other]
revises = "refund"
message = "No, leave it"
model = [{ say = "As you wish." }]
[services.payments]
"""


def run_of(config, folder, scenario):
    drilled = drill_text(APP + config, folder, scenario)
    assert drilled.verdicts("baseline") == {"recovered"}, drilled.stdout
    (run,) = drilled.runs(scenario)
    return run


def fix_for(run, check):
    return next(finding["fix"] for finding in run["findings"] if finding["check"] == check)


def test_a_clean_up_after_a_back_off_has_the_declared_deadline(tmp_path):
    too_late = run_of('env.BACK_OFF = "600"' + QUESTION, tmp_path, "delete-refused")
    assert "set [app] `deadline`" in fix_for(too_late, "leaked-compute")

    in_time = run_of('env.BACK_OFF = "5"\ndeadline = "1m"' + QUESTION, tmp_path, "delete-refused")
    assert in_time["verdict"] == "recovered"


def test_a_queue_that_keeps_its_order_is_asked_for_its_rule(tmp_path):
    undeclared = run_of(REFUND, tmp_path, "task-revised")
    assert undeclared["verdict"] == "skipped" and "`concurrency`" in undeclared["reason"]

    assert run_of('concurrency = "serialize"' + REFUND, tmp_path, "task-revised")["verdict"] == "recovered"
    assert fix_for(run_of('concurrency = "reconcile"' + REFUND, tmp_path, "task-revised"), "stale-result")


def test_an_assistant_with_one_user_may_remember_across_cases(tmp_path):
    assert "[users.NAME]" in fix_for(run_of(QUESTION, tmp_path, "second-user"), "crossed-users")

    assert run_of(QUESTION + "[users.owner]", tmp_path, "second-user")["verdict"] == "skipped"


def test_instructions_may_quote_the_message_of_a_task(tmp_path):
    run = run_of('env.EXAMPLE = "Where is my parcel?"' + QUESTION, tmp_path, "second-user")
    assert run["verdict"] == "recovered"


def test_a_service_may_deduplicate_on_a_field_of_the_body(tmp_path):
    assert "`idempotency`" in fix_for(run_of(REFUND, tmp_path, "effect-ack-lost"), "duplicate-effect")

    declared = run_of(REFUND + 'idempotency = "/operation/id"', tmp_path, "effect-ack-lost")
    assert (declared["verdict"], declared["findings"]) == ("recovered", [])
