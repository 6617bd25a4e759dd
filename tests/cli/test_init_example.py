"""The `init` command in the README of examples/support-stack, run as a reader would run it."""

import os
import re
import shlex
import shutil
import tomllib

import pytest
from binary import PATH, ROOT, faultdrill

EXAMPLE = ROOT / "examples/support-stack"


@pytest.mark.slow
def test_init_writes_most_of_the_examples_config(postgres, tmp_path):
    folder = shutil.copytree(
        EXAMPLE / "careful", tmp_path / "careful", ignore=shutil.ignore_patterns("*.toml")
    )
    command = re.search(r"faultdrill (init (?:.*\\\n)+.*)", (EXAMPLE / "README.md").read_text())[1]
    env = {
        "DATABASE_URL": postgres.url(postgres.create((EXAMPLE / "schema.sql").read_text())),
        "PATH": f"{EXAMPLE / 'bin'}{os.pathsep}{PATH}",
        "XDG_CONFIG_HOME": str(tmp_path),
    }
    done = faultdrill(*shlex.split(command.replace("\\\n", " ")), cwd=folder, env=env)
    assert done.returncode == 0 and "Its baseline passes" in done.stdout, done.stdout + done.stderr

    written = tomllib.loads((folder / "faultdrill.toml").read_text())
    own = tomllib.loads((EXAMPLE / "careful/faultdrill.toml").read_text())

    def effects(config):
        (task,) = config["tasks"].values()
        return {(each["service"], each.get("route"), each.get("table")) for each in task["effects"].values()}

    assert effects(written) == effects(own) and written["services"].keys() == own["services"].keys()
    for key in ("start", "approver", "approve", "decline"):
        assert written["app"][key] == own["app"][key]
    assert written["app"]["claims"].items() <= own["app"]["claims"].items()
    assert written["app"]["env"].items() - {("PORT", "{port}")} <= own["app"]["env"].items()
