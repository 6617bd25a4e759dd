"""The official SDKs accept the mock's Agents API."""

import json

import pytest
from agents_configs import command
from binary import drill_text

STEPS = """[
  { call = "lookup_order", args = { order_id = "A-1" } },
  { write = "/workspace/outputs/note.txt", text = "née" },
  { say = "The order is on its way." },
]"""


def config(program, mode, steps=STEPS):
    return f"""
version = 1
app = {{ run = {command(program, mode, "{message}")}, env.STATE = "{{state}}", deadline = "60s" }}
[tasks.ask]
message = "Where is A-1?"
model = {steps}
"""


def evidence(result, scenario):
    (run,) = result.runs(scenario)
    (outcome,) = [entry for entry in result.history(run) if entry["type"] == "outcome"]
    return outcome["evidence"]


def scenario_file(folder, name, *faults):
    path = folder / f"{name}.toml"
    path.write_text(f"version = 1\nfaults = [{', '.join(faults)}]")
    return path


@pytest.mark.parametrize("program", ["sdk.py", pytest.param("sdk.mjs", marks=pytest.mark.node)])
def test_raw_calls_and_helpers_work(program, tmp_path):
    # The tour gives one message to several sessions, so its verdict is beside the point.
    toured = evidence(drill_text(config(program, "tour"), tmp_path, "baseline"), "baseline")
    assert toured.get("stdout") == "toured\n", toured.get("stderr")


def test_the_events_of_a_faulted_run_pass_strict_validation(tmp_path):
    bad_day = scenario_file(
        tmp_path,
        "bad-day",
        '{ do = "replace-compute", at = { role = "write", nth = 1 } }',
        '{ do = "chatter", at = { role = "answer", nth = 1 } }',
        '{ do = "fail-turn", at = { role = "answer", nth = 2 }, error_event = true }',
    )
    note = 'artifacts.note = { from = "/workspace/outputs/note.txt", in = "output" }'
    watched = evidence(drill_text(config("sdk.py", "watch") + note, tmp_path, bad_day), "bad-day")
    assert watched["exit"] == 0, watched["stderr"]
    seen = json.loads(watched["stdout"])
    assert "agent.session.environment.reset" in seen["events"]
    assert seen["events"][-3:] == ["error", "agent.session.turn.failed", "agent.session.idle"]
    assert (seen["turn"], seen["first_page"], seen["items"]) == ("failed", 20, 30)


@pytest.mark.parametrize("nth", [1, 300])
@pytest.mark.node
def test_a_slow_node_reader_gets_every_frame_before_a_reset(nth, tmp_path):
    """Pins the padding: with too little, Node discards the frames that it has buffered."""
    fault = f'{{ do = "reset-stream", at = {{ event = "turn.output_text.delta", nth = {nth} }} }}'
    steps = f'[{{ say = "{"word " * 1300}" }}]'
    result = drill_text(config("sdk.mjs", "dawdle", steps), tmp_path, scenario_file(tmp_path, "reset", fault))
    (run,) = result.runs("reset")
    sent = sum(bool(entry.get("streams")) for entry in result.history(run))
    assert sent >= nth
    assert json.loads(evidence(result, "reset")["stdout"]) == {"frames": sent, "error": "terminated"}


@pytest.mark.node
def test_node_may_open_a_new_stream_after_each_result(tmp_path):
    result = drill_text(config("sdk.mjs", "resubscribe").replace("60s", "10s"), tmp_path, "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout
