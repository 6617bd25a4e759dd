"""Azure's routes and Foundry's hosted agents."""

import json

import openai
import pytest
from binary import ROOT, drill, drill_text
from server_configs import REFUND, python
from serving import MESSAGE, serving

APPS = ROOT / "tests/apps/foundry"
ANALYSTS = ROOT / "examples/foundry-analyst"
NEW = ["hosted-compute-recycled", "hosted-session-expired", "invocation-ack-lost", "other-users-session"]
WARM = 'warm = ["openai", "azure.ai.projects", "azure.identity"]'
slow = pytest.mark.slow


def command(script, *arguments):
    return json.dumps(["python", str(APPS / script), *arguments])


def outputs(result, scenario="baseline"):
    entries = result.history(result.runs(scenario)[0])
    return [entry["evidence"].get("stdout", "") for entry in entries if entry["type"] == "outcome"]


def test_the_routes_behave_as_the_manual_says(tmp_path):
    config = f"""
version = 1
[app]
run = {command("tour.py", "{message}")}
deadline = "90s"
[provider]
tls = true
[tasks.report]
message = "Write the report"
model = [{{ write = "/report.md", text = "All is well." }}, {{ say = "It is ready." }}]
[helpers.none]
when = "^never$"
"""
    result = drill_text(config, tmp_path, "baseline")
    assert outputs(result) == ["The tour is over.\n"], result.stdout
    assert not any("does not model" in note for note in result.runs()[0].get("notes", []))


def refunds(surface):
    return f"""
version = 1
[app]
run = {command("refunds.py", surface, "{request}", "{message}")}
env = {{ PAYMENTS_URL = "{{services.payments}}" }}
parallel = true
deadline = "30s"
{WARM}
[services.payments]
idempotency = "Idempotency-Key"
[tasks.refund]
message = "Refund order A-1042"
model = [{{ call = "refund_order", args = {{ order_id = "A-1042" }} }}, {{ say = "Refunded A-1042." }}]
effects.refund = {{ tool = "refund_order", service = "payments", route = "POST /refunds", key = "order_id" }}
"""


SURFACES = ["dated", "deployment", "v1", "project", "hosted"]


@pytest.mark.parametrize(
    ("surface", "scenarios"),
    [(surface, ["tool-result-ack-lost"]) for surface in ["deployment", "project"]]
    + [pytest.param(surface, [], marks=slow) for surface in SURFACES],
)
def test_the_catalogue_applies_on_each_of_azures_routes(surface, scenarios, tmp_path):
    result = drill_text(refunds(surface), tmp_path, *scenarios)
    assert result.code == 0, result.stdout
    assert "cold" not in result.stderr
    expected = scenarios or ["message-ack-lost", "crash-after-effect", "turn-fails", "model-repeats-call"]
    assert {"baseline", *expected} <= result.scenarios("recovered"), result.stdout


def test_no_real_identity_reaches_the_application_unless_it_is_passed_through(tmp_path):
    real = [
        "AZURE_CLIENT_SECRET",
        "AZURE_CLIENT_CERTIFICATE_PATH",
        "IDENTITY_SERVER_THUMBPRINT",
        "MSI_ENDPOINT",
    ]
    real += ["IDENTITY_ENDPOINT", "AZURE_TOKEN_CREDENTIALS", "AZURE_CONFIG_DIR", "AZURE_OPENAI_AD_TOKEN"]
    config = """
version = 1
[app]
run = ["sh", "-c", "env > seen", "{message}"]
pass_env = ["AZD_CONFIG_DIR"]
[tasks.ask]
message = "Hi"
model = [{ say = "Hello." }]
"""
    drill_text(config, tmp_path, "baseline", env=dict.fromkeys([*real, "AZD_CONFIG_DIR"], "the-users-own"))
    seen = dict(line.partition("=")[::2] for line in (tmp_path / "seen").read_text().splitlines())
    assert [name for name, value in seen.items() if value == "the-users-own"] == ["AZD_CONFIG_DIR"]
    assert seen["AZURE_TOKEN_CREDENTIALS"] == "ManagedIdentityCredential"
    assert seen["IDENTITY_ENDPOINT"].startswith("http://127.0.0.1:") and seen["IDENTITY_HEADER"]


def invoker(agent, *arguments, task='model = [{ say = "It was sent on Monday." }]'):
    return f"""
version = 1
[app]
run = {command("invoker.py", "{request}", "{message}", *arguments)}
env = {{ SESSION = "{{case}}" }}
parallel = true
[provider.agent]
{agent}
[tasks.ask]
message = "Where is order A-1042?"
{task}
"""


