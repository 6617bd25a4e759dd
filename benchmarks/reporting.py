"""What a large report costs: to write, and to open in Chromium."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from statistics import median

from drills import DESK, ROUNDS
from measuring import ROOT, Bench, Row

# A sweep of the desk has just under 400 runs.
RUNS, REPEATS = 2000, 6
# Violations make a report heavier than passes do.
FLAWED = DESK.replace('"__desk", ', '"__desk", "--without=refund-key,reconnect,require-receipt", ')


def faultdrill(bench: Bench, *arguments: str) -> float:
    """The seconds that a command takes, which must find the desk's flaws."""
    began = time.perf_counter()
    command = [str(bench.binary), *arguments]
    done = subprocess.run(command, cwd=bench.folder, env=bench.environment, capture_output=True, text=True)
    if done.returncode != 1:
        raise SystemExit(f"`{' '.join(command)}` did not go as it should:\n{done.stderr[-4000:]}")
    return time.perf_counter() - began


def opening(address: str) -> tuple[float, float]:
    """The seconds until the page is drawn and answers, and from then until a run's diagram is."""
    sys.path.append(str(ROOT / "tests/support"))
    from browser import chromium  # type: ignore[import-not-found]

    with chromium() as browser:
        page = browser.new_page()
        began = time.perf_counter()
        page.goto(address)
        page.wait_for_selector(".filters")
        page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
        opened = time.perf_counter()
        page.locator(".grid .violated").last.click()
        page.wait_for_selector(".diagram")
        return opened - began, time.perf_counter() - opened


def report(bench: Bench) -> Iterator[Row]:
    (bench.folder / "faultdrill.toml").write_text(FLAWED)
    faultdrill(bench, "sweep", "--seed", "1", "--out", "many", "--repeat", str(REPEATS))

    written = median(faultdrill(bench, "report", "many", "--out", f"again-{turn}") for turn in range(ROUNDS))
    count = len(json.loads((bench.folder / "again-0/report.json").read_text())["runs"])
    measure = f"`report` on {count:,} saved runs: copy, judge and write"
    yield Row(measure, f"{written:.1f} s", f"{RUNS:,} in under 5 s", count >= RUNS and written < 5)

    page = bench.folder / "again-0/report.html"
    openings = [opening(page.as_uri()) for _ in range(ROUNDS)]
    opened, drawn = (median(times) for times in zip(*openings, strict=True))
    size = page.stat().st_size / 2**20
    yield Row(f"… its page of {size:.0f} MiB opens in Chromium", f"{opened:.1f} s", "under 2 s", opened < 2)
    yield Row("… and a run in it opens", f"{drawn:.1f} s")
