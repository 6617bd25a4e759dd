"""When faultdrill is stopped or the machine runs out of something, it says so and leaves no pass."""

import json
import os
import select
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

import pytest
from binary import BINARY, Drill, drill_text, environment, faultdrill
from desk_configs import desk_config

REPORTS = ["report.json", "junit.xml", "report.md", "report.html", "worksheet.csv"]
QUICK = ["run", "effect-ack-lost", "--out", "out"]
# From the third run on it leaves a daemon with no environment, whose connection closes when it dies.
STICKS = """
import os, socket, sys
open("runs", "a").write("x")
if os.path.getsize("runs") < 3:
    os.execvp("faultdrill", ["faultdrill", *sys.argv[2:]])
if os.fork() == 0:
    os.setsid()
    os.dup2(socket.create_connection(("127.0.0.1", int(sys.argv[1]))).detach(), 0)
    os.execve("/bin/sh", ["sh", "-c", "echo up >&0; read line"], {})
os.wait()
"""


def reports_in(folder):
    return [name for name in REPORTS if (folder / name).exists()]


def shell(script, folder, *arguments, through=(), config=None, **streams):
    """Runs `script`, in which "$@" is faultdrill with `arguments`."""
    (folder / "faultdrill.toml").write_text(config or desk_config())
    command = [*through, "sh", "-c", script, "sh", BINARY, *(arguments or QUICK)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    done = subprocess.run(command, cwd=folder, env=environment(), text=True, timeout=300, **streams)
    return Drill(done.returncode, done.stdout, done.stderr, folder / "out")


@contextmanager
def stuck(folder, command="run"):
    """A command in its third run, after one that passed. Afterwards its daemon must be dead."""
    assert drill_text(desk_config(), folder, "effect-ack-lost").code == 0
    (folder / "tmp").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(120)
        program = json.dumps(["python", "-c", STICKS, str(listener.getsockname()[1])])[1:-1]
        config = desk_config().replace('"faultdrill"', program).replace("deadline = ", 'deadline = "600s" #')
        (folder / "faultdrill.toml").write_text(config)
        with subprocess.Popen(
            [BINARY, command, "--out", "out", "--jobs", "1"],
            cwd=folder,
            env=environment(TMPDIR=str(folder / "tmp")),
            stdout=subprocess.DEVNULL,
        ) as running:
            try:
                with listener.accept()[0] as daemon:
                    daemon.settimeout(120)
                    assert daemon.recv(3) == b"up\n"
                    yield running
                    running.wait(120)
                    assert daemon.recv(1) == b""
            finally:
                running.kill()


@pytest.mark.parametrize(
    ("command", "ending"),
    [("run", signal.SIGINT), ("run", signal.SIGTERM), ("sweep", signal.SIGHUP), ("explore", signal.SIGTERM)],
)
def test_a_signal_leaves_a_valid_partial_report_that_is_no_pass(tmp_path, command, ending):
    with stuck(tmp_path, command) as running:
        running.send_signal(ending)
    result = Drill(running.returncode, "", "", tmp_path / "out")

    assert (result.code, result.report["gate"]["outcome"]) == (3, "unproven")
    assert result.report["unfinished"] > 0 and "recovered" in result.verdicts("baseline")
    assert ElementTree.parse(result.out / "junit.xml").find(".//error") is not None
    for name in ["report.md", "report.html"]:
        assert "interrupted" in (result.out / name).read_text()
    assert faultdrill("report", "out", "--out", "again", cwd=tmp_path).returncode == 3
    assert list((tmp_path / "tmp").iterdir()) == []


def test_sigkill_leaves_no_child_no_temporary_file_and_no_report(tmp_path):
    with stuck(tmp_path) as running:
        listed = subprocess.check_output(["ps", "-o", "pid=,args=", "--ppid", str(running.pid)], text=True)
        (guardian,) = [int(line.split()[0]) for line in listed.splitlines() if "__guardian" in line]
        guardian_ends = os.pidfd_open(guardian)
        # As when a CI job is cancelled.
        signal.pidfd_send_signal(guardian_ends, signal.SIGTERM)
        running.kill()
    assert select.select([guardian_ends], [], [], 120)[0]
    os.close(guardian_ends)

    assert list((tmp_path / "tmp").iterdir()) == []
    assert reports_in(tmp_path / "out") == []
    assert faultdrill("report", "out", "--out", "again", cwd=tmp_path).returncode == 3


@pytest.mark.parametrize("second", [["run"], ["demo"], ["report", "out"]])
def test_a_second_command_on_the_folder_is_refused_and_removes_nothing(tmp_path, second):
    with stuck(tmp_path) as running:
        refused = faultdrill(*second, "--out", "out", cwd=tmp_path)
        running.terminate()
    assert refused.returncode == 2 and "another faultdrill is writing to out" in refused.stderr
    result = Drill(running.returncode, "", "", tmp_path / "out")
    assert result.history(result.runs("baseline")[0]) and reports_in(result.out) == REPORTS


@pytest.mark.parametrize(
    "failing",
    [["run", "no-such-scenario"], ["sweep", "--config", "nowhere"], ["report", "nowhere"]],
)
def test_a_command_that_cannot_begin_leaves_no_earlier_report_and_loses_no_run(tmp_path, failing):
    earlier = drill_text(desk_config(), tmp_path, "effect-ack-lost")
    runs = earlier.runs()
    assert faultdrill(*failing, "--out", "out", cwd=tmp_path).returncode == 2
    assert reports_in(earlier.out) == []
    assert faultdrill("report", "out", "--out", "out", cwd=tmp_path).returncode == 0
    assert earlier.runs() == runs


@pytest.mark.parametrize(("blocks", "file"), [(4, "runs/refund/baseline"), (0, "temporary folder")])
def test_a_file_that_cannot_grow_is_named_and_the_next_command_works(tmp_path, blocks, file):
    result = shell(f'ulimit -f {blocks}; exec "$@"', tmp_path)
    assert result.code == 2 and file in result.stderr and "ulimit -f" in result.stderr
    assert reports_in(result.out) == []
    assert shell('"$@"', tmp_path).code == 0


def test_no_report_appears_unless_all_can_be_written(tmp_path):
    out = drill_text(desk_config(), tmp_path, "baseline").out
    # The page is the largest, and others are written before it.
    blocks = (out / "report.html").stat().st_size // 512 - 1
    result = shell(f'ulimit -f {blocks}; exec "$@"', tmp_path, "report", "out", "--out", "out")
    assert result.code == 2 and "cannot write out/report.html" in result.stderr
    assert sorted(path.name for path in out.iterdir()) == [".faultdrill.lock", "runs"]


OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
small_disks = pytest.mark.skipif(
    not shutil.which("unshare")
    or subprocess.run([*OWN_MOUNTS, "mount", "-t", "tmpfs", "-", "/tmp"]).returncode,
    reason="cannot mount a small disk",
)


@small_disks
def test_a_full_disk_is_named(tmp_path):
    script = 'mkdir out && mount -t tmpfs -o size=64k small out && "$@"; code=$?; ls -A out; exit $code'
    result = shell(script, tmp_path, through=OWN_MOUNTS)
    assert result.code == 2 and "No space left on device" in result.stderr and "make room" in result.stderr
    assert result.stdout.split() == [".faultdrill.lock", "runs"]


@small_disks
def test_an_application_is_not_blamed_when_its_state_has_no_room(tmp_path):
    fills = '[app]\nsetup = ["sh", "-c", "test -e once && cat /dev/zero > small/filler; touch once"]'
    script = 'mkdir small && mount -t tmpfs -o size=256k small small && TMPDIR=small "$@"'
    result = shell(script, tmp_path, through=OWN_MOUNTS, config=desk_config().replace("[app]", fills))
    assert (result.code, result.verdicts("effect-ack-lost")) == (3, {"inconclusive"}), result.stdout
    assert "cannot write to the temporary folder" in result.stdout


def test_a_full_standard_output_is_an_error_and_the_reports_stay(tmp_path):
    result = shell('"$@" > /dev/full', tmp_path)
    assert result.code == 2 and "cannot write to standard output" in result.stderr
    assert reports_in(result.out) == REPORTS


@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
def test_a_closed_pipe_changes_no_exit_code(tmp_path, streams):
    reader, writer = os.pipe()
    os.close(reader)
    closed = dict.fromkeys(streams, writer)
    result = shell('"$@" -vv', tmp_path, config=desk_config("refund-key"), **closed)
    assert (result.code, reports_in(result.out)) == (1, REPORTS)
    assert "stderr" in streams or "standard output is closed" in result.stderr
    assert shell('"$@" --task nothing', tmp_path, **closed).code == 2
    os.close(writer)


def test_with_no_standard_streams_at_all_the_reports_are_whole(tmp_path):
    result = shell('"$@" <&- >&- 2>&-', tmp_path)
    assert (result.code, result.verdicts()) == (0, {"recovered"})


def test_too_few_descriptors_are_refused_and_a_few_are_enough(tmp_path):
    refused = shell('ulimit -n 20; "$@"', tmp_path)
    assert refused.code == 2 and "needs 64 file descriptors" in refused.stderr
    result = shell('ulimit -n 64; "$@" --repeat 8 --jobs 16', tmp_path)
    assert (result.code, result.verdicts()) == (0, {"recovered"}), result.stdout


def test_a_run_in_which_descriptors_ran_out_is_inconclusive(tmp_path):
    hoard = """
import os, socket, time, urllib.parse
port = urllib.parse.urlparse(os.environ["OPENAI_BASE_URL"]).port
held = [socket.create_connection(("127.0.0.1", port)) for _ in range(58)]
time.sleep(1)
"""
    config = desk_config().replace("[app]", f"[app]\nsetup = {json.dumps(['python', '-c', hoard])}")
    result = shell('ulimit -n 64; "$@"', tmp_path, config=config)
    assert (result.code, result.verdicts()) == (3, {"inconclusive"}), result.stderr
    assert "ulimit -n" in result.stdout


def test_a_history_that_is_cut_off_anywhere_opens_and_says_so(tmp_path):
    made = drill_text(desk_config().replace("is ready", "is prêt"), tmp_path, "effect-ack-lost")
    folder = made.out / "runs/refund/effect-ack-lost"
    whole = (folder / "history.jsonl").read_bytes()
    ends = [index for index, byte in enumerate(whole) if byte == ord("\n")][1:]
    cuts = [end - 5 for end in ends] + [whole.rindex("ê".encode()) + 1]
    for cut in cuts:
        (folder.parent / f"cut-{cut}").mkdir()
        (folder.parent / f"cut-{cut}/history.jsonl").write_bytes(whole[:cut])
    (folder / "history.jsonl").write_bytes(whole[: cuts[-1]])

    assert faultdrill("report", "out", "--out", "out", cwd=tmp_path).returncode == 3
    runs = made.runs("effect-ack-lost")
    assert len(runs) == len(cuts) + 1
    assert [run for run in runs if run["verdict"] != "inconclusive" or "cut off" not in run["reason"]] == []
    assert faultdrill("replay", folder, cwd=tmp_path).returncode == 0
