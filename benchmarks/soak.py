"""Makes 10,000 runs of the built-in applications in one command on busy cores, and looks for verdicts that
change and for anything that leaks. Then makes 1,000 runs of the examples with a clock that skips, and
compares them with real time. Prints its table in docs/internals/measurements.md. Linux only."""

import argparse
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import mean, median
from typing import Any

from bench import machine
from measuring import ROOT, Bench, Row, memory_mib, test_support

# Each of the soak's processes inherits it, which is how those that are left over are found.
TAG = "FAULTDRILL_SOAK"
# Python commands, careful and not, a Node command and a server, each with its share of the runs.
SKIPPING = {
    "refund-desk/careful": 0.35,
    "refund-desk/naive": 0.35,
    "agents-sdk/typescript": 0.1,
    "support-server": 0.2,
}


@dataclass
class Sample:
    runs: int
    memory_mib: float
    descriptors: int
    temporary: int
    processes: int
    load: float


def tagged(folder: Path) -> int:
    count = 0
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            count += f"{TAG}={folder}\0".encode() in environment.read_bytes()
    return count


def demo(binary: Path, folder: Path, repeat: int) -> tuple[list[dict[str, Any]], list[Sample]]:
    """The runs that were made, and a sample for each second."""
    temporary, log, samples = folder / "tmp", folder / "log", []
    temporary.mkdir(exist_ok=True)
    command = [str(binary), "demo", "--repeat", str(repeat), "--out", str(folder / "out")]
    environment = {**os.environ, "TMPDIR": str(temporary), TAG: str(folder)}
    with (
        log.open("w") as lines,
        subprocess.Popen(command, env=environment, stdout=lines, stderr=lines) as run,
    ):
        while run.poll() is None:
            time.sleep(1)
            done = re.findall(r"(?m)^\[(\d+)/", log.read_text()[-2000:])
            with suppress(OSError, IndexError):
                descriptors = len(os.listdir(f"/proc/{run.pid}/fd"))
                held = memory_mib(run.pid), descriptors, len(list(temporary.glob("*/*"))), tagged(folder)
                samples.append(Sample(int(done[-1]), *held, os.getloadavg()[0]))
    if run.returncode not in (0, 1, 3):
        raise SystemExit(f"the demo ended with {run.returncode}:\n{log.read_text()[-4000:]}")
    runs = json.loads((folder / "out/report.json").read_text())["runs"]
    return [each for each in runs if each["verdict"] != "skipped"], samples


def result(run: dict[str, Any]) -> tuple[str, ...]:
    checks = {finding["check"] for finding in run["findings"] if finding["severity"] == "violation"}
    return run["verdict"], *sorted(checks)


def soak(binary: Path, folder: Path, wanted: int) -> Iterator[Row]:
    first, _ = demo(binary, folder, 1)
    began = time.monotonic()
    runs, samples = demo(binary, folder, math.ceil(wanted / len(first)))
    minutes, load = (time.monotonic() - began) / 60, mean(sample.load for sample in samples)
    summary = f"{len(runs):,} in {minutes:.0f} min, at a mean load of {load:.0f}"
    yield Row("runs", summary, f"at least {wanted:,}", len(runs) >= wanted)

    repeats = defaultdict(list)
    for run in runs:
        repeats[run["task"], run["scenario"], run["point"]].append(run)
    odd = []
    for same in repeats.values():
        results = [result(run) for run in same]
        odd += [run for run in same if result(run) != max(results, key=results.count)]
    for run in odd:
        print(run["dir"], *result(run), run.get("reason", ""), file=sys.stderr)
    measure = f"runs whose verdict or violations differ from their repeats', in {len(repeats)} groups"
    yield Row(measure, str(len(odd)), "0", not odd)
    unproven = sum(run["verdict"] == "inconclusive" for run in runs)
    yield Row("inconclusive runs", str(unproven), "0", not unproven)
    processes, files = tagged(folder), len(list((folder / "tmp").iterdir()))
    yield Row("processes and temporary files left", f"{processes} and {files}", "0", processes + files == 0)

    early, late = (
        [sample for sample in samples if start <= sample.runs / len(runs) < start + 0.2]
        for start in (0.1, 0.75)
    )
    for name, field in [
        ("descriptors", "descriptors"),
        ("temporary folders", "temporary"),
        ("processes",) * 2,
    ]:
        # These come and go with the runs that are under way, and a leak would lift their floor.
        counts = [[getattr(sample, field) for sample in part] for part in (early, late)]
        floors = " and ".join(str(min(part)) for part in counts)
        yield Row(f"fewest {name}, early and late", floors, "no growth", min(counts[1]) <= median(counts[0]))
    before, after = (median(sample.memory_mib for sample in part) for part in (early, late))
    yield Row(
        "median memory, early and late",
        f"{before:.0f} and {after:.0f} MiB",
        "at most +5%",
        after <= 1.05 * before,
    )
    yield Row(
        "peak memory, with the writing of the reports",
        f"{max(sample.memory_mib for sample in samples):.0f} MiB",
    )


