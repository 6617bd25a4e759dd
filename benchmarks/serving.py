"""`faultdrill serve` beside two other mocks, all giving the same answer to the same request."""

import json
import re
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median

from measuring import Bench, Row, memory_mib

LLMPOSTER, AIMOCK = "0.5.0", "1.44.0"
OURS = "faultdrill"
MESSAGE = "Where is my order?"
ANSWER = ("It left the depot today, and reaches you on Monday. " * 4)[:200]
HEADERS = {"Content-Type": "application/json", "Authorization": "Bearer test"}
ROUNDS, SECONDS, STARTS = 3, 4, 15


def install(peers: Path) -> None:
    if not shutil.which("wrk"):
        raise SystemExit("the `serve` part needs wrk; install it with your package manager")
    if not (peers / "bin/llmposter").exists():
        subprocess.run(["cargo", "install", "llmposter", "--version", LLMPOSTER, "--root", peers], check=True)
    if not (peers / "node_modules/.bin/llmock").exists():
        subprocess.run(["npm", "install", "--prefix", peers, f"@copilotkit/aimock@{AIMOCK}"], check=True)


def commands(bench: Bench) -> dict[str, list[str]]:
    """Each mock's command, less its port. All stream in deltas of 20 characters by default."""
    ours, poster, aimock = (bench.folder / name for name in ("faultdrill.toml", "poster.yaml", "aimock.json"))
    ours.write_text(f'version = 1\n[tasks.ask]\nmessage = "{MESSAGE}"\nmodel = [{{ say = "{ANSWER}" }}]\n')
    for file, key in [(poster, "user_message"), (aimock, "userMessage")]:
        file.write_text(
            json.dumps({"fixtures": [{"match": {key: MESSAGE}, "response": {"content": ANSWER}}]})
        )
    return {
        OURS: [str(bench.binary), "serve", "--config", str(ours)],
        f"llmposter {LLMPOSTER}": [str(bench.peers / "bin/llmposter"), "--fixtures", str(poster)],
        f"aimock {AIMOCK}": [
            str(bench.peers / "node_modules/.bin/llmock"),
            "--fixtures",
            str(aimock),
            "--log-level",
            "silent",
        ],
    }


def body(stream: bool) -> str:
    return json.dumps({"model": "gpt-4.1", "input": MESSAGE, "stream": stream})


def ask(port: int, stream: bool = False) -> str:
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("POST", "/v1/responses", body(stream), HEADERS)
        return connection.getresponse().read().decode()
    finally:
        connection.close()


@contextmanager
def running(bench: Bench, command: list[str]) -> Iterator[tuple[int, int, float]]:
    """Yields the process id, the port, and the seconds from the start to the first whole reply."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment, quiet = bench.environment, subprocess.DEVNULL
    began = time.perf_counter()
    with subprocess.Popen(
        [*command, "--port", str(port)], env=environment, stdout=quiet, stderr=quiet
    ) as process:
        try:
            while True:
                try:
                    reply = ask(port)
                    break
                except ConnectionRefusedError:
                    if process.poll() is not None:
                        raise SystemExit(f"`{' '.join(command)}` ended before it answered") from None
                    time.sleep(0.0002)
            seconds = time.perf_counter() - began
            if ANSWER not in reply:
                raise SystemExit(f"{command[0]} gave another answer: {reply}")
            yield process.pid, port, seconds
        finally:
            process.kill()


def load(bench: Bench, port: int, stream: bool, seconds: int = SECONDS) -> float:
    if (
        stream
        and (deltas := ask(port, stream).count("event: response.output_text.delta")) != len(ANSWER) // 20
    ):
        raise SystemExit(f"the answer was streamed in {deltas} deltas")
    script = bench.folder / "request.lua"
    headers = "".join(f'wrk.headers["{name}"] = "{value}"\n' for name, value in HEADERS.items())
    script.write_text(f"wrk.method = \"POST\"\nwrk.body = '{body(stream)}'\n{headers}")
    command = [
        "wrk",
        "-t1",
        "-c32",
        f"-d{seconds}s",
        "-s",
        str(script),
        f"http://127.0.0.1:{port}/v1/responses",
    ]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rate = re.search(r"Requests/sec:\s+([\d.]+)", report)
    if not rate or "Non-2xx" in report or "Socket errors" in report:
        raise SystemExit(f"not every request was answered:\n{report}")
    return float(rate[1])


def compared(figures: dict[str, list[float]], form: str) -> tuple[float, float, str]:
    """Our median, the greatest of the peers', and all of them as text."""
    medians = {name: median(each) for name, each in figures.items()}
    text = "; ".join(f"{name} {form.format(figure)}" for name, figure in medians.items())
    return medians.pop(OURS), max(medians.values()), text


def serve(bench: Bench) -> Iterator[Row]:
    mocks = commands(bench)
    for stream, kind, factor in [(False, "JSON replies", 1), (True, "streams", 5)]:
        rates: dict[str, list[float]] = {name: [] for name in mocks}
        for name in [*mocks] * ROUNDS:
            with running(bench, mocks[name]) as (_, port, _):
                load(bench, port, stream, seconds=1)
                rates[name].append(load(bench, port, stream))
        ours, best, text = compared(rates, "{:,.0f}")
        yield Row(
            f"`serve`, {kind} a second",
            f"{text} ({ours / best:.2f} times the best peer)",
            f"at least {factor}",
            ours >= factor * best,
        )

    starts: dict[str, list[float]] = {name: [] for name in mocks}
    sizes: dict[str, list[float]] = {name: [] for name in mocks}
    heaps: dict[str, list[float]] = {name: [] for name in mocks}
    for name in [*mocks] * STARTS:
        with running(bench, mocks[name]) as (pid, _, seconds):
            starts[name].append(seconds * 1000)
            sizes[name].append(memory_mib(pid))
            heaps[name].append(memory_mib(pid, "RssAnon"))
    ours, _, text = compared(starts, "{:.1f} ms")
    yield Row("`serve`, start to first reply", text, "at most 10 ms", ours <= 10)
    ours, _, text = compared(sizes, "{:.1f} MiB")
    yield Row("`serve`, idle memory", text, "at most 10 MiB", ours <= 10)
    yield Row("… without program files", compared(heaps, "{:.1f} MiB")[2])

    with running(bench, mocks[OURS]) as (pid, port, _):
        served = load(bench, port, False, seconds=2) * 2
        early, first = memory_mib(pid, "VmHWM"), served
        served += load(bench, port, False, seconds=18) * 18
        late = memory_mib(pid, "VmHWM")
    result = f"{early:.0f} MiB after {first:,.0f} replies, {late:.0f} MiB after {served:,.0f}"
    yield Row("`serve`, peak memory under load", result, "bounded", late <= 1.2 * early)
