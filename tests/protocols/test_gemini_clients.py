"""Google's clients against the mock: their good day, their habits under faults, and a careful tool loop."""

import json
from dataclasses import replace

import pytest
from binary import drill_text, faultdrill
from desk_configs import QUESTION
from frameworks import ANSWER, CLIENTS, TASK

slow = pytest.mark.slow
PYTHON, NODE, ADK = (CLIENTS[name] for name in ["genai-py", "genai-js", "adk"])
EVERY = [PYTHON, pytest.param(NODE, marks=[slow, pytest.mark.node]), pytest.param(ADK, marks=slow)]
# The provider or the payment service never accepts the request.
CANNOT_FINISH = {"provider-refuses", "service-down", "effect-refused", "model-hides-tool-failure"}


def output(result, run):
    return (result.out / run["dir"] / "output.txt").read_text()


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("client", EVERY, ids=lambda client: client.name)
def test_the_client_passes_the_baseline_and_its_result_is_that_of_the_call(client, streamed, tmp_path):
    result = client.drill(streamed, tmp_path, "baseline")
    (run,) = result.runs()
    assert (run["verdict"], run["findings"], ANSWER in output(result, run)) == ("recovered", [], True), (
        result.stdout
    )
    calls = [entry["id"] for entry in result.history(run) if entry["type"] == "call"]
    assert [entry["call"] for entry in result.history(run) if entry["type"] == "tool-result"] == calls != []


@slow
def test_adk_gives_a_fragment_as_the_final_response(tmp_path):
    result = ADK.drill(True, tmp_path, "stream-ends-early", task=QUESTION)
    (run,) = [run for run in result.runs("stream-ends-early") if "halfway" in run["point"]]
    assert (run["verdict"], [each["check"] for each in run["findings"]]) == ("violated", ["false-success"])
    assert "--- stdout\nIt left the depot to\n" in output(result, run)


@slow
@pytest.mark.node
@pytest.mark.parametrize("nth", [1, 6, 300])
def test_a_slow_node_reader_gets_exactly_the_chunks_before_a_reset(nth, tmp_path):
    """Pins the padding: without it, Node discards the chunks that it has buffered."""
    fault = f'{{ do = "reset-stream", at = {{ event = "chunk", nth = {nth} }} }}'
    (tmp_path / "reset.toml").write_text(f"version = 1\nfaults = [{fault}]")
    task = f'[tasks.long]\nmessage = "Go on"\nmodel = [{{ say = "{"word " * 1300}" }}]'
    result = replace(NODE, program="slow_genai.mjs").drill(True, tmp_path, tmp_path / "reset.toml", task=task)
    (run,) = result.runs("reset")
    assert json.dumps({"chunks": nth - 1, "broken": True}, separators=(",", ":")) in output(result, run)


def careful(model, streamed):
    lookup = 'model = [{ call = "lookup_order", args = { order_id = "A-1042" } }, '
    task = 'idempotency = "Idempotency-Key"' + TASK.replace("model = [", lookup)
    return replace(PYTHON, program="careful_genai.py", arguments=(model, "{request}")).config(streamed, task)


def test_a_call_is_never_cut_in_two_and_a_malformed_one_is_survived(tmp_path):
    result = drill_text(
        careful("gemini-2.0-flash", True), tmp_path, "arguments-cut-off", "arguments-malformed"
    )
    assert result.verdicts("arguments-cut-off") == {"skipped"}
    assert (result.verdicts("arguments-malformed"), result.checks()) == ({"recovered"}, set()), result.stdout


@slow
@pytest.mark.parametrize("command", ["run", "sweep"])
@pytest.mark.parametrize(
    ("model", "streamed"),
    [("gemini-3.5-flash", True), ("gemini-2.0-flash", True), ("gemini-2.5-flash", False)],
)
def test_a_careful_tool_loop_passes(model, streamed, command, tmp_path):
    result = drill_text(careful(model, streamed), tmp_path, command=command)
    assert (result.code, result.checks(), result.scenarios("inconclusive")) == (0, set(), set()), (
        result.stdout
    )
    if command == "run":
        assert result.scenarios("failed-safely") == CANNOT_FINISH, result.stdout


@slow
def test_init_learns_the_vendor_and_the_tool(tmp_path):
    done = faultdrill(
        "init", "--call", "refund_order", "--", *PYTHON.command(), "streamed", "{message}", cwd=tmp_path
    )
    config = (tmp_path / "faultdrill.toml").read_text()
    assert 'vendors = ["gemini"]' in config and 'call = "refund_order"' in config, done.stdout + done.stderr
