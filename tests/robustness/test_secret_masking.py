"""No secret reaches a file or the terminal, and masking changes no verdict."""

import base64
import json
import re
import zlib

import pytest
from binary import ROOT, drill, drill_text, faultdrill
from desk_configs import desk_config
from server_configs import example_without

ENV = {"SHOP_TOKEN": 'token-s3cr3t "é"/+', "SHOP_ACCOUNT": "account-s3cr3t"}
REDACT = 'redact = ["SHOP_ACCOUNT", "SHOP_PIN"]'
CONFIG = f"""
version = 1
services.payments = {{}}

[app]
run = ["python", "{ROOT}/tests/apps/leaky_command.py", "{{state}}", "{{message}}"]
env = {{ PAYMENTS_URL = "{{services.payments}}", SHOP_PIN = "pin-s3cr3t" }}
pass_env = ["SHOP_TOKEN"]
{REDACT}
claims.finished = {{ output = 'done for account [a-z0-9-]+$' }}

[app.setup]
method = "POST"
path = "{{services.payments}}/logins"
json = {{}}
headers = {{ Authorization = "Bearer setup-s3cr3t", Cookie = "admin=jar-s3cr3t" }}

[tasks.refund]
message = "Refund the order of account-s3cr3t"
model = [{{ call = "refund_order", args = {{ account = "account-s3cr3t" }} }}, {{ say = "Refunded." }}]
effects.refund = {{ tool = "refund_order", service = "payments", route = "POST /*/refunds", key = "account" }}

[tasks.question]
message = "Which account is this?"
model = [{{ say = "It is account-s3cr3t, and once more, account-s3cr3t. Yes: account-s3cr3t." }}]
"""
SCENARIOS = ["effect-ack-lost", "stream-ends-early", "compaction-invents-id", "compute-replaced"]


def everything(out, *terminal):
    """All that was written or shown, with the page's packed parts unpacked."""
    texts = {str(file): file.read_text() for file in out.rglob("*") if file.is_file()}
    sheets = re.findall(r'id="sheet-\w+">(.*?)<', (out / "report.html").read_text())
    assert sheets
    texts["sheets"] = "".join(zlib.decompress(base64.b64decode(sheet)).decode() for sheet in sheets)
    return texts | {"terminal": "".join(terminal)}


def leaks(texts):
    return [(name, found) for name, text in texts.items() for found in re.findall(r".{0,30}s3cr3t", text)[:2]]


def judgement(result):
    return [
        (run["dir"], run["verdict"], [each["check"] for each in run["findings"]]) for run in result.runs()
    ]


@pytest.mark.parametrize("shows_answer", ["", "yes"])
def test_no_output_holds_a_secret_and_masking_changes_no_verdict(tmp_path, shows_answer):
    env = ENV | {"SHOW_ANSWER": shows_answer}
    plain = drill_text(CONFIG.replace(REDACT, ""), tmp_path, *SCENARIOS, env=env)
    expected = judgement(plain)
    assert {"recovered", "violated", "skipped"} <= plain.verdicts(), plain.stdout
    assert "account-s3cr3t" in (plain.out / "runs/refund/baseline/output.txt").read_text()

    summary = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(tmp_path / "out/summary.md")}
    masked = drill_text(CONFIG, tmp_path, *SCENARIOS, env=env | summary)

    assert leaks(everything(masked.out, masked.stdout, masked.stderr)) == []
    assert judgement(masked) == expected
    output = (masked.out / "runs/refund/baseline/output.txt").read_text()
    assert "starting with [masked:SHOP_TOKEN] [masked:SHOP_ACCOUNT] [masked:SHOP_PIN]" in output
    faultdrill("report", masked.out, "--out", masked.out)
    assert judgement(masked) == expected


def test_logs_and_replays_mask_secrets_and_a_masked_route_still_matches_a_fault(tmp_path):
    # The route is as a sweep takes it from the baseline's history.
    scenario = tmp_path / "lost.toml"
    at = 'service = "payments", route = "POST /[masked:SHOP_TOKEN]/refunds"'
    scenario.write_text(f'version = 1\nfaults = [{{ do = "lose-ack", at = {{ {at} }} }}]')
    made = drill_text(CONFIG, tmp_path, scenario, "--task", "refund", "-vv", env=ENV)
    assert ("DEBUG" in made.stderr, made.verdicts("lost")) == (True, {"violated"})
    assert leaks(everything(made.out, made.stdout, made.stderr)) == []

    replay = faultdrill(
        "replay", made.out / made.runs("lost")[0]["dir"], "--out", tmp_path / "again", env=ENV
    )
    assert (replay.returncode, "starting with [masked:SHOP_TOKEN]" in replay.stdout) == (1, True), (
        replay.stdout
    )
    assert leaks(everything(tmp_path / "again", replay.stdout, replay.stderr)) == []


