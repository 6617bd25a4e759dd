"""`faultdrill init` on the three WebSocket protocols."""

import pytest
from binary import ROOT, drill
from init_inputs import init

MESSAGE = "Refund order A-1042"
CLIENTS = ROOT / "tests/apps/clients"
PAYMENTS = ["--env", "PAYMENTS_URL={services.payments}"]
REFUND = [*PAYMENTS, "--call", 'refund_order={"order_id": "A-1042"}']
SPOKEN = [*REFUND, "--say", MESSAGE]


def client(program, protocol):
    return [
        "--",
        "node" if program.endswith(".mjs") else "python",
        CLIENTS / program,
        "streamed",
        MESSAGE,
        protocol,
    ]


def test_responses_over_websocket_is_recognised(tmp_path):
    said, config = init(tmp_path, *REFUND, *client("sockets_openai.py", "responses"))
    assert "Responses over WebSocket" in said and "Its baseline passes" in said
    assert (config["tasks"]["main"]["message"], "claims" in config["app"]) == (MESSAGE, False)


def test_a_delegation_gets_its_effect_and_a_matcher_that_finds_a_false_claim(tmp_path):
    options = [*PAYMENTS, "--env", "ORDERS_URL={services.orders}", "--say", MESSAGE, "--call", "delegate"]
    said, config = init(tmp_path, *options, "--", "python", ROOT / "examples/voice-desk/naive/desk.py")
    assert "GPT-Live" in said and config["tasks"]["main"]["model"][0] == {"delegate": True}
    assert config["app"]["claims"]["finished"] == {"spoken": r"Your refund for order \S+ is done\."}
    assert drill(tmp_path, tmp_path / "out", "service-down").checks() == {"false-success"}


@pytest.mark.parametrize(
    ("program", "options", "provider"),
    [
        pytest.param("sockets_openai.mjs", [], {"tls": True}, marks=pytest.mark.node),
        pytest.param(
            "sockets_agents.py",
            ["--intercept", "api.openai.com"],
            {"intercept": ["api.openai.com"]},
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_realtime_client_gets_the_setting_that_it_needs(program, options, provider, tmp_path):
    said, config = init(tmp_path, *SPOKEN, *options, *client(program, "realtime"))
    assert "Realtime" in said and "Its baseline passes" in said
    assert (config["provider"], list(config["tasks"]["main"]["effects"])) == (provider, ["refund_order"])


@pytest.mark.slow
def test_the_tool_of_an_agent_behind_a_delegation_can_be_called(tmp_path):
    options = ["--env", "PAYMENTS={services.payments}", "--say", MESSAGE, "--call", "delegate"]
    command = ["python", "-B", ROOT / "tests/apps/sockets/on_live.py", "", "{request}", ""]
    said, config = init(tmp_path, *options, "--call", 'refund={"order_id": "A-1042"}', "--", *command)
    assert "Its baseline passes" in said
    assert config["tasks"]["main"]["effects"]["refund"]["tool"] == "refund"
