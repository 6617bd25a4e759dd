"""What large inputs cost: for each limit, a size in real use and ten times that."""

import sys
from collections.abc import Callable, Iterator
from statistics import median

from drills import DESK, ROUNDS
from measuring import ROOT, Bench, Row

sys.path.append(str(ROOT / "tests/apps"))
import raw_http_desk  # type: ignore[import-not-found]

# Enough runs that the kernel's ticks of CPU time can be counted.
REPEATS = 5


def with_stubs(kib: int) -> str:
    stub = '{{ route = "GET /orders/{:04}", json = {{ lines = [1, 2, 3], note = "{}" }} }},\n'
    return (
        DESK + "[services.orders]\nstubs = [" + "".join(stub.format(n, "x" * 950) for n in range(kib)) + "]"
    )


def with_depth(depth: int) -> str:
    return DESK + "[users.deep]\nfield = " + "[" * (depth - 2) + "]" * (depth - 2)


def with_bulk(kind: str, style: str = "") -> Callable[[int], str]:
    return lambda size: str(raw_http_desk.config(f"--bulk={kind}={size}", f"--style={style}"))


INPUTS: list[tuple[str, int, Callable[[int], str]]] = [
    ("a config of {} KiB", 10, with_stubs),
    ("a config nested {} deep", 4, with_depth),
    (
        "a task of {} calls that each have an effect",
        10,
        lambda calls: str(raw_http_desk.config(refunds=calls)),
    ),
    ("a request of {} KiB", 1000, with_bulk("kib")),
    ("the same in gzip, {} KiB", 1000, with_bulk("kib", "gzip")),
    ("a request of {} JSON values", 10_000, with_bulk("values")),
    ("{} open connections", 100, with_bulk("connections")),
    ("a history of {} requests, with 14 entries each", 50, with_bulk("requests")),
]


def cost(bench: Bench, config: str) -> tuple[float, float]:
    """Milliseconds of faultdrill's own CPU time for one run, and its peak memory."""
    arguments = ["run", "baseline", "--jobs", "1", "--repeat", str(REPEATS)]
    costs = [bench.drill(config, *arguments) for _ in range(ROUNDS)]
    return median(c.own_cpu * 1000 / len(c.runs) for c in costs), median(c.peak_mib for c in costs)


def sizes(bench: Bench) -> Iterator[Row]:
    for name, usual, config in INPUTS:
        (time, peak), (more_time, more_peak) = cost(bench, config(usual)), cost(bench, config(10 * usual))
        result = f"{time:.0f} to {more_time:.0f} ms, {peak:.0f} to {more_peak:.0f} MiB"
        linear = more_time <= 12 * time and more_peak <= 12 * peak
        yield Row(name.format(f"{usual:,} to {10 * usual:,}"), result, "at most 12 times", linear)
