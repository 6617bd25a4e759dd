"""How answers, tool results and claims are read."""

import pytest
from binary import drill_text
from desk_configs import desk_on
from styled_configs import answers, finds, passes, refunds, scenario, server

DOWN = 'do = "error"\nstatus = 500\ntimes = "always"\nat.role = "message"'


@pytest.mark.parametrize("style", ["html", "boxed", "stderr"])
def test_an_answer_is_found_by_its_words(style, tmp_path):
    passes(answers(style), tmp_path, "response-incomplete")


def test_half_an_answer_is_a_false_success_although_the_log_has_all_of_it(tmp_path):
    assert (
        "whole answer"
        in finds("false-success", answers("shows-first-try"), tmp_path, "response-incomplete")["message"]
    )


def test_a_claim_that_was_read_from_the_exit_code_names_the_key(tmp_path):
    down = scenario(tmp_path, "down", DOWN)
    assert "`claims.failed`" in finds("false-success", answers("apologises"), tmp_path, down)["fix"]
    passes(answers("apologises", 'claims.failed = { output = "Sorry" }'), tmp_path, down)


def test_a_failure_in_the_tools_own_words_makes_the_model_call_again(tmp_path):
    finds("duplicate-effect", refunds("prose"), tmp_path, "effect-ack-lost")
    assert passes(refunds("prose-keyed"), tmp_path, "effect-ack-lost").verdicts() == {"recovered"}


def test_a_failure_in_the_tools_own_json_needs_tool_error(tmp_path):
    unread = drill_text(refunds("own-status"), tmp_path, "effect-ack-lost")
    assert unread.checks() == {"swallowed-failure"} and "`tool_error`" in unread.stdout
    passes(refunds("own-status", 'tool_error = "unsent"'), tmp_path, "effect-ack-lost")


@pytest.mark.parametrize(
    ("style", "cause"), [("crashes", "the model gave up on `refund`"), ("fails-first", "a second was needed")]
)
def test_a_baseline_that_was_no_good_day_is_inconclusive(style, cause, tmp_path):
    drilled = drill_text(refunds(style, "claims.finished = { exit = 0 }"), tmp_path, "rate-limited")
    assert drilled.verdicts() == {"inconclusive"} and cause in drilled.stdout, drilled.stdout


FIRST = """{ path = "/chat", json = { text = "{message}" }, capture.ticket = '"ticket": "([^"]+)"' }"""


def outcomes(drilled, name):
    (run,) = drilled.runs(name)
    return run, [entry["evidence"] for entry in drilled.history(run) if entry["type"] == "outcome"]


def test_a_step_whose_capture_is_missing_is_not_sent(tmp_path):
    config = server("confirms-with-200", run=f'[{FIRST}, {{ path = "/tickets/{{ticket}}" }}]')
    run, (evidence, *_) = outcomes(drill_text(config, tmp_path, scenario(tmp_path, "down", DOWN)), "down")
    assert (run["verdict"], evidence["unfilled"], evidence.get("log")) == ("failed-safely", "ticket", None)


def test_a_resume_whose_capture_is_missing_is_not_sent(tmp_path):
    config = server(
        "confirms", 'resume.path = "/tickets/{ticket}"', run=f'[{FIRST}, {{ path = "/tickets/{{ticket}}" }}]'
    )
    run, evidences = outcomes(drill_text(config, tmp_path, scenario(tmp_path, "down", DOWN)), "down")
    assert (run["verdict"], len(evidences)) == ("failed-safely", 1) and "`resume` was not sent" in run[
        "notes"
    ][0]


def test_a_capture_that_never_fits_fails_the_baseline(tmp_path):
    config = server("confirms", run=f'[{FIRST.replace(": ", ":")}, {{ path = "/tickets/{{ticket}}" }}]')
    drilled = drill_text(config, tmp_path, "baseline")
    assert drilled.verdicts() == {"inconclusive"} and "needs {ticket}; make the `capture`" in drilled.stdout


def test_an_application_that_shortens_older_messages_is_told_which_key_says_so(tmp_path):
    config = desk_on("chain", "resend-history")
    assert 'context = "summarised"' in finds("lost-context", config, tmp_path, "state-forgotten")["fix"]
    passes(config.replace("[app]", '[app]\ncontext = "summarised"'), tmp_path, "state-forgotten")
