"""The verdicts on the services of examples/support-stack."""

import os
import shutil
import tomllib

import pytest
from binary import PATH, ROOT, drill
from clock_configs import skipping

EXAMPLE = ROOT / "examples/support-stack"
UPSTREAM = "postgresql://127.0.0.1:5432/support"
# The violation that shows the naive service's flaw in each scenario.
FINDINGS = {
    "commit-ack-lost": "duplicate-effect",
    "crash-at-commit": "broken-invariant",
    "database-down": "false-failure",
    "tool-server-dies": "false-success",
    "approval-declined": "unapproved-effect",
    "approval-sent-twice": "duplicate-effect",
    "approval-after-restart": "wedged",
    "approval-then-outage": "false-failure",
    "message-during-approval": "wedged",
    "other-users-approval": "unapproved-effect",
    "fact-changes": "stale-fact",
}


@pytest.fixture
def drill_service(postgres, tmp_path):
    """Follows the README, on the tests' own server."""

    def drill_service(name, *arguments, command="run", edit=str):
        folder = tmp_path / edit.__name__
        template = postgres.create((EXAMPLE / "schema.sql").read_text())
        config = shutil.copytree(EXAMPLE / name, folder / name) / "faultdrill.toml"
        assert UPSTREAM in config.read_text()
        config.write_text(edit(config.read_text().replace(UPSTREAM, postgres.url(template))))
        # Stripe's SDK saves an id among the user's settings.
        env = {"PATH": f"{EXAMPLE / 'bin'}{os.pathsep}{PATH}", "XDG_CONFIG_HOME": str(tmp_path)}
        return drill(config, folder / "out", *arguments, command=command, env=env)

    return drill_service


def assert_cleared(result):
    assert result.code == 0, result.stdout
    assert not result.verdicts() & {"violated", "inconclusive"}, result.stdout
    assert not result.report.get("blind_spots") and not result.checks(), result.stdout


@pytest.mark.parametrize("name", ["careful", "naive"])
def test_the_config_is_short_and_excuses_nothing(name):
    text = (EXAMPLE / name / "faultdrill.toml").read_text()
    assert len(text.splitlines()) <= 40
    assert max(map(len, text.splitlines())) <= 120
    assert tomllib.loads(text)["gate"] == {"require": ["checked"]}


def test_the_careful_service_passes_its_baseline(drill_service):
    result = drill_service("careful", "baseline")
    assert (result.verdicts(), result.checks()) == ({"recovered"}, set()), result.stdout
    assert not result.report.get("blind_spots"), result.stdout


@pytest.mark.slow
def test_the_careful_service_passes_the_catalogue(drill_service):
    result = drill_service("careful")
    assert_cleared(result)
    # No service can finish while its database stays down.
    assert result.verdicts("database-down") == {"failed-safely"}, result.stdout
    assert set(FINDINGS) - {"database-down"} <= result.scenarios("recovered"), result.stdout


@pytest.mark.slow
def test_the_careful_service_passes_a_sweep_whether_or_not_the_clock_skips(drill_service):
    real = drill_service("careful", command="sweep")
    assert_cleared(real)
    assert real.differences(drill_service("careful", command="sweep", edit=skipping)) == {}


@pytest.mark.slow
@pytest.mark.parametrize(("scenario", "check"), FINDINGS.items())
def test_the_naive_service_is_caught(drill_service, scenario, check):
    result = drill_service("naive", scenario)
    assert result.verdicts("baseline") == {"recovered"}, result.stdout
    assert result.code == 1, result.stdout
    assert check in result.checks(scenario), result.stdout
