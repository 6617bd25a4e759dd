"""pgbench, directly and through the PostgreSQL proxy, in turns within one run."""

import json
import re
import statistics
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from os import environ

from measuring import Bench, Row, test_support

# More rounds in one drill would near the history's limit of entries.
DRILLS, ROUNDS, CLIENTS, TRANSACTIONS = 5, 5, 4, 500
LOADS = {
    "TPC-B, simple queries": ["-M", "simple"],
    "TPC-B, extended queries": ["-M", "extended"],
    "TPC-B, prepared statements": ["-M", "prepared"],
}


def rate(pgbench: str, url: str, load: list[str]) -> float:
    command = [pgbench, "-n", f"-c{CLIENTS}", f"-t{TRANSACTIONS}", *load, url]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    assert f"processed: {CLIENTS * TRANSACTIONS}/" in printed, printed
    return float(re.findall(r"tps = ([\d.]+)", printed)[0])


def application(pgbench: str, direct: str, proxied: str, *load: str) -> None:
    """What faultdrill starts. It prints the rates, and then gets the answer that its baseline needs."""
    print(json.dumps([[rate(pgbench, url, list(load)) for url in (direct, proxied)] for _ in range(ROUNDS)]))
    body = json.dumps({"model": "gpt-5", "messages": [{"role": "user", "content": "How fast?"}]}).encode()
    headers = {"content-type": "application/json", "authorization": "Bearer test"}
    request = urllib.request.Request(environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
    print(json.load(urllib.request.urlopen(request))["choices"][0]["message"]["content"])


def drilled(bench: Bench, config: str) -> list[list[float]]:
    """The direct and the proxied rate of each round."""
    cost = bench.drill(config, "run", "baseline")
    history = cost.history(cost.runs[0])
    commits = sum(entry.get("code") == "OK" for entry in history if entry["type"] == "reply")
    assert commits >= ROUNDS * CLIENTS * TRANSACTIONS, f"only {commits} commits were recorded"
    (printed,) = [entry["evidence"]["stdout"] for entry in history if entry["type"] == "outcome"]
    return list(json.loads(printed.splitlines()[0]))


def pgbench(bench: Bench) -> Iterator[Row]:
    postgres = test_support("postgres")
    program = str(postgres.programs() / "pgbench")
    with postgres.server() as server:
        url = server.url(server.create())
        subprocess.run([program, "-i", f"-s{CLIENTS}", url], check=True, capture_output=True)
        for name, load in LOADS.items():
            run = json.dumps(["python", __file__, program, url, "{services.db}", *load])
            config = f"""version = 1
app = {{ run = {run}, deadline = "10m" }}
services.db.upstream = "{url}"
tasks.bench = {{ message = "How fast?", model = [{{ say = "Fast enough." }}] }}"""
            rounds = [rates for _ in range(DRILLS) for rates in drilled(bench, config)]
            direct, proxied = (statistics.median(rates) for rates in zip(*rounds, strict=True))
            share = statistics.median(through / alone for alone, through in rounds)
            result = f"{proxied:,.0f} transactions/s, {share:.0%} of the direct {direct:,.0f}; no error"
            yield Row(f"pgbench through the proxy: {name}", result, "at least 50%", share >= 0.5)


if __name__ == "__main__":
    application(*sys.argv[1:])
