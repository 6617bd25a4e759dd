"""Runs the built binary as a user would, and reads what it leaves."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
BINARY = Path(os.environ.get("FAULTDRILL", ROOT / "target/debug/faultdrill")).absolute()
# Configs say `faultdrill`, `python` and `node`, and mean the ones that test.sh installed.
PATH = os.pathsep.join(
    map(str, [BINARY.parent, ROOT / ".venv/bin", ROOT / "node_modules/.bin", os.environ["PATH"]])
)


def environment(**extra):
    # A failed baseline lists the credentials that were withheld, which differ between machines.
    unwanted = re.compile("^GITHUB_|KEY|TOKEN|SECRET|PASS|CREDENTIAL|_CONNECTION_STRING")
    inherited = {name: value for name, value in os.environ.items() if not unwanted.search(name.upper())}
    return {**inherited, "PATH": PATH, **extra}


def faultdrill(*arguments, cwd=None, env=None):
    command = [BINARY, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment(**(env or {})), capture_output=True, text=True, timeout=900
    )


@dataclass
class Drill:
    code: int
    stdout: str
    stderr: str
    out: Path

    @property
    def report(self):
        assert (self.out / "report.json").exists(), self.stderr
        return json.loads((self.out / "report.json").read_text())

    def runs(self, scenario=None, task=None):
        runs = self.report["runs"]
        return [run for run in runs if scenario in (None, run["scenario"]) and task in (None, run["task"])]

    def verdicts(self, scenario=None, task=None):
        return {run["verdict"] for run in self.runs(scenario, task)}

    def scenarios(self, verdict, task=None):
        return {run["scenario"] for run in self.runs(task=task) if run["verdict"] == verdict}

    def checks(self, scenario=None, task=None):
        return {finding["check"] for run in self.runs(scenario, task) for finding in run["findings"]}

    def differences(self, other):
        """The runs that both made, and whose verdict or violations differ. Timing decides a few points."""

        def results(drilled):
            return {
                (run["task"], run["scenario"], run["point"]): (run["verdict"], violations(run))
                for run in drilled.runs()
                if run["verdict"] != "skipped" or run["faults"]
            }

        def violations(run):
            return {each["check"] for each in run["findings"] if each["severity"] == "violation"}

        own, theirs = results(self), results(other)
        both = own.keys() & theirs.keys()
        assert len(both) >= 0.9 * len(own), own.keys() - both
        print(f"compared {len(both)} of {len(own)} runs")
        return {run: (own[run], theirs[run]) for run in both if own[run] != theirs[run]}

    def history(self, run):
        """The entries of one run, without the header."""
        lines = (self.out / run["dir"] / "history.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines[1:]]


def drill(config, out, *arguments, command="run", env=None):
    done = faultdrill(command, "--config", config, "--out", out, *arguments, env=env)
    return Drill(done.returncode, done.stdout, done.stderr, Path(out))


def drill_text(config_text, folder, *arguments, command="run", env=None):
    """Writes `config_text` into `folder` and drills it."""
    (folder / "faultdrill.toml").write_text(config_text)
    return drill(folder / "faultdrill.toml", folder / "out", *arguments, command=command, env=env)
