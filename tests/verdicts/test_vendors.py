"""What holds across vendors: who gets which variables, `init`, and an application that falls back."""

import anthropic
import openai
import pytest
from binary import BINARY, drill_text, faultdrill
from faultdrill import Server
from flaws.vendors import fallback_config
from init_inputs import init
from managed_configs import APPS
from serving import CONFIG, serving

OUTAGE = """version = 1
about = "The vendor goes down for good once the tool has run."
faults = [{ do = "error", at = { role = "result" }, status = 503, times = "always" }]
"""
# It takes the first vendor whose key it finds, and may insist on a second one.
CHOOSER = """import json, os, sys, urllib.request
for name in sys.argv[2:]:
    os.environ[name]
if "ANTHROPIC_API_KEY" in os.environ or "ONLY_ANTHROPIC" in os.environ:
    url, key = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", os.environ["ANTHROPIC_API_KEY"]
else:
    url, key = os.environ["OPENAI_BASE_URL"] + "/chat/completions", os.environ["OPENAI_API_KEY"]
body = {"model": "any", "max_tokens": 99, "messages": [{"role": "user", "content": sys.argv[1]}]}
headers = {"authorization": "Bearer " + key, "anthropic-version": "2023-06-01"}
print(urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read())
"""


def test_an_outage_strikes_one_vendor_and_a_call_is_known_there_under_any_id(tmp_path):
    (tmp_path / "outage.toml").write_text(OUTAGE)
    drilled = drill_text(fallback_config("ids"), tmp_path, tmp_path / "outage.toml")

    (run,) = drilled.runs("outage")
    assert (run["verdict"], drilled.checks()) == ("recovered", set()), drilled.stdout
    entries = drilled.history(run)
    struck = [entry["point"]["name"] for entry in entries if entry["type"] == "fault"]
    assert struck == ["POST /v1/chat/completions"]
    calls = [entry["id"] for entry in entries if entry["type"] == "call"]
    assert [entry["call"] for entry in entries if entry["type"] == "tool-result"] == calls != []


def test_a_history_that_was_meant_for_another_vendor_is_refused(server):
    base = server.drill(tasks={"ask": {"message": "Hello", "model": [{"say": "Hi."}]}}).base_url
    user = {"role": "user", "content": "Hello"}
    chat = openai.OpenAI(base_url=base, api_key="any").chat.completions
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": {}}}
    for said, place in [
        ({"content": [{"type": "thinking"}]}, "content"),
        ({"tool_calls": [call]}, "arguments"),
    ]:
        with pytest.raises(openai.BadRequestError, match=place):
            chat.create(model="any", messages=[user, {"role": "assistant", **said}, user])
    messages = anthropic.Anthropic(base_url=base.replace("/v1", "/anthropic"), api_key="any").messages
    reasoned = [user, {"role": "assistant", "content": [{"type": "reasoning"}]}, user]
    for wrong in [{"messages": reasoned}, {"messages": [user], "tools": [{"type": "function"}]}]:
        with pytest.raises(anthropic.BadRequestError, match="does not match any of the expected tags"):
            messages.create(model="any", max_tokens=9, **wrong)


@pytest.mark.parametrize(
    ("options", "needs", "dotenv", "vendors", "protocol"),
    [
        ([], [], "", None, "Chat Completions"),
        (["--env", "ONLY_ANTHROPIC=1"], [], "", ["anthropic"], "Messages"),
        ([], ["GEMINI_API_KEY"], "", ["gemini"], "Chat Completions"),
        ([], [], "GEMINI_API_KEY=a-real-key\n", ["gemini"], "Chat Completions"),
    ],
    ids=["prefers-openai", "has-no-other", "needs-a-key", "key-in-dotenv"],
)
def test_init_names_only_the_vendors_that_are_needed(tmp_path, options, needs, dotenv, vendors, protocol):
    (tmp_path / "app.py").write_text(CHOOSER)
    (tmp_path / ".env").write_text(dotenv)
    output, config = init(tmp_path, *options, "--", "python", "app.py", "{message}", *needs)
    assert config.get("provider", {}).get("vendors") == vendors
    assert protocol in output


@pytest.mark.parametrize("has_key", [False, True])
def test_init_follows_the_users_own_keys_where_an_application_prefers_another_vendor(tmp_path, has_key):
    (tmp_path / "app.py").write_text(CHOOSER)
    env = {"ANTHROPIC_API_KEY": "the-users-own"} if has_key else {}
    done = faultdrill("init", "--", "python", "app.py", "{message}", cwd=tmp_path, env=env)
    assert ('vendors = ["anthropic"]' in (tmp_path / "faultdrill.toml").read_text()) == has_key
    assert ("Given a key for anthropic, the application asks that vendor" in done.stdout) != has_key


def test_init_points_the_applications_own_variable_at_its_vendor(tmp_path):
    (tmp_path / "app.py").write_text(CHOOSER.replace("ANTHROPIC_BASE_URL", "LLM_URL"))
    (tmp_path / ".env").write_text("LLM_URL=https://api.anthropic.com\n")
    _, config = init(tmp_path, "--env", "ONLY_ANTHROPIC=1", "--", "python", "app.py", "{message}")
    assert config["app"]["env"]["LLM_URL"] == "{provider.anthropic}"


@pytest.mark.slow
def test_init_lets_the_model_call_a_tool_of_an_agent_that_was_saved_before(tmp_path):
    call = ["--call", 'refund_order={"order_id": "A-1"}', "--env", "PAYMENTS_URL={services.payments}"]
    _, config = init(tmp_path, *call, "--", "python", APPS / "styles.py", "saved_ahead", "{message}")
    assert config["provider"]["vendors"] == ["anthropic"]
    assert [effect["tool"] for task in config["tasks"].values() for effect in task["effects"].values()] == [
        "refund_order"
    ]


def test_a_vendor_that_the_config_does_not_name_is_suggested(tmp_path):
    (tmp_path / "app.py").write_text(CHOOSER)
    config = CONFIG + '[app]\nrun = ["python", "app.py", "{message}", "ANTHROPIC_API_KEY"]\n'
    drilled = drill_text(config, tmp_path, "baseline")
    assert drilled.verdicts() == {"inconclusive"}
    assert 'add "anthropic" to [provider] `vendors`' in drilled.stdout


def test_a_request_that_the_proxy_takes_for_a_vendors_host_reaches_that_vendor(tmp_path):
    (tmp_path / "app.py").write_text(
        CHOOSER.replace('os.environ["ANTHROPIC_BASE_URL"]', '"https://api.anthropic.com"')
    )
    config = CONFIG + '[app]\nrun = ["python", "app.py", "{message}"]\n'
    drilled = drill_text(
        config + '[provider]\nvendors = ["anthropic"]\nintercept = ["api.anthropic.com"]\n',
        tmp_path,
        "baseline",
    )
    assert drilled.verdicts() == {"recovered"}, drilled.stdout


def test_serve_and_its_drills_give_the_variables_of_the_named_vendors(tmp_path, monkeypatch):
    with serving(tmp_path, config=CONFIG + '[provider]\nvendors = ["gemini"]\n') as (process, url):
        assert process.stdout.readline() == f"GOOGLE_GEMINI_BASE_URL={url.removesuffix('/v1')}/gemini\n"
    monkeypatch.setenv("FAULTDRILL", str(BINARY))
    monkeypatch.chdir(tmp_path)
    with Server() as server:
        drill = server.drill()
        assert drill.env["GOOGLE_GEMINI_BASE_URL"] == drill.base_url.removesuffix("/v1") + "/gemini"
        assert "ANTHROPIC_API_KEY" not in drill.env
