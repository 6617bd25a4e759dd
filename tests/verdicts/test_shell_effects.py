"""A shell call is drilled like a function call, on the Agents SDK and on Codex."""

import json
import socket

import pytest
from binary import PATH, ROOT, drill_text
from frameworks import codex
from init_inputs import init
from styled_configs import QUESTION

COUNT = '["sh", "-c", "cat {state}/log 2>/dev/null | wc -l"]'


def toolbox(command):
    return f"""version = 1
[app]
run = ["python", "{ROOT}/tests/apps/toolbox.py", "{{message}}"]
env.STATE = "{{state}}"
warm = ["agents"]
attempts = 1
[tasks.log]
message = "Add a line to the log"
model = [{{ call = "shell", args = {{ commands = ["{command}"] }} }}, {{ say = "It is added." }}]
effects.line = {{ tool = "shell", count = {COUNT} }}
"""


def test_a_shell_call_has_the_roles_of_a_call_but_no_json_to_break(tmp_path):
    scenarios = ["model-repeats-call", "arguments-cut-off", "arguments-malformed"]
    drilled = drill_text(toolbox("echo x >> log"), tmp_path, *scenarios)

    assert drilled.checks("model-repeats-call") == {"duplicate-effect"}, drilled.stdout
    assert drilled.verdicts("arguments-cut-off") == {"failed-safely"}
    assert drilled.verdicts("arguments-malformed") == {"skipped"}


@pytest.mark.slow
def test_an_exit_code_alone_makes_a_failed_result(tmp_path):
    drilled = drill_text(toolbox("exit 3"), tmp_path, "baseline")

    history = drilled.history(drilled.runs()[0])
    assert [entry["failed"] for entry in history if entry["type"] == "tool-result"] == [True, True]
    assert drilled.verdicts() == {"inconclusive"}


@pytest.fixture
def dead_proxy():
    """Codex also calls its vendor's own hosts. A proxy that refuses keeps those calls on this machine."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


@pytest.mark.slow
@pytest.mark.node
def test_default_codex_goes_from_init_to_a_drill(tmp_path, dead_proxy):
    step = json.dumps({"input": 'text(await tools.exec_command({ cmd: "echo x >> log" }))'})
    options = ["--env", "CODEX_HOME={state}", "--env", f"HTTPS_PROXY={dead_proxy}", "--call", f"exec={step}"]
    command = [codex(), "exec", "--skip-git-repo-check", "-s", "workspace-write", "-C", "{state}"]
    init(tmp_path, *options, "--", *command, "-c", "openai_base_url={provider}", "Add a line to the log")

    effect = f'effects.line = {{ tool = "exec", count = {COUNT} }}\n# follow_up'
    config = (tmp_path / "faultdrill.toml").read_text().replace("# follow_up", effect)
    drilled = drill_text(config, tmp_path, "model-repeats-call", "tool-result-ack-lost")
    assert drilled.checks("model-repeats-call") == {"duplicate-effect"}, drilled.stdout
    assert drilled.verdicts("tool-result-ack-lost") == {"recovered"}
    requests = [entry for entry in drilled.history(drilled.runs("baseline")[0]) if entry["type"] == "request"]
    assert {each["method"] for each in requests if each["point"]["name"] == "POST /v1/responses"} == {"WS"}


def test_the_stand_in_for_the_executor_does_not_hide_the_real_codex(tmp_path):
    (tmp_path / "codex").write_text('#!/bin/sh\necho "the real one got $*"\n')
    (tmp_path / "codex").chmod(0o755)
    config = f'version = 1\napp.run = ["codex", "exec", "{{message}}"]\n{QUESTION}'
    drilled = drill_text(config, tmp_path, env={"PATH": f"{tmp_path}:{PATH}"})
    assert "the real one got exec Where is my parcel?" in drilled.stdout
