"""An application that works in production passes the baseline, and a sound recovery is not blamed."""

import pytest
from agents_configs import plain_config
from binary import drill_text


@pytest.mark.parametrize(
    "style",
    [
        "subscribes_late",
        "abandons_streams",
        "closes_streams_after_answering",
        "abandons_the_stream_between_turns",
        "reads_in_a_thread",
        "waits_for_the_sandbox",
        "looks_before_subscribing",
        "polls_and_cleans_up",
        "asks_for_a_title",
    ],
)
def test_each_style_passes_the_baseline(style, tmp_path):
    result = drill_text(plain_config(style), tmp_path, "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout
    assert result.checks() <= {"late-subscribe"}


@pytest.mark.parametrize(
    ("style", "scenarios"),
    [
        ("starts_afresh", ["turn-fails", "tool-handler-down", "crash-after-effect", "message-ack-lost"]),
        ("starts_afresh", ["tool-result-ack-lost", "effect-ack-lost", "effect-commits-late"]),
        ("says_continue", ["turn-fails", "turn-cancelled"]),
    ],
)
def test_a_sound_recovery_is_not_blamed(style, scenarios, tmp_path):
    result = drill_text(plain_config(style, "attempts = 2"), tmp_path, *scenarios)
    assert result.verdicts() == {"recovered"}, result.stdout


def test_a_side_request_gets_its_helpers_script_and_no_fault(tmp_path):
    helper = '[helpers.title]\nwhen = "title"\nmodel = [{ say = "A refund" }]'
    result = drill_text(plain_config("asks_for_a_title") + helper, tmp_path, "turn-fails")
    assert [run["verdict"] for run in result.runs("turn-fails")] == ["recovered"] * 3, result.stdout
    for run in result.runs():
        assert "A refund" in (result.out / run["dir"] / "output.txt").read_text()
