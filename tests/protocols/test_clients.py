"""Real clients against the mock: their good day, their published bugs, and their habits under faults."""

import pytest
from desk_configs import QUESTION
from frameworks import ANSWER, CLIENTS, Client

slow = pytest.mark.slow
EVERY = [
    pytest.param(each, id=each.name, marks=[slow] * each.is_heavy + [pytest.mark.node] * each.needs_node)
    for each in CLIENTS.values()
]


@pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])
@pytest.mark.parametrize("client", EVERY)
def test_the_client_passes_the_baseline(client, streamed, tmp_path):
    result = client.drill(streamed, tmp_path, "baseline")
    (baseline,) = result.runs("baseline")
    assert (baseline["verdict"], baseline["findings"]) == ("recovered", []), result.stdout
    assert ANSWER in (result.out / baseline["dir"] / "output.txt").read_text()


def python_agents(version):
    return Client(version, "on_agents.py", (f"openai-agents=={version}", "openai==2.34.0"), warm=("agents",))


def node_agents(version):
    return Client(version, "on_agents.mjs", (f"@openai/agents@{version}", "openai@7.79.0", "zod@4.6.7"))


@slow
@pytest.mark.parametrize(
    ("release", "old", "fixed", "streamed"),
    [
        (python_agents, "0.15.1", "0.15.2", True),
        (node_agents, "0.17.0", "0.17.1", True),
        (node_agents, "0.17.0", "0.17.1", False),
    ],
)
def test_a_published_sdk_bug_is_caught_and_its_fix_passes(release, old, fixed, streamed, tmp_path):
    scenarios = ["turn-fails", "response-incomplete"]
    before = release(old).drill(streamed, tmp_path, *scenarios, task=QUESTION)
    for scenario in scenarios:
        assert "false-success" in before.checks(scenario), before.stdout
    assert before.code == 1

    after = release(fixed).drill(streamed, tmp_path, *scenarios, task=QUESTION)
    assert (after.code, after.checks()) == (0, set()), after.stdout
    assert after.scenarios("failed-safely") == set(scenarios)