@pytest.mark.parametrize(
    ("memory", "broken"),
    [
        ("process", {"hosted-compute-recycled"}),
        ("home", set()),
        ("none", {"baseline"}),
    ],
)
def test_an_agent_remembers_for_as_long_as_its_memory_lasts(memory, broken, tmp_path):
    config = invoker(f'memory = "{memory}"') + 'follow_up = "And when does it arrive?"'
    result = drill_text(config, tmp_path, "hosted-compute-recycled")
    assert result.scenarios("violated") == broken, result.stdout
    assert (result.code, result.checks()) == ((1, {"lost-context"}) if broken else (0, set()))


def test_an_agent_answers_in_its_own_shape(tmp_path):
    result = drill_text(invoker('reply = { out = [{ text = "{answer}" }] }'), tmp_path, "baseline")
    assert json.loads(outputs(result)[0]) == {"out": [{"text": "It was sent on Monday."}]}


def test_a_streamed_invocation_suffers_stream_faults(tmp_path):
    scenarios = ["stream-reset", "stream-ends-early", "stream-torn", "turn-fails"]
    result = drill_text(invoker("", "stream"), tmp_path, *scenarios)
    assert result.scenarios("recovered") == {"baseline", *scenarios}, result.stdout
    assert all(len(outputs(result, scenario)) == 2 for scenario in scenarios)


@slow
def test_an_invocation_that_is_sent_again_repeats_the_agents_effect(tmp_path):
    task = f"""
model = [{REFUND}, {{ say = "Refunded A-1042." }}]
effects.refund = {{ tool = "refund_order", service = "payments", route = "POST /refunds", key = "order_id" }}
[services.payments]
[services.bank]
start = {python("bank.py", "{port}")}
env.PAYMENTS_URL = "{{services.payments}}"
"""
    result = drill_text(
        invoker('mcp.bank = "{services.bank}/mcp"', task=task), tmp_path, "invocation-ack-lost"
    )
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert "duplicate-effect" in result.checks("invocation-ack-lost"), result.stdout


@slow
@pytest.mark.parametrize("how", ["run", "sweep"])
@pytest.mark.parametrize("config", ["faultdrill.toml", "invocations.toml"])
@pytest.mark.long
def test_the_careful_analyst_passes(config, how, tmp_path):
    result = drill(ANALYSTS / "careful" / config, tmp_path, command=how)
    assert result.code == 0, result.stdout


@slow
def test_the_naive_analyst_is_caught_in_each_hosted_scenario(tmp_path):
    result = drill(ANALYSTS / "naive/invocations.toml", tmp_path, *NEW)
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    for scenario, check in zip(
        NEW, ["lost-context", "wedged", "duplicate-message", "crossed-users"], strict=True
    ):
        assert check in result.checks(scenario), result.stdout


def test_a_second_user_in_the_first_ones_sandbox_is_caught_even_in_a_conversation_of_their_own(tmp_path):
    result = drill(ANALYSTS / "naive", tmp_path, "other-users-session")
    (run,) = result.runs("other-users-session")
    assert [finding["message"] for finding in run["findings"]] == [
        "the agent worked for user-2 in a session that held a file of user-1"
    ], result.stdout


def test_no_inherited_variable_leads_past_the_mock(tmp_path):
    names = ["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING"]
    show = f"import os; print(*map(os.environ.get, {names}))"
    config = f"""
version = 1
app.run = {json.dumps(["python", "-c", show, "{message}"])}
tasks.ask = {{ message = "Hello", model = [{{ say = "Hi." }}] }}
"""
    result = drill_text(config, tmp_path, "baseline", env=dict.fromkeys(names, "true"))
    mock, base, *tracing = outputs(result)[0].split()
    assert mock.startswith("http://127.0.0.1:") and (base, tracing) == (mock, ["false", "None"])


def test_the_registers_scenario_of_a_session_that_does_not_start_works(tmp_path):
    register = (ROOT / "docs/providers/fidelity/azure.md").read_text()
    (tmp_path / "not-ready.toml").write_text(register.split("```toml\n")[1].split("```")[0])
    with serving(tmp_path, "not-ready.toml") as (_, url):
        endpoint = url.removesuffix("/v1") + "/api/projects/p/agents/a/endpoint/protocols/openai"
        client = openai.OpenAI(base_url=endpoint, api_key="any", default_query={"api-version": "v1"})
        with pytest.raises(openai.APIStatusError) as refused:
            client.responses.create(input=MESSAGE)
    assert (refused.value.status_code, refused.value.code) == (424, "session_not_ready")
