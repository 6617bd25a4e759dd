"""`clock = "skip"`: waits take no time, and nothing that is real is jumped over."""

import json
import re
import socket
import socketserver
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest
from binary import Drill, drill_text, faultdrill
from clock_configs import late_job, retry_job, skipping, waits, with_no_deadline
from frameworks import CLIENTS
from styled_configs import QUESTION, findings, finds, scenario

FAILS_ONCE = 'do = "error"\nstatus = 503\nat.role = "message"'
# How long the slow peers take in real time: until after the clock has said why it stands still.
SLOW = 2.5


def after_a_failure(config, folder):
    drilled = drill_text(config, folder, scenario(folder, "fails", FAILS_ONCE))
    (run,) = drilled.runs("fails")
    return drilled, run


def waited(drilled, run):
    """By the application's monotonic clock and by its wall clock."""
    (outcome,) = [entry for entry in drilled.history(run) if entry["type"] == "outcome"]
    return [int(each) for each in re.findall(r"waited (\d+) and (\d+)", outcome["evidence"]["stderr"])[0]]


def header(drilled, run):
    return json.loads((drilled.out / run["dir"] / "history.jsonl").read_text().partition("\n")[0])


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    "style",
    [
        *["sleep", "event", "timer", "queue", "asyncio", "select", "ticks", "fork", "child"],
        pytest.param("node", marks=pytest.mark.node),
    ],
)
def test_a_back_off_of_ten_minutes_is_skipped(style, tmp_path):
    drilled, run = after_a_failure(waits(style, 'deadline = "15m"'), tmp_path)
    assert (run["verdict"], run["findings"]) == ("recovered", []), drilled.stdout
    assert all(600 <= seconds < 660 for seconds in waited(drilled, run))
    assert header(drilled, run)["skipped_ms"] > 500_000 > run["millis"]


def test_a_warm_fork_is_on_the_clock_of_its_own_run(tmp_path):
    config = waits("asyncio", 'warm = ["asyncio"]').replace('"-S", "-B", ', "")
    drilled = drill_text(config, tmp_path, scenario(tmp_path, "fails", FAILS_ONCE), "--repeat", "3")
    assert "Running cold" not in drilled.stderr and drilled.verdicts() == {"recovered"}, drilled.stdout
    assert all(600 <= waited(drilled, run)[0] < 660 for run in drilled.runs("fails"))


def test_a_declared_deadline_is_in_the_applications_time(tmp_path):
    fails = scenario(tmp_path, "fails", FAILS_ONCE)
    assert "deadline of 540s" in finds("hang", waits("sleep", 'deadline = "9m"'), tmp_path, fails)["message"]


@pytest.mark.parametrize("style", ["for-ever", "ticks-for-ever"])
def test_with_no_deadline_an_application_hangs_after_a_day(style, tmp_path):
    finding = finds("hang", waits(style), tmp_path, scenario(tmp_path, "fails", FAILS_ONCE))
    assert "after 24 h of its time" in finding["message"] and "two minutes" not in finding["fix"]


def test_stalls_run_with_no_deadline_and_the_report_says_how_long_they_took(tmp_path):
    for seconds, words, checks in [(20, "after 20 s", set()), (600, "after 10 min", {"long-wait"})]:
        drilled = drill_text(waits(f"timeout-{seconds}"), tmp_path, "request-stalls")
        (run,) = drilled.runs("request-stalls")
        assert (drilled.code, run["verdict"], drilled.checks()) == (0, "failed-safely", checks)
        assert run["reason"].endswith(words)
    assert "the user waited 10 min" in drilled.stdout


@pytest.mark.long
@pytest.mark.parametrize(
    ("client", "minutes"), [("openai-py", 30), pytest.param("openai-js", 15, marks=pytest.mark.node)]
)
def test_the_sdks_default_timeouts_are_waited_out(client, minutes, tmp_path):
    stall = scenario(tmp_path, "silent", 'do = "stall"\ntimes = "always"\nat.role = "message"')
    drilled = drill_text(with_no_deadline(CLIENTS[client]), tmp_path, stall, "stream-stalls-with-pings")
    (run,) = drilled.runs(stall)
    assert run["verdict"] == "failed-safely" and run["reason"].endswith(f"after {minutes} min"), run
    # Keep-alives reset a timeout on bytes, however far the clock jumps.
    assert drilled.verdicts("stream-stalls-with-pings") == {"violated"}, drilled.stdout
    assert "after 1 h of its time" in findings(drilled, "hang")[0]["message"]


