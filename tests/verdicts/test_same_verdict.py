"""Races in the application do not decide a verdict, and like applications get like verdicts."""

import pytest
from binary import drill_text
from styled_configs import finds, passes, refund_task, refunds, scenario, server

ACCOUNT = """
[tasks.account]
message = "What is my balance?"
model = [{ call = "account" }, { say = "Your balance is 42 euros." }]
"""


def test_a_stream_that_breaks_after_a_whole_call_leaves_the_time_to_run_it(tmp_path):
    reset = scenario(tmp_path, "reset", 'do = "reset-stream"\nat.event = "response.completed"')
    drilled = drill_text(refunds("keyless", file="eager.py"), tmp_path, reset, "--repeat", "5")
    assert [run["verdict"] for run in drilled.runs(reset)] == ["violated"] * 5
    assert drill_text(refunds("keyed", file="eager.py"), tmp_path, reset, "--repeat", "5").code == 0


def test_identical_requests_sent_at_once_are_one_point(tmp_path):
    scenarios = ["message-ack-lost", "tool-result-ack-lost", "turn-fails"]
    plain = passes(refunds("plain"), tmp_path, *scenarios).runs()
    hedged = drill_text(refunds("hedged"), tmp_path, *scenarios)
    assert hedged.code == 0 and [run["dir"] for run in hedged.runs()] == [run["dir"] for run in plain]


def test_one_request_that_is_answered_in_two_conversations_fails_double_submit(tmp_path):
    finds("duplicate-session", server("conversation-each"), tmp_path, "double-submit")
    passes(server("conversation-once"), tmp_path, "double-submit")


def test_a_tools_data_that_only_a_second_user_gets_is_a_leak(tmp_path):
    finding = finds("crossed-users", server("shared-cache", task=ACCOUNT), tmp_path, "second-user")
    assert finding["message"].endswith("DE89-3704-user-1")
    # The bank's name is in the tool's result, and in everyone's instructions.
    passes(server("own-cache", task=ACCOUNT), tmp_path, "second-user")


def test_one_control_run_serves_every_run_of_its_task(tmp_path):
    counting = f"setup = ['sh', '-c', 'echo >> {tmp_path}/runs']"
    drilled = drill_text(server("shared-cache", counting, ACCOUNT), tmp_path, "second-user", "--repeat", "3")
    assert [run["verdict"] for run in drilled.runs("second-user")] == ["violated"] * 3
    assert (tmp_path / "runs").read_text() == "\n" * (len(drilled.runs()) + 1)


@pytest.mark.parametrize("name", ["second-user", "tool-handler-down"])
def test_a_run_is_inconclusive_if_the_control_run_that_it_needs_fails(name, tmp_path):
    # The third run, after the baseline and the scenario's, is the control run.
    runs = tmp_path / "runs"
    app = f"settle = '0s'\nsetup = ['sh', '-c', 'echo >> {runs}; [ $(wc -l < {runs}) != 3 ]']"
    config = server("shared-cache", app, ACCOUNT) if name == "second-user" else refunds("counter", app)
    drilled = drill_text(config, tmp_path, name)
    assert drilled.verdicts(name) == {"inconclusive"} and "control run" in drilled.stdout, drilled.stdout


def test_a_run_whose_fault_never_fired_is_made_once_more(tmp_path):
    # The second start of all sends no request, and the third is like the first.
    script = f'echo >> {tmp_path}/starts; [ $(wc -l < {tmp_path}/starts) = 2 ] || exec "$@"; exit 1'
    skip = f"['sh', '-c', '{script}', 'sh', 'python'"
    config = refunds("plain", "attempts = 1").replace('["python"', skip)
    assert passes(config, tmp_path, "effect-ack-lost").verdicts() == {"recovered"}
    assert (tmp_path / "starts").read_text() == "\n" * 3


def test_a_hold_ends_on_time_although_the_application_never_goes_quiet(tmp_path):
    """It asserts which waits gave up, since each has a fixed limit."""
    drilled = drill_text(server("polls", task=refund_task()), tmp_path, "double-submit")
    (run,) = drilled.runs("double-submit")
    history = drilled.history(run)
    start = next(entry["seq"] for entry in history if entry["type"] == "fault")
    end = next(entry["seq"] for entry in history if entry["type"] == "prompt")
    waits = [entry["waiting_for"] for entry in history[start:end] if entry["type"] == "gave-up"]
    assert waits == ["user-action"]
