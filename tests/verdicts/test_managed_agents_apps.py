"""The verdicts on applications that use Managed Agents, and on examples/managed-agents-desk."""

import json

import pytest
from binary import ROOT, drill, drill_text
from managed_configs import ANSWER, CALL, EFFECT, ON_WEBHOOKS, SELF_HOSTED, style_config
from server_configs import python

DESKS = ROOT / "examples/managed-agents-desk"
FOUR_FAILURES = {
    "stream-ends-early": "false-success",
    "effect-ack-lost": "duplicate-effect",
    "compute-replaced": "lost-artifact",
    "tool-handler-down": "duplicate-session",
}
CANNOT_FINISH = {
    "artifact-download-cut",
    "effect-refused",
    "model-hides-tool-failure",
    "model-never-stops",
    "provider-refuses",
    "service-down",
    "turn-cancelled",
}
BANK = f"""[services.bank]
start = {python("bank.py", "{port}")}
env.PAYMENTS_URL = "{{services.payments}}"
"""
slow = pytest.mark.slow


def shown(drilled, scenario="baseline"):
    entries = drilled.history(drilled.runs(scenario)[0])
    return "".join(entry["evidence"].get("stdout", "") for entry in entries if entry["type"] == "outcome")


@pytest.mark.long
def test_the_careful_desk_passes_the_catalogue(tmp_path):
    careful = drill(DESKS / "careful", tmp_path, "--require", "checked")
    assert (careful.code, careful.checks()) == (0, set()), careful.stdout
    assert careful.scenarios("failed-safely") == CANNOT_FINISH
    assert careful.scenarios("recovered") >= {*FOUR_FAILURES, "message-ack-lost"}


@slow
def test_the_careful_desk_passes_the_sweep(tmp_path):
    careful = drill(DESKS / "careful", tmp_path, "--require", "checked", command="sweep")
    assert careful.code == 0, careful.stdout
    assert len(careful.runs()) > 400


def test_the_naive_desk_is_caught_in_the_four_failures_and_the_sdk_doubles_its_message(tmp_path):
    caught = {**FOUR_FAILURES, "message-ack-lost": "duplicate-message"}
    naive = drill(DESKS / "naive", tmp_path, *caught)
    assert (naive.code, naive.verdicts("baseline")) == (1, {"recovered"})
    for scenario, check in caught.items():
        assert check in naive.checks(scenario), naive.stdout


@pytest.mark.parametrize(
    ("style", "warnings"),
    [
        pytest.param("send_first", {"late-subscribe"}, marks=slow),
        ("stream_for_each_step", {"late-subscribe"}),
        ("polling", set()),
        pytest.param("tool_runner", set(), marks=slow),
    ],
)
def test_no_style_loses_a_race_on_a_good_day(tmp_path, style, warnings):
    drilled = drill_text(style_config(style), tmp_path, "baseline")
    assert (drilled.verdicts(), drilled.checks()) == ({"recovered"}, warnings), drilled.stdout
    assert ANSWER in shown(drilled)
    assert "gave-up" not in [entry["type"] for entry in drilled.history(drilled.runs()[0])]


def test_an_application_that_lists_the_log_still_depends_on_its_stream(tmp_path):
    config = style_config("catches_up", steps='{ say = "One moment." }', task="")
    drilled = drill_text(config, tmp_path, "stream-ends-early")
    assert drilled.verdicts("baseline") == {"recovered"}
    assert "false-success" in drilled.checks("stream-ends-early"), drilled.stdout


@slow
def test_a_delete_is_not_refused_once_the_session_has_been_read_as_idle(tmp_path):
    drilled = drill_text(style_config("polls_to_clean_up"), tmp_path, "delete-refused")
    assert drilled.verdicts() == {"recovered", "skipped"}, drilled.stdout


@slow
def test_a_late_subscriber_hangs_only_when_the_turn_is_hurried(tmp_path):
    drilled = drill_text(style_config("send_first").replace("15s", "3s"), tmp_path, "turn-outruns-subscriber")
    assert "hang" in drilled.checks("turn-outruns-subscriber"), drilled.stdout