@pytest.mark.long
def test_a_retry_job_half_an_hour_later_is_seen_and_replayed(tmp_path):
    keyed = drill_text(retry_job(keyed=True), tmp_path, "effect-ack-lost")
    assert (keyed.code, keyed.checks()) == (0, set()), keyed.stdout
    finds("duplicate-effect", retry_job(keyed=False), tmp_path, "effect-ack-lost")

    done = faultdrill("replay", "out/runs/refund/effect-ack-lost", "--out", "again", cwd=tmp_path)
    assert "As in the saved run: violated (duplicate-effect)" in done.stdout
    assert re.search(r"(?m)^18\d\d\.\d+s .* payments saves", done.stdout), done.stdout
    assert Drill(1, "", "", tmp_path / "again").runs()[0]["millis"] < 1_000_000


@pytest.mark.parametrize("style", ["among-ticks", "heartbeat"])
def test_a_timer_is_not_late_and_a_touched_file_is_new(style, tmp_path):
    drilled, run = after_a_failure(waits(style), tmp_path)
    assert run["verdict"] == "recovered" and waited(drilled, run)[0] < 605, drilled.stdout


@pytest.mark.parametrize(("seconds", "kept"), [(85, 2), (590, 600)])
def test_a_poll_follows_the_jobs_request_and_comes_just_before_the_deadline(seconds, kept, tmp_path):
    drilled, run = after_a_failure(late_job(seconds, kept), tmp_path)
    assert run["verdict"] == ("recovered" if kept == 2 else "failed-safely"), drilled.stdout


def test_no_timeout_fires_while_the_application_computes(tmp_path):
    drilled, run = after_a_failure(waits("work"), tmp_path)
    assert run["verdict"] == "recovered", drilled.stdout


def test_a_peer_that_we_do_not_see_is_waited_for_in_real_time(tmp_path):
    class Slow(socketserver.BaseRequestHandler):
        def handle(self):
            time.sleep(SLOW)
            self.request.sendall(b"!")

    with serving(Slow) as port:
        drilled, run = after_a_failure(waits("peer", f'env.PEER = "{port}"'), tmp_path)
    assert run["verdict"] == "recovered", drilled.stdout
    assert f"connected to port {port}, which faultdrill does not see" in drilled.stdout


def test_a_service_that_is_polled_keeps_real_time(tmp_path):
    asked = []

    class Job(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(time.monotonic())
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"done": asked[-1] - asked[0] > 2 * SLOW}).encode())

    with serving(Job) as port:
        service = f'[services.jobs]\nupstream = "http://127.0.0.1:{port}"'
        drilled, run = after_a_failure(waits("service", 'env.JOBS = "{services.jobs}"', service), tmp_path)
    assert run["verdict"] == "recovered", drilled.stdout
    assert header(drilled, run).get("skipped_ms", 0) < 3000


@pytest.mark.parametrize(
    ("style", "reason"),
    [
        ("alarm", "has set a timer in the kernel"),
        ("ctime-heartbeat", "a heartbeat in a file's ctime"),
        ("other-program", "`sleep` did not load"),
    ],
)
def test_a_wait_that_cannot_be_shortened_runs_in_real_time_and_says_why(style, reason, tmp_path):
    drilled, run = after_a_failure(waits(style), tmp_path)
    assert run["verdict"] == "recovered" and waited(drilled, run)[0] < 30, drilled.stdout
    assert reason in drilled.stdout


def test_a_stall_that_cannot_be_skipped_is_no_hang(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as store:
        config = waits("unseen-store", f'env.PEER = "{store.getsockname()[1]}"')
        drilled = drill_text(config, tmp_path, "request-stalls")
    (run,) = drilled.runs("request-stalls")
    assert (run["verdict"], run["findings"]) == ("skipped", []) and "add `deadline`" in run["reason"]


def test_a_stall_is_given_up_when_only_its_own_run_cannot_skip(tmp_path):
    run = json.dumps(["sh", "-c", 'exec env -u LD_PRELOAD "$@"', "sh", "python"])
    drilled = drill_text(waits("plain").replace('["python"', run[:-1]), tmp_path, "request-stalls")
    (run,) = drilled.runs("request-stalls")
    assert (run["verdict"], run["findings"]) == ("skipped", []), drilled.stdout
    assert "did not load faultdrill's library" in drilled.stdout


def test_the_applications_own_preloaded_libraries_are_kept(tmp_path):
    run = json.dumps(["sh", "-c", "echo $LD_PRELOAD"])
    config = skipping(f'version = 1\n[app]\nrun = {run}\nenv.LD_PRELOAD = "libm.so.6"\n{QUESTION}')
    assert re.search(r"/fd/\d+:libm.so.6", drill_text(config, tmp_path, "baseline").stdout)