def skipping(binary: Path, folder: Path, wanted: int) -> Iterator[Row]:
    shutil.copytree(ROOT / "examples", folder / "examples")
    (folder / "node_modules").symlink_to(ROOT / "node_modules")
    compared, changed, skipped = 0, 0, 0.0
    for example, share in SKIPPING.items():
        bench = Bench(binary, folder, folder / "examples" / example)
        config = (bench.folder / "faultdrill.toml").read_text()
        if "warm =" not in config and '"python"' in config:
            # On busy cores a cold start takes too much of the deadline for a hang to be judged.
            config = config.replace("[app]\n", '[app]\nwarm = ["openai"]\n')
        real = bench.drill(config, "run", may_violate=True).runs
        expected = {(run["task"], run["scenario"], run["point"]): result(run) for run in real}
        repeat = str(math.ceil(wanted * share / len(real)))
        cost = bench.drill(
            test_support("clock_configs").skipping(config), "run", "--repeat", repeat, may_violate=True
        )
        for run in cost.runs:
            if usual := expected.get((run["task"], run["scenario"], run["point"])):
                compared, changed = compared + 1, changed + (result(run) != usual)
                skipped += max(0, cost.history(run)[-1]["ms"] - run["millis"]) / 3_600_000
                if result(run) != usual:
                    print(example, run["dir"], *result(run), "and in real time", *usual, file=sys.stderr)
    summary = f"{compared:,}, which skipped {skipped:.0f} h"
    yield Row("runs with a clock that skips", summary, f"at least {wanted:,}", compared >= wanted)
    yield Row("… whose verdict or violations differ from those in real time", str(changed), "0", not changed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000, help="0 leaves these out")
    parser.add_argument("--skipping-runs", type=int, default=1000, help="0 leaves these out")
    parser.add_argument(
        "--busy", type=int, default=2 * len(os.sched_getaffinity(0)), help="busy loops to start"
    )
    parser.add_argument("--binary", type=Path, help="soak this binary, and build none")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave the runs and the log in this new folder"
    )
    options = parser.parse_args()
    if not options.binary:
        subprocess.run(["cargo", "build", "--release", "--workspace"], cwd=ROOT, check=True)
    binary = (options.binary or ROOT / "target/release/faultdrill").absolute()
    with ExitStack() as stack:
        folder = options.keep or Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix="faultdrill-soak-"))
        )
        folder.mkdir(exist_ok=not options.keep)
        for _ in range(options.busy):
            loop = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(loop.kill)
        print(f"{machine()}\n\n| Measure | Result | Target |\n|---|---|---|", flush=True)
        parts = [(soak, options.runs), (skipping, options.skipping_runs)]
        has_missed = False
        for row in (row for part, runs in parts if runs for row in part(binary, folder.absolute(), runs)):
            has_missed |= not row.met
            print(
                f"| {row.measure} | {row.result} | {row.target}{'' if row.met else ': **missed**'} |",
                flush=True,
            )
    sys.exit(has_missed)


if __name__ == "__main__":
    main()
