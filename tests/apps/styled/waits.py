"""A command that backs off for ten minutes after a failure, in one of many ways, and then tries once more.

waits.py STYLE MESSAGE
"""

import asyncio
import contextlib
import os
import queue
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time

from plumbing import FAILED, PROVIDER, Unavailable, once

style, message = sys.argv[1:]
SECONDS = 600


def timer():
    thread = threading.Timer(SECONDS, lambda: None)
    thread.start()
    thread.join()


def empty_queue():
    with contextlib.suppress(queue.Empty):
        queue.Queue().get(timeout=SECONDS)


def ticks():
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        time.sleep(0.01)


def fork():
    if child := os.fork():
        return os.waitpid(child, 0)
    time.sleep(SECONDS)
    os._exit(0)


def ask_peer():
    """The peer answers in real time, well within the timeout."""
    with socket.create_connection(("127.0.0.1", int(os.environ["PEER"])), timeout=30) as peer:
        peer.recv(1)


def ask_service():
    """The service's job ends in real time, well within these tries."""
    while not once("GET", f"{os.environ['JOBS']}/job")["done"]:
        if time.monotonic() - began > 30:
            raise TimeoutError
        time.sleep(1.5)


def work():
    """One thread computes, while another waits for it with a timeout."""
    worker = threading.Thread(target=lambda: sum(range(20_000_000)))
    worker.start()
    worker.join(30)
    if worker.is_alive():
        raise TimeoutError


def among_ticks():
    """A scheduler drops a job that is a second late. Its timer is hidden behind the ticks of its loop."""

    async def tick():
        while True:
            await asyncio.sleep(0.1)

    async def job():
        ticking = asyncio.create_task(tick())
        await asyncio.sleep(SECONDS)
        ticking.cancel()

    asyncio.run(job())
    if time.monotonic() - began > SECONDS + 5:
        raise TimeoutError


def heartbeat():
    with tempfile.NamedTemporaryFile() as file:
        time.sleep(SECONDS)
        os.utime(file.name)
        if time.time() - os.stat(file.name).st_mtime > 30:
            raise TimeoutError


def ctime_heartbeat():
    with tempfile.TemporaryFile() as file:
        os.fchmod(file.fileno(), 0o001)
        time.sleep(2.5)


def alarm():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.alarm(3)
    signal.pause()


def other_program():
    subprocess.run(["sleep", "2.5"], env={"PATH": os.environ["PATH"]}, timeout=30, check=True)


WAITS = {
    "sleep": lambda: time.sleep(SECONDS),
    "event": lambda: threading.Event().wait(SECONDS),
    "timer": timer,
    "queue": empty_queue,
    "asyncio": lambda: asyncio.run(asyncio.sleep(SECONDS)),
    "select": lambda: select.select([], [], [], SECONDS),
    "ticks": ticks,
    "among-ticks": among_ticks,
    "heartbeat": heartbeat,
    "ctime-heartbeat": ctime_heartbeat,
    "fork": fork,
    "child": lambda: subprocess.run(["sleep", str(SECONDS)], check=True),
    "node": lambda: subprocess.run(["node", "-e", f"setTimeout(() => {{}}, {SECONDS}e3)"], check=True),
    "for-ever": lambda: threading.Event().wait(),
    "ticks-for-ever": lambda: [ticks() for _ in range(1000)],
    "peer": ask_peer,
    "service": ask_service,
    "work": work,
    "alarm": alarm,
    "other-program": other_program,
}


def ask():
    body = {"model": "gpt-5", "messages": [{"role": "user", "content": message}]}
    (choice,) = once("POST", f"{PROVIDER}/chat/completions", body)["choices"]
    if choice["finish_reason"] != "stop":
        sys.exit(FAILED)
    print(choice["message"]["content"])


if style.startswith("timeout-"):
    socket.setdefaulttimeout(int(style.removeprefix("timeout-")))
elif style == "unseen-store":
    store = socket.create_connection(("127.0.0.1", int(os.environ["PEER"])))
try:
    ask()
except Unavailable:
    if style not in WAITS:
        sys.exit(FAILED)
    began, wall = time.monotonic(), time.time()
    WAITS[style]()
    print(f"waited {time.monotonic() - began:.0f} and {time.time() - wall:.0f}", file=sys.stderr)
    ask()
