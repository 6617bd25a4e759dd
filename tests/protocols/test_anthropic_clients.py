"""Real clients on Anthropic Messages: their environment, and their habits under faults."""

import json

import pytest
from binary import drill_text, faultdrill
from desk_configs import QUESTION
from frameworks import CLIENTS, PROGRAMS, TASK

slow = pytest.mark.slow
MODES = pytest.mark.parametrize(
    "streamed", [True, pytest.param(False, marks=slow)], ids=["streamed", "whole"]
)


def replies(result, scenario):
    entries = result.history(result.runs(scenario)[0])
    return [entry for entry in entries if entry["type"] == "reply"]


def test_the_python_stream_helper_returns_part_of_an_answer(tmp_path):
    result = CLIENTS["anthropic-py"].drill(True, tmp_path, "stream-ends-early", task=QUESTION)
    halfway = [run for run in result.runs("stream-ends-early") if "halfway" in run["point"]]
    assert [[each["check"] for each in run["findings"]] for run in halfway] == [["false-success"]], (
        result.stdout
    )


@slow
@pytest.mark.node
def test_the_node_stream_helper_does_not(tmp_path):
    result = CLIENTS["anthropic-js"].drill(True, tmp_path, "stream-ends-early", task=QUESTION)
    assert (result.verdicts("stream-ends-early") - {"skipped"}, result.checks()) == ({"failed-safely"}, set())


@slow
def test_the_tool_runner_begins_a_new_thread_after_a_lost_reply(tmp_path):
    result = CLIENTS["anthropic-py-runner"].drill(True, tmp_path, "tool-result-ack-lost")
    assert (result.verdicts("tool-result-ack-lost"), result.checks()) == ({"recovered"}, set())
    (refusal,) = [reply for reply in replies(result, "tool-result-ack-lost") if reply["status"] == 400]
    assert "thread_already_continued" in refusal["body"]


@slow
def test_claude_code_ignores_the_users_own_settings(tmp_path):
    own = tmp_path / "own"
    own.mkdir()
    (own / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_MODEL": "from-the-users-settings"}}))
    config = CLIENTS["claude-agent"].config(True)
    result = drill_text(config, tmp_path, "baseline", env={"CLAUDE_CONFIG_DIR": str(own)})
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert "from-the-users-settings" not in json.dumps(result.history(result.runs("baseline")[0]))
    assert [file.name for file in own.iterdir()] == ["settings.json"]


@pytest.mark.parametrize("vendors", [["anthropic"], []])
def test_variables_that_lead_past_the_mock_are_withheld_if_the_vendor_is_named(vendors, tmp_path):
    own = dict.fromkeys(["ANTHROPIC_PROFILE", "CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CONFIG_DIR"], "own")
    app = 'app.run = ["env", "UNUSED={message}"]'
    config = f"version = 1\n{app}\nprovider.vendors = {json.dumps(vendors)}{QUESTION}"
    result = drill_text(config, tmp_path, "baseline", env=own)
    lines = (result.out / result.runs("baseline")[0]["dir"] / "output.txt").read_text().splitlines()
    seen = dict(line.split("=", 1) for line in lines if "=" in line)
    assert {name for name in own if seen.get(name) == "own"} == (set() if vendors else set(own))
    if vendors:
        (url,) = {seen[f"ANTHROPIC_{name}"] for name in ["BASE_URL", "API_URL", "API_BASE"]}
        assert url == seen["OPENAI_BASE_URL"].replace("/v1", "/anthropic")


@slow
@pytest.mark.parametrize("name", ["anthropic-py", "anthropic-py-runner", "claude-agent"])
def test_init_finds_the_vendor_and_the_tool(name, tmp_path):
    client = CLIENTS[name]
    command = [*client.command(), "streamed", "{message}", *client.arguments]
    done = faultdrill("init", "--", *command, cwd=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    config = (tmp_path / "faultdrill.toml").read_text()
    assert 'vendors = ["anthropic"]' in config and "refund_order" in config, config
    assert drill_text(config, tmp_path, "baseline").verdicts("baseline") == {"recovered"}


def test_no_trial_of_init_leads_to_the_real_service_or_the_users_login(tmp_path):
    report = 'echo "$ANTHROPIC_BASE_URL $CLAUDE_CONFIG_DIR ${ANTHROPIC_API_KEY:+key}" >> seen; false'
    own = {"CLAUDE_CONFIG_DIR": "own", "ANTHROPIC_BASE_URL": "own", "ANTHROPIC_API_KEY": "own"}
    faultdrill("init", "--", "sh", "-c", report, "{message}", cwd=tmp_path, env=own)
    trials = [line.split() for line in (tmp_path / "seen").read_text().splitlines()]
    assert all(url.startswith("http://127.0.0.1:") and folder != "own" for url, folder, *_ in trials)
    assert (trials[0][2:], trials[-1][2:]) == ([], ["key"])


def careful(streamed):
    run = ["python", str(PROGRAMS / "careful_messages.py"), "streamed" if streamed else "whole"]
    return f"""version = 1
provider.vendors = ["anthropic"]
services.payments.idempotency = "Idempotency-Key"
[app]
run = {json.dumps([*run, "{message}", "{request}"])}
env = {{ PAYMENTS_URL = "{{services.payments}}", STATE = "{{state}}" }}
claims.failed = {{ exit = 10 }}
warm = ["anthropic"]
{TASK}"""


@slow
@MODES
@pytest.mark.parametrize("command", ["run", "sweep"])
def test_a_careful_loop_passes(command, streamed, tmp_path):
    result = drill_text(careful(streamed), tmp_path, "--require", "checked", command=command)
    assert (result.code, result.checks()) == (0, set()), result.stdout
    assert not result.verdicts() & {"violated", "inconclusive"}, result.stdout
    if command == "run":
        assert {"turn-fails", "response-incomplete", "crash-after-effect"} <= result.scenarios("recovered")
