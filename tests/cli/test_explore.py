"""`faultdrill explore`: schedules of several faults, shrinking and shards."""

import re
import tomllib

import pytest
from binary import ROOT, drill_text, faultdrill
from desk_configs import desk_config

# Each bug, and the check that it fails.
BUGS = {
    "failed-lookup-means-absent": "duplicate-effect",
    "failed-reconnect-means-done": "false-success",
    "reconnect-forgets-key": "duplicate-effect",
}


def planted(bug):
    run = [
        "python",
        "-s",
        str(ROOT / "tests/apps/two_fault_bugs.py"),
        bug,
        "{state}",
        "{services.payments}",
    ]
    app = f'[app]\nrun = {run}\nattempts = 2\nwarm = ["http.client", "encodings.idna"]\n\n[services'
    config = re.sub(r"\[app\].*?\[services", app, desk_config(), count=1, flags=re.DOTALL)
    return re.sub(r"artifacts\..*\n", "", config)


def explore(folder, config, *arguments):
    folder.mkdir(exist_ok=True)
    return drill_text(config, folder, *arguments, command="explore")


def saved(done):
    return {file: tomllib.loads(file.read_text()) for file in sorted((done.out / "scenarios").glob("*.toml"))}


def summary(runs):
    def checks(run):
        return sorted({finding["check"] for finding in run["findings"]})

    return [(run["dir"], run["scenario"], run["point"], run["verdict"], checks(run)) for run in runs]


def test_a_bug_that_takes_two_faults_is_shrunk_to_them_and_saved_to_run_again(tmp_path):
    config = planted("failed-lookup-means-absent")
    done = explore(tmp_path, config, "--seed", 1, "--runs", 100)
    file, scenario = next(iter(saved(done).items()))

    assert done.code == 1 and len(done.runs()) <= 101
    assert {len(each["faults"]) for each in saved(done).values()} == {2}
    # The baseline reads the refunds once, at its end. This read is the one that only recovery makes.
    assert [fault["at"].get("effect") or fault["at"]["route"] for fault in scenario["faults"]] == [
        "refund",
        "GET /refunds",
    ]
    assert file.name in done.stdout

    (tmp_path / "scenarios").mkdir()
    file.rename(tmp_path / "scenarios" / file.name)
    assert "duplicate-effect" in drill_text(config, tmp_path, file.stem).checks(file.stem)
    assert drill_text(planted("none"), tmp_path, file.stem).code == 0


def test_the_careful_desk_survives_and_shards_together_make_the_same_schedules(tmp_path):
    # A back-off as short as the provider's wait for an idle application would race the turn.
    arguments = desk_config().replace('"__desk", ', '"__desk", "--backoff-ms=0", '), "--seed", 7, "--runs", 48
    whole = explore(tmp_path / "whole", *arguments)
    shards = [
        explore(tmp_path / str(part), *arguments, "--shard", f"{part}/2", "--jobs", 3) for part in (1, 2)
    ]
    merged = sorted((run for shard in shards for run in shard.runs("schedule")), key=lambda run: run["place"])

    assert whole.code == 0 and 30 < len(whole.runs("schedule")) <= 48
    assert max(len(run["faults"]) for run in whole.runs()) >= 3
    assert summary(merged) == summary(whole.runs("schedule"))
    assert summary(explore(tmp_path / "other", desk_config(), "--seed", 8, "--runs", 5).runs()) != summary(
        whole.runs()[:6]
    )


def test_exploring_for_a_time_ends_by_itself(tmp_path):
    done = explore(tmp_path, desk_config(), "--for", "3s", "--jobs", 2)

    assert done.code == 0 and done.report["unfinished"] == 0 and done.runs("schedule")


def test_a_time_needs_its_unit():
    done = faultdrill("explore", "--for", "90")

    assert done.returncode == 2 and '"90s"' in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS)
@pytest.mark.long
def test_no_single_fault_exposes_a_planted_bug_and_nine_seeds_of_ten_do(tmp_path, bug):
    assert drill_text(planted(bug), tmp_path, command="sweep").code == 0
    found = 0
    for seed in range(1, 11):
        done = explore(tmp_path / str(seed), planted(bug), "--seed", seed)
        sizes = {len(scenario["faults"]) for scenario in saved(done).values()}
        # A schedule that opens with a write which was not applied needs a third fault for the same bug.
        found += min(sizes, default=0) == 2 and BUGS[bug] in done.checks()

    assert found >= 9
