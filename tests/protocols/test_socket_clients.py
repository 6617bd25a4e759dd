"""Real clients on the three WebSocket protocols, each with no more than its environment changed."""

import pytest
from binary import drill_text
from frameworks import ANSWER, TASK, Client

LIVEKIT = ("livekit-agents==1.8.10", "livekit-plugins-openai==1.8.9")
HEARD = 'claims.finished = { spoken = "refund is on its way" }\nsettle = "200ms"\n'
TLS, PROXY = "[provider]\ntls = true\n", '[provider]\nintercept = ["api.openai.com"]\n'


def case(program, protocol, provider="", pins=()):
    client = Client(program, f"sockets_{program}", pins, (protocol,))
    marks = [pytest.mark.slow] * client.is_heavy + [pytest.mark.node] * client.needs_node
    return pytest.param(client, provider, id=f"{program}-{protocol}", marks=marks)


@pytest.mark.parametrize(
    ("client", "provider"),
    [
        case("openai.py", "responses"),
        case("openai.py", "realtime"),
        case("openai.py", "live", TLS),
        case("openai.mjs", "responses"),
        case("openai.mjs", "realtime", TLS),
        case("openai.mjs", "live"),
        case("agents.py", "responses"),
        case("agents.py", "realtime", PROXY),
        case("agents.mjs", "responses"),
        case("agents.mjs", "realtime"),
        case("livekit.py", "realtime", pins=LIVEKIT),
        case("livekit.py", "live", pins=LIVEKIT),
    ],
)
def test_the_client_passes_the_baseline(client, provider, tmp_path):
    is_voice = client.arguments != ("responses",)
    config = client.config(True, TASK + provider, HEARD * is_voice)
    # With this variable, LiveKit's Realtime model takes itself to be on Azure.
    result = drill_text(config.replace("env = {", 'env = { OPENAI_API_VERSION = "",'), tmp_path, "baseline")
    (baseline,) = result.runs("baseline")
    assert (baseline["verdict"], baseline["findings"], baseline.get("notes")) == ("recovered", [], None), (
        result.stdout
    )

    history = result.history(baseline)
    requests = [entry for entry in history if entry["type"] == "request" and "service" not in entry["point"]]
    assert {request["method"] for request in requests} == {"GET", "WS"}
    assert all(entry["status"] < 400 for entry in history if entry["type"] == "reply")
    (evidence,) = [entry["evidence"] for entry in history if entry["type"] == "outcome"]
    assert ANSWER in evidence["spoken" if is_voice else "stdout"]


@pytest.mark.node
def test_a_client_that_speaks_tls_to_the_plain_port_is_told_the_setting(tmp_path):
    result = Client("node", "sockets_openai.mjs", arguments=("realtime",)).drill(True, tmp_path, "baseline")
    assert result.code == 3
    assert "set [provider] tls = true" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["responses", "realtime", "live"])
def test_a_follow_up_in_a_new_session_raises_no_false_alarm(protocol, tmp_path):
    client = Client("python", "sockets_openai.py", arguments=(protocol,))
    config = client.config(
        True, TASK + 'follow_up = "When will I see it?"\n', HEARD * (protocol != "responses")
    )
    result = drill_text(config, tmp_path, "stream-keepalive")
    assert result.verdicts() == {"recovered"}, result.stdout
