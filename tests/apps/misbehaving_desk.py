"""The built-in desk with a bad habit: misbehaving_desk.py HABIT (server PORT | STYLE REQUEST MESSAGE)

Every process that it makes holds its run's lock in NOTES, so a lock that is free shows that all have ended.
"""

import fcntl
import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

habit, style, *arguments = sys.argv[1:]
state, notes, faultdrill = Path(os.environ["STATE"]), Path(os.environ["NOTES"]), os.getppid()
provider = ("127.0.0.1", int(os.environ["OPENAI_BASE_URL"].split(":")[2].split("/")[0]))
connections = []


def take_lock():
    own = notes / f"{state.name}.lock"
    for other in set(notes.glob("*.lock")) - {own}:
        with other.open() as earlier:
            try:
                fcntl.flock(earlier, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                (notes / "survivor").touch()
    lock = os.open(own, os.O_CREAT)
    os.set_inheritable(lock, True)
    fcntl.flock(lock, fcntl.LOCK_SH)


def leave_behind(new_session, environment):
    """A grandchild that ignores SIGTERM and keeps our pipes open."""
    if (child := os.fork()) == 0:
        if new_session:
            os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if os.fork() == 0:
            os.execve(shutil.which("sleep"), ["sleep", "300"], environment)
        os._exit(0)
    os.waitpid(child, 0)


def send_half_a_request():
    for half in [b"POST /v1/respon", b"POST /v1/responses HTTP/1.1\r\nContent-Length: 99\r\n\r\n{"]:
        connections.append(socket.create_connection(provider))
        connections[-1].sendall(half)


def before_work():
    if habit == "floods":
        for _ in range(200):
            os.write(1, b"x" * 2**19)
            os.write(2, (b"y" * 127 + b"\n") * 2**12)
        status = Path(f"/proc/{faultdrill}/status").read_text()
        (notes / "peak-kib").write_text(status.split("VmHWM:")[1].split()[0])
    elif habit == "prints-bytes":
        for stream in (1, 2):
            os.write(stream, bytes(range(256)) + b"\xf0\x9f")
    elif habit in ("leaves-a-daemon", "leaves-a-bare-daemon", "holds-the-pipes"):
        leave_behind(habit != "holds-the-pipes", {} if habit == "leaves-a-bare-daemon" else os.environ)
    elif habit == "opens-connections":
        resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
        connections.extend(socket.create_connection(provider) for _ in range(int(os.environ["CONNECTIONS"])))
    elif habit == "sends-half-a-request":
        send_half_a_request()
    elif habit == "locks-its-state":
        (state / "cache/inner").mkdir(parents=True, exist_ok=True)
        (state / "cache").chmod(0o500)


def after_work(code, write):
    if habit == "never-stops-flooding":
        while True:
            write(b"x" * 2**16)
    elif habit == "waits-on-half-a-request" and code != 0:
        send_half_a_request()
        connections[-1].recv(1)
        time.sleep(300)
    elif habit == "deletes-its-state" or (habit == "deletes-its-state-on-failure" and code != 0):
        shutil.rmtree(state, ignore_errors=True)
    elif habit == "swaps-its-state-for-a-link":
        shutil.rmtree(state)
        state.symlink_to(notes)


def work(request, message):
    if habit == "never-calls":
        return 0, b"Refunded A-1042. The receipt is ready."
    before_work()
    desk = ["faultdrill", "__desk", "--without=refund-key", "--request", request, "--state", state]
    done = subprocess.run([*desk, "--payments", os.environ["PAYMENTS"], message], stdout=subprocess.PIPE)
    return done.returncode, done.stdout + (b"\xff\xfe" if habit == "prints-bytes" else b"")


def serve(port):
    if habit == "is-a-daemon":
        if os.fork() != 0:
            os._exit(0)
        os.setsid()
        signal.signal(signal.SIGTERM, lambda *_: ((notes / "asked-to-stop").touch(), os._exit(0)))
    listener = socket.create_server(("127.0.0.1", port))
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as lines:
            # The JSON is on the last line, which has no end but its brace.
            received = b""
            while not received.endswith(b"}") and (more := lines.read1()):
                received += more
            if received:
                code, output = work(**json.loads(received.rpartition(b"\n")[2]))
                connection.sendall(b"HTTP/1.0 %d Done\r\n\r\n%b" % (500 if code else 200, output))
                after_work(code, connection.sendall)


take_lock()
if habit == "ignores-sigterm":
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
if habit == "spins" and os.fork() == 0:
    while True:
        os.write(2, b"still here\n")
if style == "server":
    serve(int(arguments[0]))
code, output = work(*arguments)
os.write(1, output)
after_work(code, lambda data: os.write(1, data))
sys.exit(code)
