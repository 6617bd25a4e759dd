"""Measures faultdrill's speed and memory, for docs/internals/measurements.md. Linux only."""

import argparse
import os
import platform
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import drills
import order
import postgres_proxy
import reporting
import serving
import sizes
import verdicts
from measuring import ROOT, Bench, Row

PARTS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "verdict": verdicts.time_to_a_verdict,
    "order": order.order,
    "desk": drills.desk,
    "scale": drills.scale,
    "sizes": sizes.sizes,
    "python": drills.python,
    "serve": serving.serve,
    "postgres": postgres_proxy.pgbench,
    "report": reporting.report,
}


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    model = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    return f"{len(os.sched_getaffinity(0))} cores of {model}, load {os.getloadavg()[0]:.1f} at the start"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; by default all")
    parser.add_argument("--binary", type=Path, help="measure this binary, and build none")
    parser.add_argument(
        "--peers", type=Path, default=ROOT / "target/peers", help="where the peers are installed"
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}; the parts are {', '.join(PARTS)}")
    chosen = options.parts or list(PARTS)
    if not options.binary:
        subprocess.run(["cargo", "build", "--release", "--workspace"], cwd=ROOT, check=True)
    if "serve" in chosen:
        serving.install(options.peers.absolute())
    binary = (options.binary or ROOT / "target/release/faultdrill").absolute()
    print(f"{machine()}\n\n| Measure | Result | Target |\n|---|---|---|", flush=True)
    for part in chosen:
        with tempfile.TemporaryDirectory(prefix="faultdrill-bench-") as folder:
            for row in PARTS[part](Bench(binary, options.peers.absolute(), Path(folder))):
                print(
                    f"| {row.measure} | {row.result} | {row.target}{'' if row.met else ': **missed**'} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
