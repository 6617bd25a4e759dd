"""The official MCP SDKs, as the application's client and as its server."""

import json

import pytest
from binary import drill_text
from mcp_configs import APPS, ARGUMENTS, KEYED, PICKUP

SERVER = ["python", str(APPS / "sdk_server.py"), "{state}"]
STDIO = json.dumps([*SERVER, "stdio"]), 'stdio = "python sdk_server.py"'
COUNT = 'count = ["sh", "-c", "cat {state}/bookings 2>/dev/null | wc -l"]'
# What the server really did must agree with what the history says of it.
AT_MOST_ONCE = """[invariants.once]
check = ["sh", "-c", "test $(cat {state}/bookings 2>/dev/null | wc -l) -le 1"]"""


def over_http(transport, path):
    return "{services.shipping}" + path, f"start = {json.dumps([*SERVER, transport, '{port}'])}"


def config(run, server, source, service=KEYED, effects=PICKUP):
    return f"""version = 1
[app]
run = {json.dumps(run)}
env = {{ SERVER = {json.dumps(server)}, STATE = "{{state}}" }}
warm = {json.dumps(["openai", "mcp"] * (run[0] == "python"))}
[services.shipping]
{source}
{service}
[tasks.pickup]
message = "Have order A-1042 picked up"
model = [{{ call = "book", {ARGUMENTS} }}, {{ say = "A van is on its way." }}]
{effects}
{AT_MOST_ONCE}
"""


def client(mode):
    return ["python", str(APPS / "sdk_client.py"), "{message}", "{request}", mode]


def commits(drilled, scenario):
    return [
        sum(entry["type"] == "commit" for entry in drilled.history(run)) for run in drilled.runs(scenario)
    ]


@pytest.mark.long
def test_the_sdk_passes_a_baseline_on_stdio_from_a_warm_start(tmp_path):
    drilled = drill_text(config(client("auto"), *STDIO), tmp_path, "baseline")

    assert drilled.verdicts() == {"recovered"} and commits(drilled, "baseline") == [1], drilled.stdout
    assert "Running cold" not in drilled.stdout + drilled.stderr


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("where", [STDIO, over_http("streamable-http", "/mcp")], ids=["stdio", "http"])
def test_a_lost_answer_is_applied_and_repeated(where, mode, tmp_path):
    """With the legacy handshake, the server also asks the client a question in the middle of the call."""
    drilled = drill_text(config(client(mode), *where), tmp_path, "effect-ack-lost")

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    assert commits(drilled, "effect-ack-lost") == [2]


@pytest.mark.slow
def test_a_redirect_to_the_servers_own_address_stays_on_the_proxy(tmp_path):
    drilled = drill_text(config(client("auto"), *over_http("streamable-http", "/mcp/")), tmp_path, "baseline")

    assert commits(drilled, "baseline") == [1], drilled.stdout


@pytest.mark.slow
def test_the_older_transport_works_with_a_count(tmp_path):
    effects = PICKUP.replace(" }", f", {COUNT} }}")
    text = config(client("legacy"), *over_http("sse", "/sse"), effects=effects)
    drilled = drill_text(text, tmp_path, "baseline")

    assert drilled.verdicts() == {"recovered"} and commits(drilled, "baseline") == [1], drilled.stdout


@pytest.mark.slow
@pytest.mark.node
def test_the_agents_sdk_for_node_sees_its_server_die(tmp_path):
    run = ["node", str(APPS / "on_agents.mjs"), "{message}"]
    drilled = drill_text(config(run, *STDIO, service=""), tmp_path, "tool-server-dies")

    assert drilled.verdicts("baseline") == {"recovered"}, drilled.stdout
    assert commits(drilled, "tool-server-dies") == [0, 1]
    assert drilled.verdicts("tool-server-dies") == {"failed-safely"}, drilled.stdout
