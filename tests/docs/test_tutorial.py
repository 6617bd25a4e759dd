"""Follows docs/start/tutorial.md: applies each change, runs each command, and looks for the output shown."""

import json
import re
import shlex
import shutil

import pytest
from binary import ROOT, faultdrill

BLOCKS = re.findall(r"```(console|diff)\n(.*?)```", (ROOT / "docs/start/tutorial.md").read_text(), re.DOTALL)


@pytest.fixture
def desk(tmp_path):
    return shutil.copytree(ROOT / "examples/refund-desk/naive", tmp_path / "desk")


def apply(diff, folder):
    for hunk in re.split(r"^--- ", diff, flags=re.MULTILINE)[1:]:
        name, *lines = hunk.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        file = folder / name.strip()
        assert file.read_text().count(old) == 1, hunk
        file.write_text(file.read_text().replace(old, new))


def test_the_changes_apply_and_leave_a_desk_that_works(desk):
    for kind, text in BLOCKS:
        if kind == "diff":
            apply(text, desk)
    assert "1 recovered" in faultdrill("run", "baseline", cwd=desk).stdout


@pytest.mark.slow
def test_each_command_shows_what_the_tutorial_says(desk):
    for kind, text in BLOCKS:
        if kind == "diff":
            apply(text, desk)
            continue
        command, *shown = text.splitlines()
        done = faultdrill(*shlex.split(command)[2:], cwd=desk)
        assert all(line in done.stdout for line in shown), command + "\n" + done.stdout + done.stderr
    runs = json.loads((desk / "faultdrill-out/report.json").read_text())["runs"]
    assert done.returncode == 0 and not any(run["findings"] for run in runs), "not even a warning"
