"""The flaw matrix and the sweeps of the careful examples get the same verdicts when the clock skips."""

import shutil

import pytest
from binary import ROOT, drill
from clock_configs import skipping
from flaws.matrix import FLAWS

pytestmark = [pytest.mark.slow, pytest.mark.long]

# The support stack needs a database, and is compared in its own tests.
EXAMPLES = sorted(
    str(file.relative_to(ROOT))
    for file in ROOT.glob("examples/**/*.toml")
    if "[app]" in file.read_text() and not {"support-stack", "naive"} & set(file.parts)
)
# Its config skips already.
ROWS = [flaw for flaw in FLAWS if flaw.app.name != "waiting"]
DRILLS = {}
for flaw in ROWS:
    for without in ["", flaw.without]:
        DRILLS.setdefault((flaw.app, without), set()).add(flaw.scenario)


def assert_alike(config, folder, *arguments, command="run"):
    real = drill(config, folder / "real", *arguments, command=command)
    config.write_text(skipping(config.read_text()))
    skipped = drill(config, folder / "skipped", *arguments, command=command)
    assert real.differences(skipped) == {}


@pytest.mark.parametrize(("app", "without"), DRILLS, ids=lambda each: getattr(each, "name", each))
def test_the_flaw_matrix(app, without, tmp_path):
    (tmp_path / "app").mkdir()
    config = app.config(tmp_path / "app", tuple(without.split()))
    config = config / "faultdrill.toml" if config.is_dir() else config
    assert config.is_relative_to(tmp_path)
    assert_alike(config, tmp_path, *app.arguments, *sorted(DRILLS[app, without]))


@pytest.mark.parametrize("config", EXAMPLES)
def test_the_sweep_of_a_careful_example(config, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    (tmp_path / "node_modules").symlink_to(ROOT / "node_modules")
    assert_alike(tmp_path / config, tmp_path, command="sweep")
