"""What happens while an application or its executor is idle."""

import pytest
from agents_configs import command
from binary import drill_text


def baseline(style, folder):
    config = f"""
version = 1
app = {{ run = {command("self_hosted.py", style, "{state}/workspace", "{message}")}, deadline = "120s" }}
[tasks.report]
message = "Write the report"
model = [{{ write = "/workspace/outputs/report.md", text = "All is well." }}, {{ say = "It is ready." }}]
artifacts.report = {{ from = "/workspace/outputs/report.md", to = "{{state}}/workspace/outputs/report.md" }}
"""
    result = drill_text(config, folder, "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout
    return result.history(result.runs()[0])


def of_type(entries, kind):
    return [entry for entry in entries if entry["type"] == kind]


def watcher_timeouts(entries):
    return [entry for entry in of_type(entries, "gave-up") if entry["waiting_for"] == "watcher"]


@pytest.mark.long
def test_an_idle_executor_outlives_the_heartbeat_interval(tmp_path):
    entries = baseline("idles", tmp_path)

    connected, stopped = of_type(entries, "executor")
    (message,) = of_type(entries, "message")
    assert (connected["running"], stopped["running"]) == (True, False)
    assert message["ms"] - connected["ms"] >= 15_000 and stopped["seq"] > message["seq"]
    assert watcher_timeouts(entries) == []


def test_giving_up_on_a_watcher_is_recorded(tmp_path):
    entries = baseline("looks-away", tmp_path)

    (message,) = of_type(entries, "message")
    (file,) = of_type(entries, "file")
    assert file["ms"] - message["ms"] >= 2_000
    (gave_up,) = watcher_timeouts(entries)
    assert message["seq"] < gave_up["seq"] < file["seq"]
