"""Faults at commits, through each driver: a careful application passes, and a careless one is caught."""

import json

import pytest
from binary import drill_text, faultdrill
from database_configs import SCHEMA, agent_config

PASSES = {"recovered", "failed-safely"}
AT_EFFECT = [
    *["effect-ack-lost", "effect-commits-late", "effect-gateway-timeout", "effect-refused", "effect-stalls"],
    *["service-blips", "service-down", "crash-after-effect", "model-hides-tool-failure"],
]
REPEATING = {"effect-ack-lost", "effect-commits-late", "effect-gateway-timeout", "crash-after-effect"}
OTHERS = ["autocommit", "simple", "pipeline", "copy", "with_asyncpg", "with_sqlalchemy"]
DRIVERS = [
    pytest.param("block", marks=pytest.mark.long),
    *(pytest.param(driver, marks=pytest.mark.slow) for driver in OTHERS),
    pytest.param("node", marks=[pytest.mark.slow, pytest.mark.node]),
]


@pytest.fixture(scope="module")
def url(postgres):
    return postgres.url(postgres.create(SCHEMA))


def counts(history):
    return [entry["value"] for entry in history if entry["type"] == "count"]


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_careful_application_passes_each_fault_at_its_effect_with_no_warning(url, tmp_path, driver):
    done = drill_text(agent_config(url, driver), tmp_path, *AT_EFFECT, "--require", "checked")

    lasting = {"effect-refused", "service-down", "model-hides-tool-failure"}
    assert done.scenarios("failed-safely") == lasting, done.stdout
    assert done.scenarios("recovered") == {"baseline", *AT_EFFECT} - lasting, done.stdout
    assert (done.code, done.checks()) == (0, set()), done.stdout
    assert all(counts(done.history(run))[-1] == (run["scenario"] not in lasting) for run in done.runs())


@pytest.mark.parametrize("driver", DRIVERS)
def test_a_repeat_with_a_new_id_is_caught_only_where_the_first_was_saved(url, tmp_path, driver):
    text = agent_config(url, driver, "stable-id", "read-back")
    done = drill_text(text, tmp_path, *REPEATING, "service-blips", "effect-stalls")

    assert done.scenarios("violated") == REPEATING, done.stdout
    assert done.checks() == {"duplicate-effect"}


@pytest.mark.long
def test_a_read_back_sees_a_lost_reply_and_misses_a_late_commit(url, tmp_path):
    text = agent_config(url, "autocommit", "stable-id")
    done = drill_text(text, tmp_path, "effect-ack-lost", "effect-commits-late")

    assert done.scenarios("violated") == {"effect-commits-late"}, done.stdout


@pytest.mark.long
def test_a_database_that_is_down_refuses_connections_until_the_faults_heal(url, tmp_path):
    text = agent_config(url).replace("effects.", 'follow_up = "When will I see it?"\neffects.')
    done = drill_text(text, tmp_path, "database-down")

    runs = done.runs("database-down")
    points = ["db: insert turns", "db: insert refunds, update orders", "db: insert turns #3"]
    assert [(run["point"], run["verdict"]) for run in runs] == [(point, "failed-safely") for point in points]
    history = done.history(runs[1])
    assert "the database system is shutting down" in json.dumps(history)
    healed = [entry["type"] for entry in history].index("healed")
    assert "57P03" in [entry.get("code") for entry in history[:healed]]
    assert {entry["code"] for entry in history[healed:] if "code" in entry} == {"OK"}


@pytest.mark.slow
def test_a_sweep_kills_on_both_sides_of_each_commit_and_its_runs_replay(url, tmp_path):
    done = drill_text(agent_config(url, "autocommit"), tmp_path, command="sweep")

    at_database = [run for run in done.runs() if run["point"].startswith("db: ")]
    assert {run["verdict"] for run in at_database} <= PASSES, done.stdout
    assert not any(run["findings"] for run in at_database)
    commits = {"db: insert refunds", "db: insert turns", "db: insert turns #2", "db: insert turns #3"}
    for scenario, saved in [("kill-app-before", 0), ("kill-app", 1)]:
        runs = {run["point"]: run for run in at_database if run["scenario"] == scenario}
        assert set(runs) == commits
        # The readings are those at the start, before the kill, and at the killed attempt's end.
        assert counts(done.history(runs["db: insert refunds"]))[:3] == [0, 0, saved]
    replayed = faultdrill("replay", done.out / runs["db: insert turns #2"]["dir"], cwd=tmp_path)
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
