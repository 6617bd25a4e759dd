"""`--failed`, `--fail-fast`, and what is shown before the report."""

import pytest
from binary import drill_text
from desk_configs import desk_config

SCENARIOS = ["rate-limited", "stream-reset", "effect-ack-lost", "model-repeats-call"]
BROKEN = desk_config("refund-key")


def made(drilled):
    return {(run["scenario"], run["point"]) for run in drilled.runs() if run["scenario"] != "baseline"}


def violated(drilled):
    return {(run["scenario"], run["point"]) for run in drilled.runs() if run["verdict"] == "violated"}


@pytest.fixture
def first(tmp_path):
    drilled = drill_text(BROKEN, tmp_path, *SCENARIOS)
    failed = violated(drilled)
    assert 1 < len(failed) < len(made(drilled))
    return drilled, failed


def test_only_the_runs_that_failed_are_made_again(first, tmp_path):
    again = drill_text(BROKEN, tmp_path, "--failed")
    assert (again.code, made(again)) == (1, first[1])
    mended = drill_text(desk_config(), tmp_path, "--failed")
    assert (mended.code, {name for name, _ in made(mended)}) == (0, {name for name, _ in first[1]})
    assert "a pass says nothing of the others" in mended.stderr
    report = mended.report
    nothing = drill_text(desk_config(), tmp_path, "--failed")
    assert (nothing.code, nothing.report) == (0, report) and "No run failed" in nothing.stdout


def test_a_failed_run_that_was_not_made_again_is_not_forgotten(first, tmp_path):
    assert made(drill_text(BROKEN, tmp_path, "--failed", "--fail-fast", "--jobs", "1")) < first[1]
    assert made(drill_text(BROKEN, tmp_path, "--failed", "model-repeats-call")) < first[1]
    assert drill_text(BROKEN, tmp_path, "baseline").verdicts() == {"recovered"}
    assert "No run failed" in drill_text(BROKEN, tmp_path, "--failed", "rate-limited").stdout
    assert drill_text(BROKEN.replace('"__desk"', '"__none"'), tmp_path, "--failed").code == 3
    assert made(drill_text(BROKEN, tmp_path, "--failed")) == first[1]


def test_an_allowed_violation_is_no_failure(first, tmp_path):
    allowed = f'{BROKEN}\n[[gate.allow]]\nscenario = "*"\ncheck = "duplicate-effect"\nreason = "known"\n'
    assert "No run failed" in drill_text(allowed, tmp_path, "--failed").stdout
    whole = drill_text(allowed, tmp_path, "--fail-fast", *SCENARIOS)
    assert (whole.code, whole.report["unfinished"]) == (0, 0) and "Found in" not in whole.stderr


def test_a_baseline_that_failed_stands_for_all_of_its_runs(tmp_path):
    drill_text(BROKEN.replace('"__desk"', '"__none"'), tmp_path, "rate-limited")
    again = drill_text(desk_config(), tmp_path, "--failed", "rate-limited")
    assert again.code == 0 and made(again)


def test_a_mended_baseline_alone_does_not_stand_for_the_runs_that_it_kept_from_being_made(tmp_path):
    drill_text(BROKEN.replace('"__desk"', '"__none"'), tmp_path)
    assert drill_text(BROKEN, tmp_path, "baseline").verdicts() == {"recovered"}
    assert drill_text(BROKEN, tmp_path, "--failed", "rate-limited").code == 0
    assert drill_text(BROKEN, tmp_path, "--failed", "effect-ack-lost").code == 1


def test_failed_needs_earlier_runs_of_the_same_command(first, tmp_path):
    swept = drill_text(BROKEN, tmp_path, "--failed", command="sweep")
    assert swept.code == 2 and "another command" in swept.stderr and swept.report == first[0].report
    (tmp_path / "new").mkdir()
    new = drill_text(BROKEN, tmp_path / "new", "--failed")
    assert new.code == 2 and "holds no earlier runs" in new.stderr


def test_a_scenario_file_that_failed_has_to_be_named_again(tmp_path):
    file = tmp_path / "own.toml"
    file.write_text('version = 1\n[[faults]]\ndo = "lose-ack"\nat.role = "effect"\n')
    assert drill_text(BROKEN, tmp_path, file).code == 1
    assert "name its file too" in drill_text(BROKEN, tmp_path, "--failed").stderr
    assert drill_text(BROKEN, tmp_path, "--failed", file).code == 1


@pytest.mark.parametrize("command", ["run", "sweep"])
def test_fail_fast_stops_at_the_first_violation(command, tmp_path):
    drilled = drill_text(BROKEN, tmp_path, "--fail-fast", "--jobs", "1", command=command)
    assert (drilled.code, len(violated(drilled))) == (1, 1) and drilled.report["unfinished"] > 20
    assert "Stopping at the first violation" in drilled.stderr
    again = drill_text(BROKEN, tmp_path, "--failed", command=command)
    assert made(again) == violated(again) and len(made(again)) == 1


def test_the_faults_that_find_most_go_first(tmp_path):
    drilled = drill_text(BROKEN, tmp_path, "--fail-fast", "--jobs", "1", *SCENARIOS)
    assert {name for name, _ in made(drilled)} == {"model-repeats-call"}


def test_a_problem_is_shown_once_when_it_is_found(first):
    (line,) = [line for line in first[0].stderr.splitlines() if line.startswith("Found in")]
    assert line.endswith("The refund happened twice (duplicate-effect)")
