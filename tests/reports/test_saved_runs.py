"""Runs that a release saved, on every protocol, are judged and replayed as they were."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from binary import ROOT, faultdrill
from flaws.servers import SUPPORT
from server_configs import APPS

V1 = ROOT / "tests/formats/v1"
FIXTURES = sorted(folder.parent.name for folder in V1.glob("*/saved"))
WITH_CONFIG = sorted(file.parent.name for file in V1.glob("*/faultdrill.toml"))
SLOW = ("approvals", "gemini", "managed-agents", "realtime", "sideband", "taken-back", "webhooks")
ANALYST = ROOT / "examples/foundry-analyst/naive/analyst.py"
# The programs that a fixture's config names. The other fixtures run the built-in desk, or one in `apps`.
PROGRAMS = {
    "foundry-responses": [ANALYST],
    "foundry-invocations": [ANALYST],
    "mcp": [APPS / "team.py", APPS / "bank.py"],
    "webhooks": [APPS / "hooks.py"],
    "self-hosted": [APPS / "hooks.py"],
}


def programs(name, folder):
    if name == "two-users":
        return SUPPORT.config(folder, ("owner", "own-transcript")).parent.glob("*.py")
    return PROGRAMS.get(name, [])


def report(folder):
    return json.loads((folder / "report.json").read_text())


def judgement(run):
    """All but the wording."""
    findings = [
        (finding["check"], finding["severity"], [line["seq"] for line in finding["evidence"]])
        for finding in run["findings"]
    ]
    keys = ["task", "scenario", "point", "verdict", "claim", "dir", "digest", "millis"]
    return {key: run[key] for key in keys} | {"findings": findings}


def verdict_and_checks(run):
    return run["verdict"], {finding["check"] for finding in run["findings"]}


@pytest.mark.parametrize("name", FIXTURES)
def test_the_histories_are_judged_as_they_were(name, tmp_path):
    shutil.copytree(V1 / name / "saved", tmp_path / "saved")
    done = faultdrill("report", "saved", "--against", "saved/report.json", "--out", "again", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr

    then, now = report(V1 / name / "saved"), report(tmp_path / "again")
    assert {"recovered", "violated"} <= {run["verdict"] for run in then["runs"]}
    assert list(map(judgement, now["runs"])) == list(map(judgement, then["runs"]))
    assert now["against"]["unchanged"] and now["against"]["new"] == now["against"]["fixed"] == []


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in SLOW)) for name in WITH_CONFIG]
)
@pytest.mark.long
def test_each_run_replays_with_the_same_verdict_and_checks(name, tmp_path):
    folder = shutil.copytree(V1 / name, tmp_path / name)
    (folder / "apps").symlink_to(ROOT / "tests/apps")
    for program in programs(name, tmp_path):
        shutil.copy(program, folder)

    def replay(run):
        out = tmp_path / "again" / run["dir"]
        done = faultdrill("replay", f"saved/{run['dir']}", "--config", ".", "--out", out, cwd=folder)
        assert (out / "report.json").exists(), done.stderr
        (again,) = report(out)["runs"]
        assert verdict_and_checks(again) == verdict_and_checks(run), done.stdout

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(replay, report(folder / "saved")["runs"]))
