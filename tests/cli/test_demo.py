"""`faultdrill demo`."""

from xml.etree import ElementTree

from binary import ROOT, Drill, faultdrill

# The desk has no point for these. It must be judged in every other scenario.
SKIPPED = {
    "approval-after-restart",
    "approval-declined",
    "approval-sent-twice",
    "approval-then-outage",
    "arguments-cut-off",
    "arguments-malformed",
    "cancel-after-call",
    "cancel-during-tool",
    "cancel-mid-turn",
    "commit-ack-lost",
    "container-expired",
    "crash-at-commit",
    "database-down",
    "delete-refused",
    "executor-dies",
    "fact-changes",
    "hosted-compute-recycled",
    "hosted-session-expired",
    "invocation-ack-lost",
    "late-start-after-delete",
    "lookup-fails",
    "mcp-ack-lost",
    "mcp-server-down",
    "message-during-approval",
    "other-users-approval",
    "other-users-conversation",
    "other-users-session",
    "second-user",
    "side-request-fails",
    "sideband-replays",
    "socket-expires",
    "socket-refused",
    "state-forgotten",
    "store-down",
    "subagent-fails",
    "subagent-finishes-first",
    "task-revised",
    "tool-server-dies",
    "two-tabs",
    "upload-ack-lost",
    "voice-drops-during-work",
    "voice-expires",
    "voice-interrupted",
    "voice-restore-refused",
    "voice-result-unspoken",
    "turn-retried",
    "webhook-lost",
    "webhook-out-of-order",
    "webhook-repeated",
}


def test_the_demo_passes_the_careful_desk_and_catches_the_naive_one(tmp_path):
    done = faultdrill("demo", "--out", tmp_path)
    demo = Drill(done.returncode, done.stdout, done.stderr, tmp_path)

    assert demo.code == 0, demo.stdout
    assert demo.verdicts(task="careful") <= {"recovered", "failed-safely", "skipped"}
    assert demo.scenarios("skipped", task="careful") == SKIPPED
    catalogue = {file.stem for file in (ROOT / "scenarios/catalogue").glob("*.toml")}
    assert {run["scenario"] for run in demo.runs(task="careful")} == {"baseline", *catalogue}
    assert "duplicate-effect" in demo.checks("effect-ack-lost", task="naive")
    assert "effect `refund` happened twice" in demo.stdout

    cases = ElementTree.parse(tmp_path / "junit.xml").findall(".//testcase")
    assert len(cases) == len(demo.runs())
    violated = [run for run in demo.runs() if run["verdict"] == "violated"]
    assert sum(case.find("failure") is not None for case in cases) == len(violated)
    for run in demo.runs():
        assert {"history.jsonl", "scenario.toml", "output.txt"} <= {
            file.name for file in (tmp_path / run["dir"]).iterdir()
        }
