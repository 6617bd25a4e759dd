"""`tcp://` services, whose bytes are passed on and never decoded."""

import os
import shutil
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from binary import drill_text, faultdrill
from flaws.services import enqueuer_config
from serving import CONFIG, serving
from stores import serving_tcp
from styled_configs import blind_spots, finds, scenario

AT_WRITE = 'at = { service = "redis", route = "TCP /%s" }'


@contextmanager
def proxied(handle, folder, fault=None):
    """Yields a function that connects to `handle` through faultdrill."""
    arguments = [scenario(folder, "broken", f'{fault}\nat.service = "store"')] if fault else []
    with serving_tcp(handle) as port:
        config = f'{CONFIG}[services.store]\nupstream = "tcp://127.0.0.1:{port}"\n'
        with serving(folder, *arguments, config=config) as (process, _):
            own = urlsplit(process.stdout.readline().strip().partition("=")[2]).port
            yield lambda: socket.create_connection(("127.0.0.1", own), timeout=30)


def test_bytes_pass_both_ways_at_once_and_after_a_half_close(tmp_path):
    def greet_and_echo(connection):
        connection.sendall(b"hello")
        while chunk := connection.recv(65536):
            connection.sendall(chunk)
        connection.sendall(b"bye")

    def send():
        connection.sendall(sent)
        connection.shutdown(socket.SHUT_WR)

    sent = os.urandom(20 << 20)
    with proxied(greet_and_echo, tmp_path) as connect, connect() as connection:
        assert connection.recv(5) == b"hello"
        threading.Thread(target=send).start()
        assert connection.makefile("rb").read() == sent + b"bye"


@pytest.mark.parametrize(
    ("fault", "applied"),
    [
        ("refuse", [b"get"]),
        ("lose-ack", [b"set", b"get"]),
        ("commit-late", [b"get", b"set"]),
        ("stall", [b"get"]),
    ],
)
def test_a_fault_decides_what_the_server_gets(fault, applied, tmp_path):
    seen, complete = [], threading.Event()

    def note(connection):
        for line in connection.makefile("rb"):
            seen.append(line[:3])
            connection.sendall(b"ok")
            if len(seen) == len(applied):
                complete.set()

    with proxied(note, tmp_path, f'do = "{fault}"') as connect, connect() as first, connect() as second:
        # Only a request that is passed on may be larger than one read.
        first.sendall(b"set " + b"x" * (1 << 20 if fault == "lose-ack" else 1) + b"\n")
        if fault == "stall":
            first.settimeout(0.3)
            with pytest.raises(TimeoutError):
                first.recv(2)
        else:
            assert first.recv(2) == b""
        second.sendall(b"get a\n")
        assert second.recv(2) == b"ok" and complete.wait(30) and seen == applied


def test_the_rest_of_a_redis_pipeline_is_no_point(tmp_path):
    def echo(connection):
        while chunk := connection.recv(100):
            connection.sendall(chunk)

    with proxied(echo, tmp_path, 'do = "refuse"\nat.nth = 2') as connect, connect() as connection:
        for part in [b"*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$8\r\n", b"long key\r\n"]:
            connection.sendall(part)
            assert connection.recv(100) == part
        connection.sendall(b"*1\r\n$4\r\nEXEC\r\n")
        assert connection.recv(100) == b""


def test_an_outage_raises_nothing_that_is_meant_for_http_and_no_bytes_are_kept(tmp_path):
    drilled = drill_text(enqueuer_config(), tmp_path, "store-down")
    assert (drilled.code, drilled.verdicts("store-down"), drilled.checks()) == (0, {"failed-safely"}, set())
    assert blind_spots(drilled) == [("unbroken-effect", "job")]
    sent = [entry for entry in drilled.history(drilled.runs()[0]) if entry.get("method") == "TCP"]
    assert [entry["point"]["name"] for entry in sent] == ["TCP /SCARD", "TCP /PING", "TCP /SADD"]
    assert "A-1042" not in str(sent)


@pytest.mark.long
def test_a_write_that_is_repeated_after_a_lost_reply_is_caught(tmp_path):
    lost = scenario(tmp_path, "lost", f'do = "lose-ack"\n{AT_WRITE % "RPUSH"}')
    finds("duplicate-effect", enqueuer_config("idempotent-write"), tmp_path, lost)
    lost = scenario(tmp_path, "lost", f'do = "lose-ack"\n{AT_WRITE % "SADD"}')
    assert drill_text(enqueuer_config(), tmp_path, lost).verdicts() == {"recovered"}


def test_an_upstream_that_is_down_is_not_the_applications_fault(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        config = enqueuer_config(port=unused.getsockname()[1]).partition("effects.job")[0]
        drilled = drill_text(config, tmp_path, "baseline")
    assert drilled.code == 3 and "service `redis` failed" in drilled.runs()[0]["reason"]


def test_a_run_does_not_settle_while_the_application_waits_for_its_store(tmp_path):
    def slow(connection):
        connection.recv(100)
        time.sleep(0.5)
        connection.sendall(b"ok")

    # The command ends at once, and leaves a worker that writes when the store has answered.
    (tmp_path / "app.py").write_text(
        "import json, os, socket, sys, urllib.request as u\n"
        "body = json.dumps({'model': 'gpt-5', 'input': sys.argv[1]}).encode()\n"
        "headers = {'Authorization': 'Bearer key', 'Content-Type': 'application/json'}\n"
        "u.urlopen(u.Request(os.environ['OPENAI_BASE_URL'] + '/responses', body, headers))\n"
        "store = socket.create_connection(('127.0.0.1', int(sys.argv[2])))\n"
        "store.sendall(b'get a')\n"
        "if not os.fork():\n"
        "    os.close(1), os.close(2), store.recv(2), u.urlopen(sys.argv[3] + '/late', b'{}')\n"
    )
    with serving_tcp(slow) as port:
        run = '["python", "-S", "app.py", "{message}", "{services.store.port}", "{services.log}"]'
        config = f'{CONFIG}[app]\nrun = {run}\n[services.log]\n[services.store]\nupstream = "tcp://127.0.0.1:{port}"'
        drilled = drill_text(config, tmp_path, "baseline")
    order = [entry.get("target", entry["type"]) for entry in drilled.history(drilled.runs()[0])]
    assert order.index("/late") < order.index("settled")


@pytest.fixture
def redis(tmp_path):
    if not shutil.which("redis-server"):
        pytest.skip("needs redis-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        assert any("Ready to accept" in line for line in server.stdout)
        yield port
        server.terminate()


@pytest.mark.slow
def test_the_sweep_breaks_each_command_of_a_real_redis_and_its_runs_replay(redis, tmp_path):
    careful = drill_text(enqueuer_config(port=redis), tmp_path, command="sweep")
    at_redis = [run for run in careful.runs() if run["point"].startswith("redis")]
    faults = {"refuse", "refuse-always", "lose-ack", "commit-late", "delay", "stall", "kill-app"}
    assert {run["scenario"] for run in at_redis if run["point"] == "redis: TCP /SADD"} >= faults
    assert {run["verdict"] for run in at_redis} == {"recovered", "failed-safely"}
    assert careful.code == 0 and not any(run["findings"] for run in at_redis), careful.stdout

    (lost,) = [run for run in careful.runs("lose-ack") if run["point"] == "redis: TCP /SADD"]
    replayed = faultdrill("replay", careful.out / lost["dir"], cwd=tmp_path)
    assert replayed.returncode == 0 and "recovered" in replayed.stdout, replayed.stdout
