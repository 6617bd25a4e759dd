"""Long tasks, rules for concurrent requests, and the user's faults in scenarios of one's own."""

import json

from binary import drill, drill_text
from flaws.servers import SUPPORT_EDITS
from server_configs import example_without, steering_config
from styled_configs import scenario

EDITS = SUPPORT_EDITS | {
    "wait": [
        ("server.py", "lock.acquire(blocking=False)", "lock.acquire()"),
        ("faultdrill.toml", '"reject"', '"serialize"'),
    ]
}


def support(folder, *changes):
    return example_without("support-server", EDITS)(folder, changes)


def test_a_server_that_makes_the_second_message_wait_is_not_blamed_when_the_hold_runs_out(tmp_path):
    config = support(tmp_path, "wait")
    scenario(config.parent, "impatient", 'do = "send"\nat.role = "call"\nrevises = true\nhold = "100ms"')
    drilled = drill(config, tmp_path / "out", "--task", "refund", "two-tabs", "impatient")

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    calls = [entry for entry in drilled.history(drilled.runs("impatient")[0]) if entry["type"] == "call"]
    assert [call["task"] for call in calls] == ["lookup", "refund", "refund-half"]


def test_a_named_user_sends_another_task_while_the_first_runs(tmp_path):
    config = support(tmp_path)
    fault = 'do = "send"\nat.role = "call"\nuser = "second"\ntask = "unapproved"\nnew_case = true'
    scenario(config.parent, "neighbour", fault)
    drilled = drill(config, tmp_path / "out", "--task", "lookup", "neighbour")

    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    history = drilled.history(drilled.runs("neighbour")[0])
    assert [entry["user"] for entry in history if entry["type"] == "ask"] == ["first", "second"]
    assert any("another customer" in entry["output"] for entry in history if entry["type"] == "tool-result")


def test_compaction_between_two_messages_on_one_session_changes_an_amount_and_no_item(tmp_path):
    scenario(tmp_path, "forgets", 'do = "compact"\nat.role = "start"\nkey = "cents"')
    earlier = """after = "tell"
message = "Refund what I said"
[tasks.tell]
message = "I paid 4200 cents"
model = [{ say = "Noted." }]
"""
    verdicts = {}
    for without in [(), ("revision",)]:
        config = steering_config(*without).replace('message = "Refund 4200 cents"\n', "")
        config = config.replace("[tasks.half]", earlier + "[tasks.half]")
        drilled = drill_text(config, tmp_path, "--task", "refund", "forgets")
        verdicts[without] = (drilled.verdicts("forgets"), drilled.checks("forgets"))

        history = drilled.history(drilled.runs("forgets")[0])
        saved = [(entry["conversation"], entry["task"]) for entry in history if entry["type"] == "message"]
        assert saved == [(saved[0][0], "tell"), (saved[0][0], "refund")]
    assert verdicts[()] == ({"recovered"}, set())
    assert "stray-effect" in verdicts[("revision",)][1]


def test_a_revision_is_not_drilled_by_itself(tmp_path):
    drilled = drill_text(steering_config(), tmp_path, "--task", "half")

    assert drilled.code == 2
    assert "only sent while `refund` runs" in drilled.stderr


PREPARES_SLOWLY = """
import json, os, sys, time, urllib.request
def post(path, **body):
    headers = {"Authorization": "Bearer key", "Content-Type": "application/json"}
    request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + path, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))
conversation = post("/conversations")["id"]
time.sleep(0.5)
print(post("/responses", model="m", conversation=conversation, input=sys.argv[1])["output"])
"""


def test_creating_a_conversation_does_not_end_the_hold(tmp_path):
    scenario(tmp_path, "twice", 'do = "send"\nat.role = "message"\nhold = "60s"')
    config = f"""
version = 1
app.run = {json.dumps(["python", "-c", PREPARES_SLOWLY, "{message}", "{request}"])}
tasks.greet = {{ message = "Hello there", model = [{{ say = "Hi" }}] }}
"""
    drilled = drill_text(config, tmp_path, "twice")
    history = drilled.history(drilled.runs("twice")[0])
    held, second = [entry["seq"] for entry in history if entry.get("target") == "/v1/responses"]
    (reply,) = [entry["seq"] for entry in history if entry["type"] == "reply" and entry["request"] == held]
    assert second < reply


SECOND_TAB_HANGS = """
import json, os, signal, sys, urllib.request
if os.path.exists(sys.argv[2] + "/first"):
    signal.pause()
open(sys.argv[2] + "/first", "x")
headers = {"Authorization": "Bearer key", "Content-Type": "application/json"}
body = json.dumps({"model": "m", "input": sys.argv[1]}).encode()
request = urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/responses", body, headers)
print(json.load(urllib.request.urlopen(request))["output"])
"""


def test_a_hold_that_is_longer_than_the_deadline_times_out_only_the_request_that_hangs(tmp_path):
    scenario(tmp_path, "twice", 'do = "send"\nat.role = "message"\nhold = "4s"')
    config = f"""
version = 1
app.run = {json.dumps(["python", "-c", SECOND_TAB_HANGS, "{message}", "{state}", "{request}"])}
app.deadline = "3s"
tasks.greet = {{ message = "Hello there", model = [{{ say = "Hi" }}] }}
"""
    drilled = drill_text(config, tmp_path, "twice")
    history = drilled.history(drilled.runs("twice")[0])
    outcomes = {entry["attempt"]: entry["evidence"] for entry in history if entry["type"] == "outcome"}
    held, second = [outcomes[attempt] for attempt in sorted(outcomes)]
    assert (held.get("exit"), second.get("interrupted")) == (0, "timed-out")
    assert "hang" in drilled.checks("twice")
