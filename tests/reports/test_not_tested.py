"""What a report says of the scenarios that did not run."""

import json
import re

import pytest
from binary import drill_text, faultdrill
from desk_configs import desk_config
from office_configs import office
from styled_configs import answers, scenario

SOME = ["rate-limited", "cancel-mid-turn", "cancel-after-call", "executor-dies", "approval-sent-twice"]


def reasons(report):
    untested = report["catalogue"]["untested"]
    assert len({each["scenario"] for each in untested}) == len(untested)
    return {each["scenario"]: each["why"] for each in untested}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("untested")
    scenario(folder, "mine", 'do = "refuse"\nat.role = "effect"')
    return drill_text(desk_config("refund-key"), folder, *SOME)


def test_a_pass_on_one_scenario_lists_all_the_others_by_why_they_did_not_run(result):
    why, catalogue = reasons(result.report), result.report["catalogue"]
    assert (result.code, catalogue["ran"], len(why)) == (0, 1, catalogue["scenarios"] - 1)
    assert why["effect-ack-lost"] == why["mine"] == "not-asked"
    assert why["cancel-mid-turn"] == "not-configured"
    assert why["executor-dies"] == why["approval-sent-twice"] == "not-applicable"
    assert f"1 of {catalogue['scenarios']} scenarios ran" in result.stdout


@pytest.mark.parametrize("name", ["report.md", "report.html"])
def test_each_is_there_once_by_its_description(name, result):
    text = (result.out / name).read_text()
    assert "does not clear a rollout" in text and "may go ahead" not in text
    section = text.split("What was not tested")[-1].split("How we know")[0]
    marks = ["Not asked for", "The write is saved and the reply is lost", "Not configured"]
    marks += ["The user cancels just before a call", "Not applicable", "The self-hosted executor dies"]
    places = [section.index(mark) for mark in marks]
    assert places == sorted(places) and [section.count(mark) for mark in marks] == [1] * len(marks)


def test_the_skips_take_one_line_and_verbose_has_the_rest(result, tmp_path):
    (line,) = [line for line in result.stdout.splitlines() if re.search("kipped|cancel|executor", line)]
    assert line.startswith("Skipped 4 scenarios") and "add `cancel` to [app] for cancel-after-call" in line
    assert "executor" not in line

    done = faultdrill("report", result.out, "-v", cwd=tmp_path)
    assert "executor-dies: no self-hosted executor is connected there" in done.stdout
    assert (
        json.loads((tmp_path / "faultdrill-out/report.json").read_text())["catalogue"]
        == result.report["catalogue"]
    )


def test_a_scenario_that_ran_for_some_tasks_is_listed_only_where_config_is_lacking(tmp_path):
    tasks = ["--task", "hours", "--task", "note"]
    drilled = drill_text(office("notes"), tmp_path, "effect-ack-lost", "-v", *tasks)
    assert "effect-ack-lost" not in reasons(drilled.report) and "in hours, effect-ack-lost:" in drilled.stdout
    assert drilled.report["catalogue"]["untested_tasks"] == ["ticket", "small-refund", "large-refund"]

    keyless = office("notes", "tickets").replace('key = "topic", ', "")
    drilled = drill_text(keyless, tmp_path, "compaction-invents-id", "--task", "note", "--task", "ticket")
    (entry,) = [each for each in drilled.report["catalogue"]["untested"] if each["why"] == "not-configured"]
    assert (entry["only_in"], drilled.report["catalogue"]["ran"]) == (["ticket"], 1)
    assert "Skipped 1 scenario in part" in drilled.stdout and "Incomplete for some tasks: 1" in drilled.stdout


def test_a_missing_call_is_for_the_config_only_if_the_application_has_tools(tmp_path):
    scenarios = ["rate-limited", "model-repeats-call", "effect-ack-lost"]
    without = drill_text(answers("plain"), tmp_path, *scenarios)
    assert reasons(without.report)["effect-ack-lost"] == "not-applicable"
    with_tools = drill_text(office().split("[tasks.note]")[0], tmp_path, *scenarios)
    assert {reasons(with_tools.report)[name] for name in scenarios[1:]} == {"not-configured"}


def test_what_was_asked_for_and_never_reached_is_told_apart(tmp_path):
    broken = drill_text(desk_config().replace("POST /refunds", "POST /refund"), tmp_path, "effect-ack-lost")
    why = reasons(broken.report)
    assert (why["effect-ack-lost"], why["rate-limited"]) == ("not-made", "not-asked")
