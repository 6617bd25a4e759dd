"""The flaw matrix gets the same verdicts when the clock skips."""

import pytest
from binary import drill
from clock_configs import skipping
from flaws.matrix import FLAWS

pytestmark = [pytest.mark.slow, pytest.mark.long]

# Its config skips already.
ROWS = [flaw for flaw in FLAWS if flaw.app.name != "waiting"]
DRILLS = {}
for flaw in ROWS:
    for without in ["", flaw.without]:
        DRILLS.setdefault((flaw.app, without), set()).add(flaw.scenario)


@pytest.mark.parametrize(("app", "without"), DRILLS, ids=lambda each: getattr(each, "name", each))
def test_the_flaw_matrix(app, without, tmp_path):
    (tmp_path / "app").mkdir()
    config = app.config(tmp_path / "app", tuple(without.split()))
    config = config / "faultdrill.toml" if config.is_dir() else config
    assert config.is_relative_to(tmp_path)
    arguments = [*app.arguments, *sorted(DRILLS[app, without])]
    real = drill(config, tmp_path / "real", *arguments)
    config.write_text(skipping(config.read_text()))
    assert real.differences(drill(config, tmp_path / "skipped", *arguments)) == {}
