"""`faultdrill replay`: the timeline, the comparison with the saved run, and `--pause`."""

import json
import os
import re
import signal
import subprocess

import pytest
from binary import BINARY, Drill, drill_text, environment, faultdrill
from desk_configs import desk_config

RUN = "out/runs/refund/effect-ack-lost"


def replay(folder, *arguments, run=RUN):
    done = faultdrill("replay", run, *arguments, cwd=folder)
    return Drill(done.returncode, done.stdout, done.stderr, folder / "faultdrill-out/replay")


def chatty(*without):
    return desk_config(*without).replace('"faultdrill",', '"sh", "app.sh",')


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "app.sh").write_text('echo "starting $$" >&2\nexec faultdrill "$@"\n')
    assert drill_text(chatty("refund-key"), tmp_path, "effect-ack-lost").code == 1
    return tmp_path


def test_a_violation_replays_with_its_timeline_and_the_applications_output(folder):
    done = replay(folder)

    assert done.code == 1
    assert len(done.runs()) == 1 and "duplicate-effect" in done.checks("effect-ack-lost")
    moments = ["stderr │ starting", "POST /v1/agents/sessions", "`lose-ack` strikes", "stdout │ Refunded"]
    places = [done.stdout.index(moment) for moment in moments]
    assert places == sorted(places)
    assert "took the same path.\nAs in the saved run: violated (duplicate-effect)" in done.stdout

    ids = lambda out: re.findall(r"sess_\w+", (out / "runs/refund/effect-ack-lost/history.jsonl").read_text())  # noqa: E731
    assert ids(done.out)[0] == ids(folder / "out")[0]


def test_replay_runs_the_current_application(folder):
    (folder / "faultdrill.toml").write_text(chatty())
    done = replay(folder)

    assert done.code == 0
    assert "The saved run was violated (duplicate-effect); this one is recovered." in done.stdout


def test_a_replay_that_diverges_shows_where(folder):
    (folder / "faultdrill.toml").write_text(chatty("refund-key", "catch-up"))
    done = replay(folder)

    assert re.search(
        r"took another path.\n  then: #\d+ .* GET /v1/agents/sessions/.*\n  now: .* POST ", done.stdout
    )


def test_the_config_is_found_from_anywhere_and_after_the_folder_has_moved(folder, tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    assert replay(elsewhere, run=folder / RUN).code == 1

    assert replay(folder.rename(elsewhere / "moved")).code == 1


def test_replaying_into_the_same_folder_loses_nothing(folder):
    before = {file: file.read_bytes() for file in (folder / "out").rglob("*") if file.is_file()}
    assert replay(folder, "--out", "out").code == 1

    assert all(file.read_bytes() == content for file, content in before.items())
    assert json.loads((folder / "out/replay/report.json").read_text())["command"] == "replay"


def paused(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen([BINARY, "replay", RUN, "--pause"], cwd=folder, env=environment(), **pipes)
    shown = ""
    while "Paused" not in shown:
        shown += (line := process.stdout.readline())
        assert line, shown
    return process, shown


def test_pause_holds_at_the_fault_with_no_deadline_and_names_the_process(folder):
    (folder / "faultdrill.toml").write_text(chatty("refund-key").replace('"3s"', '"1ms"'))
    process, shown = paused(folder)

    pid = re.search(r"starting (\d+)", shown)[1]
    assert f"The application is process {pid}." in shown and "payments saves" not in shown
    os.kill(int(pid), 0)
    rest = process.communicate("\n")[0]
    assert process.returncode == 1 and "happened twice" in rest


def test_ctrl_c_ends_a_pause(folder):
    process, _ = paused(folder)
    process.send_signal(signal.SIGINT)

    assert process.wait(60) in (1, 3)
    process.communicate()


def test_a_path_that_is_not_a_saved_run_is_refused(folder):
    assert drill_text(chatty().replace('deadline = "3s"', ""), folder, "stream-stalls").code == 3
    for run, complaint in [
        ("nowhere", "cannot find"),
        ("out", "name one run's folder"),
        ("out/runs/refund/stream-stalls", "was skipped"),
    ]:
        done = replay(folder, run=run)
        assert (done.code, complaint in done.stderr) == (2, True), done.stderr


def test_the_demos_violations_replay_with_no_config(tmp_path):
    faultdrill("demo", "--task", "naive", "--shard", "1/4", "--out", "out", cwd=tmp_path)
    runs = json.loads((tmp_path / "out/report.json").read_text())["runs"]
    saved = min((run for run in runs if run["verdict"] == "violated"), key=lambda run: run["millis"])

    assert replay(tmp_path, run=f"out/{saved['dir']}").checks() == {
        each["check"] for each in saved["findings"]
    }
