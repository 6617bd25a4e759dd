"""Tests the tester: a careful application passes each scenario, and fails it with one safeguard less."""

import functools

import pytest
from binary import drill, faultdrill
from flaws.matrix import FLAWS


@pytest.fixture(scope="module")
def drilled(tmp_path_factory):
    @functools.cache
    def drilled(app, without, scenarios):
        folder = tmp_path_factory.mktemp(app.name)
        config = app.config(folder, tuple(without.split()))
        return drill(config, folder / "out", *app.arguments, *scenarios)

    return drilled


def scenarios_of(rows):
    """Rows that can share a drill do, so that its baseline runs once."""
    return tuple(sorted({row.scenario for row in rows}))


def case(flaw):
    name = f"{flaw.app.name}-{flaw.without}-{flaw.scenario}-{flaw.check}"
    marks = [pytest.mark.long, pytest.mark.xdist_group(f"flaws-{flaw.app.name}-{flaw.slow}")]
    return pytest.param(flaw, id=name, marks=marks + [pytest.mark.slow] * flaw.slow)


@pytest.mark.parametrize("flaw", [case(flaw) for flaw in FLAWS])
def test_the_check_fires_only_without_the_safeguard(flaw, drilled):
    kin = [row for row in FLAWS if (row.app, row.slow) == (flaw.app, flaw.slow)]
    careful = drilled(flaw.app, "", scenarios_of(kin))
    flawed = drilled(flaw.app, flaw.without, scenarios_of(row for row in kin if row.without == flaw.without))

    verdicts = careful.verdicts(flaw.scenario) - {"skipped"}
    assert verdicts and verdicts <= {"recovered", "failed-safely"}, careful.stdout
    assert flaw.check not in careful.checks(flaw.scenario), careful.stdout
    assert flaw.check in flawed.checks(flaw.scenario), flawed.stdout


def listed(title, folder):
    sections = faultdrill("list", cwd=folder).stdout.split("\n\n")
    (lines,) = [section.splitlines()[1:] for section in sections if section.startswith(title)]
    return {line.split()[0] for line in lines}


def test_every_scenario_has_a_row(tmp_path):
    assert listed("Scenarios", tmp_path) - {flaw.scenario for flaw in FLAWS} == set()


def test_every_check_and_warning_has_a_row(tmp_path):
    assert listed("Checks", tmp_path) == {flaw.check for flaw in FLAWS}
