"""Running faultdrill, and reading what it cost."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parent.parent


def test_support(name: str) -> ModuleType:
    """A module of tests/support."""
    sys.path.append(str(ROOT / "tests/support"))
    return import_module(name)


@dataclass
class Row:
    measure: str
    result: str
    target: str = ""
    met: bool = True


@dataclass
class Cost:
    seconds: float
    # Seconds of CPU: faultdrill's own, and that of all the programs that it started.
    own_cpu: float
    children_cpu: float
    peak_mib: float
    runs: list[dict[str, Any]]
    out: Path

    def history(self, run: dict[str, Any]) -> list[dict[str, Any]]:
        return [
            json.loads(line)
            for line in (self.out / run["dir"] / "history.jsonl").read_text().splitlines()[1:]
        ]


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) / 1024 for line in lines if line.startswith(field)), 0.0)


@dataclass
class Bench:
    binary: Path
    peers: Path
    folder: Path

    @property
    def environment(self) -> dict[str, str]:
        places = [self.binary.parent, ROOT / ".venv/bin", ROOT / "node_modules/.bin", os.environ["PATH"]]
        return {**os.environ, "PATH": os.pathsep.join(map(str, places))}

    def drill(self, config: str, *arguments: str, may_violate: bool = False) -> Cost:
        """Runs a command on `config`. Every run must be judged, or the figures would be of something else."""
        (self.folder / "faultdrill.toml").write_text(config)
        out = self.folder / "faultdrill-out"
        shutil.rmtree(out, ignore_errors=True)
        with (self.folder / "log").open("w") as log:
            began, peak = time.perf_counter(), 0.0
            command = [str(self.binary), *arguments, "--seed", "1"]
            process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=log, stderr=log)
            # Until it is reaped, /proc tells its own CPU time from its children's.
            while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
                peak = max(peak, memory_mib(process.pid, "VmHWM"))
                time.sleep(0.02)
            seconds = time.perf_counter() - began
        fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(") ", 1)[1].split()
        user, system, children_user, children_system = (
            int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in fields[11:15]
        )
        process.wait()
        log_text = (self.folder / "log").read_text()
        runs = json.loads((out / "report.json").read_text())["runs"] if process.returncode != 2 else []
        verdicts = {run["verdict"] for run in runs}
        unwanted = {"inconclusive"} if may_violate else {"violated", "inconclusive"}
        if not runs or verdicts & unwanted or "Running cold" in log_text:
            raise SystemExit(f"`{' '.join(command)}` did not go as it should:\n{log_text[-4000:]}")
        made = [run for run in runs if run["verdict"] != "skipped"]
        return Cost(seconds, user + system, children_user + children_system, peak, made, out)
