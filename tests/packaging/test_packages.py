"""The packages, and the step that the GitHub Action runs."""

import json
import os
import shutil
import subprocess
import tomllib

import pytest
from binary import PATH, ROOT, environment
from desk_configs import desk_config


def test_the_npm_package_has_the_workspace_version():
    version = tomllib.loads((ROOT / "Cargo.toml").read_text())["workspace"]["package"]["version"]
    assert json.loads((ROOT / "packages/node/package.json").read_text())["version"] == version


def test_the_action_drills_shards_and_merges_them(tmp_path):
    (tmp_path / "faultdrill.toml").write_text(desk_config())
    outputs, summary = tmp_path / "outputs", tmp_path / "summary"

    def step(**inputs):
        inputs = {"config": "faultdrill.toml", "shard": "", "artifact": "faultdrill"} | inputs
        env = environment(GITHUB_ACTIONS="true", GITHUB_OUTPUT=str(outputs), GITHUB_STEP_SUMMARY=str(summary))
        env |= {f"DRILL_{name.upper()}": value for name, value in inputs.items()}
        return subprocess.run([ROOT / "packages/action/drill.sh"], cwd=tmp_path, env=env).returncode

    for shard in "12":
        assert (
            step(command="run", args="turn-fails effect-ack-lost", shard=f"{shard}/2", out=f"shards/{shard}")
            == 0
        )
    assert step(command="report", args="shards/*", out="merged") == 0
    assert step(command="run", args="no-such-scenario", out="bad") == 2
    said = outputs.read_text().split()
    assert said[:2] + said[-2:] == [
        "exit-code=0",
        "artifact=faultdrill-shard-1",
        "exit-code=2",
        "artifact=faultdrill",
    ]
    runs = json.loads((tmp_path / "merged/report.json").read_text())["runs"]
    assert {run["scenario"] for run in runs} == {"baseline", "turn-fails", "effect-ack-lost"}
    assert "recovered" in summary.read_text()


@pytest.mark.slow
@pytest.mark.long
def test_each_of_the_five_installs_works():
    subprocess.run([ROOT / "packages/try-installs.sh", "--debug"], env=environment(), check=True)


def test_the_workflows_and_the_action_pass_actionlint(pytestconfig):
    if not shutil.which("actionlint", path=PATH):
        assert pytestconfig.getoption("--quick") or not os.environ.get("CI"), "CI must have actionlint"
        pytest.skip("needs actionlint")
    done = subprocess.run(["actionlint"], cwd=ROOT, env=environment(), capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")