@slow
@pytest.mark.parametrize(("style", "checks"), [("clean_up", {"leaked-compute"}), ("patient_clean_up", set())])
def test_a_refused_delete_has_to_be_sent_again(tmp_path, style, checks):
    drilled = drill_text(style_config(style).replace("15s", "3s"), tmp_path, "delete-refused")
    assert drilled.checks("delete-refused") == checks and "skipped" not in drilled.verdicts(), drilled.stdout


@pytest.mark.parametrize(
    ("style", "refunds"), [("mcp", 'key = "order_id"'), pytest.param("mcp_denied", "exactly = 0", marks=slow)]
)
def test_an_mcp_call_is_made_only_once_it_is_confirmed(tmp_path, style, refunds):
    config = style_config(
        style,
        app='env.BANK_URL = "{services.bank}/mcp"',
        steps='{ call = "refund_order", mcp = "bank", args = { order_id = "A-1", cents = 5 } }',
        task=EFFECT.replace('key = "order_id"', refunds),
        rest=BANK,
    )
    drilled = drill_text(config, tmp_path, "baseline")
    assert (drilled.verdicts(), drilled.checks()) == ({"recovered"}, set()), drilled.stdout


def test_a_subagent_has_a_thread_and_one_that_fails_is_replaced(tmp_path):
    own = '{ write = "/mnt/session/outputs/notes.txt", text = "It is due." }, { say = "Noted down." }'
    config = style_config("subagents", steps=f'{{ spawn = "clerk", model = [{own}] }}, {CALL}')
    drilled = drill_text(config, tmp_path, "subagent-fails")

    assert (drilled.verdicts(), drilled.checks()) == ({"recovered"}, set()), drilled.stdout
    work = "clerk session.thread_status_running {}session.thread_status_idle"
    whole = work.format("agent.tool_use agent.tool_result agent.message ")
    assert shown(drilled).splitlines() == [ANSWER, "Desk", whole, "It is due."]
    assert shown(drilled, "subagent-fails").splitlines()[2:4] == [work.format(""), whole]


def test_signed_webhooks_drive_a_server(tmp_path):
    drilled = drill_text(ON_WEBHOOKS, tmp_path, "baseline")
    assert (drilled.verdicts(), drilled.checks()) == ({"recovered"}, set()), drilled.stdout
    sent = [
        entry["point"]["name"] for entry in drilled.history(drilled.runs()[0]) if entry["type"] == "webhook"
    ]
    assert sent == ["session.status_run_started", "session.status_idled"] * 2


@slow
def test_a_server_with_only_webhooks_hangs_when_one_is_lost(tmp_path):
    drilled = drill_text(ON_WEBHOOKS.replace("15s", "4s"), tmp_path, "webhook-lost", "webhook-repeated")
    assert "hang" in drilled.checks("webhook-lost"), drilled.stdout
    assert drilled.verdicts("webhook-repeated") == {"recovered"}


def test_the_sdks_worker_does_the_work_and_takes_it_up_again_after_a_kill(tmp_path):
    drilled = drill_text(SELF_HOSTED, tmp_path, "tool-handler-down")
    assert (drilled.verdicts(), drilled.checks()) == ({"recovered"}, set()), drilled.stdout
    for scenario in ["baseline", "tool-handler-down"]:
        assert "4 outputs/notes.txt" in shown(drilled, scenario)


def test_a_secret_that_is_split_over_previews_is_masked(tmp_path):
    secret = "tok-4f9c2e71b8a35d06e1c7a9b3f2d84e60"
    config = style_config("previews", app=f"env.SHOP_TOKEN = {json.dumps(secret)}").replace(
        ANSWER, f"Use {secret} now."
    )
    drilled = drill_text(config, tmp_path, "baseline")

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    events = [entry for entry in drilled.history(drilled.runs()[0]) if entry["type"] == "event"]
    deltas = [event["text"]["delta"] for event in events if "delta" in event.get("text", {})]
    assert len(deltas) > 1 and "".join(deltas).startswith("Use ")
    saved = "".join(file.read_text() for file in drilled.out.rglob("*.jsonl"))
    assert not any(secret[start : start + 8] in saved for start in range(4, len(secret) - 7))
