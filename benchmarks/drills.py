"""The cost of runs: on the built-in desk, on a Python application, and at ten times the size."""

import os
import re
import shutil
from collections.abc import Callable, Iterator
from statistics import mean, median

from measuring import ROOT, Bench, Cost, Row

DESK = (ROOT / "harness/src/demo/desk.toml").read_text().replace('"__desk", ', '"__desk", "--backoff-ms=0", ')
ROUNDS = 3
# Cold, the whole sweep takes about nine minutes on two cores.
PYTHON_SHARD = "1/4"


def repeated(bench: Bench, config: str, times: int, *arguments: str) -> Cost:
    return bench.drill(config, "run", "baseline", "--repeat", str(times), *arguments)


def desk(bench: Bench) -> Iterator[Row]:
    serial = repeated(bench, DESK, 300, "--jobs", "1")

    def application_millis(run: dict[str, object]) -> int:
        moments = {entry["type"]: int(entry["ms"]) for entry in serial.history(run)}
        return moments["outcome"] - moments["attempt"]

    outside = serial.seconds * 1000 / len(serial.runs) - mean(map(application_millis, serial.runs))
    yield Row(
        "time per run before and after the application's", f"{outside:.1f} ms", "at most 10 ms", outside <= 10
    )
    sweeps = [bench.drill(DESK, "sweep") for _ in range(ROUNDS)]
    own = median(sweep.own_cpu * 1000 / len(sweep.runs) for sweep in sweeps)
    yield Row("faultdrill's own CPU time per run of a sweep", f"{own:.1f} ms", "at most 10 ms", own <= 10)
    rate = median(len(sweep.runs) / sweep.seconds for sweep in sweeps)
    yield Row(
        f"sweep of the built-in desk, {len(sweeps[0].runs)} runs",
        f"{rate:.0f} runs a second",
        "at least 100",
        rate >= 100,
    )


def python(bench: Bench) -> Iterator[Row]:
    shutil.copytree(ROOT / "examples/refund-desk/careful", bench.folder, dirs_exist_ok=True)
    config = (bench.folder / "faultdrill.toml").read_text()
    cold = bench.drill(re.sub(r"(?m)^warm = .*\n", "", config), "sweep", "--shard", PYTHON_SHARD)
    warm = bench.drill(config, "sweep", "--shard", PYTHON_SHARD)
    whole = bench.drill(config, "sweep")
    for name, sweep in [
        (f"cold, shard {PYTHON_SHARD}", cold),
        (f"warm, shard {PYTHON_SHARD}", warm),
        ("warm, whole", whole),
    ]:
        yield Row(f"sweep of the Python desk, {name}", f"{len(sweep.runs)} runs in {sweep.seconds:.0f} s")
        if sweep is warm:
            continue
        cpu = sweep.own_cpu + sweep.children_cpu
        share, busy = sweep.own_cpu / cpu, cpu / sweep.seconds / len(os.sched_getaffinity(0))
        yield Row("… faultdrill's share of the CPU time", f"{share:.1%}", "at most 3%", share <= 0.03)
        yield Row("… cores busy", f"{busy:.0%}", "at least 85%", busy >= 0.85)
    gain = cold.seconds / warm.seconds
    yield Row("warm against cold, on the shard", f"{gain:.1f} times as fast", "at least 4", gain >= 4)
    # By folder, since the order of a plan follows its baseline's timing.
    verdicts = [{(run["dir"], run["verdict"]) for run in sweep.runs} for sweep in (cold, warm)]
    same = len(verdicts[0] & verdicts[1])
    yield Row(
        "… equal verdicts", f"{same} of {len(cold.runs)}", "all", same == len(cold.runs) == len(warm.runs)
    )


def with_steps(count: int) -> str:
    steps = "".join(
        f'  {{ call = "lookup_order", args = {{ order_id = "B-{step}" }} }},\n' for step in range(count)
    )
    return DESK.replace("model = [\n", "model = [\n" + steps).replace('"3s"', '"60s"')


def with_answer(characters: int) -> str:
    return DESK.replace("The receipt is ready.", "word " * (characters // 5)).replace('"3s"', '"60s"')


def growth(name: str, small: Callable[[], float], large: Callable[[], float], unit: str) -> Row:
    pairs = [(small(), large()) for _ in range(ROUNDS)]
    before, after = (median(side) for side in zip(*pairs, strict=True))
    return Row(
        name,
        f"{before:.1f} to {after:.1f} {unit} ({after / before - 1:+.0%})",
        "at most +20%",
        after <= 1.2 * before,
    )


def scale(bench: Bench) -> Iterator[Row]:
    def per_entry(config: str, times: int) -> Callable[[], float]:
        def measure() -> float:
            cost = repeated(bench, config, times)
            return cost.own_cpu * 1e6 / (len(cost.runs) * len(cost.history(cost.runs[0])))

        return measure

    peaks = {}

    def per_run(times: int) -> Callable[[], float]:
        def measure() -> float:
            cost = bench.drill(DESK, "run", "effect-ack-lost", "--repeat", str(times // 2))
            peaks[times] = cost.peak_mib
            return cost.seconds * 1000 / len(cost.runs)

        return measure

    name = "own CPU time per history entry"
    yield growth(
        f"{name}, 20 to 200 steps", per_entry(with_steps(20), 100), per_entry(with_steps(200), 10), "µs"
    )
    yield growth(
        f"{name}, an answer of 1,000 to 10,000 events",
        per_entry(with_answer(20_000), 50),
        per_entry(with_answer(200_000), 5),
        "µs",
    )
    yield growth("time per run, 200 to 2,000 runs", per_run(200), per_run(2000), "ms")
    each = (peaks[2000] - peaks[200]) * 1024 / 1800
    result = f"{peaks[200]:.1f} to {peaks[2000]:.1f} MiB ({each:+.1f} KiB a run)"
    yield Row("peak memory, 200 to 2,000 runs", result, "no growth", peaks[2000] <= 1.05 * peaks[200])