def test_a_servers_cookies_tokens_and_webhook_secret_stay_out_of_its_log(tmp_path):
    config = f"""
version = 1
users.alice.password = "alice-s3cr3t"

[app]
start = ["python", "{ROOT}/tests/apps/leaky_server.py", "{{port}}"]
webhook = {{ path = "/hook", secret = "hook-s3cr3t" }}
run = [
  {{ path = "/login", json = {{}}, headers.X-Api-Key = "{{user.password}}", capture.token = '(token-.*)' }},
  {{ path = "/ask", json = "{{message}}", headers.Authorization = "Bearer {{token}}" }},
]

[tasks.question]
message = "Where is my parcel?"
model = [{{ say = "At the depot." }}]
"""
    result = drill_text(config, tmp_path, "rate-limited")
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert leaks(everything(result.out, result.stdout, result.stderr)) == []
    log = (result.out / "runs/question/baseline/output.txt").read_text()
    assert "[masked:webhook] [masked:cookie] [masked:authorization" in log


@pytest.mark.parametrize("speaker", ["application", "user"])
def test_a_secret_that_is_spoken_is_masked_across_its_deltas(tmp_path, speaker):
    secret, config = "s3cr3t-account-of-the-caller-s3cr3t", "naive/faultdrill.toml"
    says = {
        "application": ("naive/desk.py", "is done.", f"is done, for {secret}."),
        "user": (config, "Please refund", f"I am {secret}. Please refund"),
    }
    redacts = (config, "env = { ", f'redact = ["ACCOUNT"]\nenv = {{ ACCOUNT = "{secret}", ')
    copy = example_without("voice-desk", {"secret": [says[speaker], redacts]})(tmp_path, ["secret"])
    result = drill(copy.parent / config, tmp_path / "out", "--task", "refund", "voice-drops-during-work")

    assert result.checks() == {"duplicate-effect"}, result.stdout
    assert not [name for name, text in everything(result.out, result.stdout).items() if "s3cr3t" in text]
    for run in result.runs():
        events = [json.loads(entry["data"]) for entry in result.history(run) if entry["type"] == "event"]
        spoken = "".join(event["delta"] for event in events if event["type"].endswith("transcript.delta"))
        assert "ACCOUNT" in spoken and "of-the-caller" not in spoken


def test_setup_failures_and_config_errors_mask_secrets(tmp_path):
    setup = 'setup = ["sh", "-c", "echo $SHOP_TOKEN; exit 1"]\npass_env = ["SHOP_TOKEN"]'
    failed = drill_text(desk_config().replace("[app]", f"[app]\n{setup}"), tmp_path, env=ENV)
    assert "[masked:SHOP_TOKEN]" in failed.stdout
    assert leaks(everything(failed.out, failed.stdout, failed.stderr)) == []

    webhook = 'webhook = { pth = "/hook", secret = "whsec_s3cr3t" }'
    wrong = drill_text(desk_config().replace("[app]", f"[app]\n{webhook}"), tmp_path)
    assert (wrong.code, "pth" in wrong.stderr, "s3cr3t" in wrong.stderr) == (2, True, False)


@pytest.mark.parametrize("word", ["completed", "payments", "refund", "session", "order_id", "4200", "A-1042"])
def test_a_secret_that_spells_an_everyday_word_changes_no_verdict(tmp_path, word):
    config = desk_config("refund-key", "check-arguments").replace("[app]", '[app]\nredact = ["PASSWORD"]')
    result = drill_text(config, tmp_path, "effect-ack-lost", "compaction-invents-id", env={"PASSWORD": word})
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert "duplicate-effect" in result.checks("effect-ack-lost")
    assert "stray-effect" in result.checks("compaction-invents-id")


def test_a_value_that_cannot_be_masked_is_pointed_out(tmp_path):
    config = desk_config().replace("[app]", '[app]\nredact = ["TINY", "ABSENT"]')
    result = drill_text(config, tmp_path, "effect-ack-lost", env={"TINY": "42"})
    assert (result.code, result.stderr.count("`TINY`"), result.stderr.count("`ABSENT`")) == (0, 1, 1)
