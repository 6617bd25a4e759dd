"""One ranked list of problems, from the runs to every format."""

import re
from collections import Counter

import pytest
from binary import drill_text
from desk_configs import desk_on
from office_configs import allow, office
from styled_configs import scenario

SCENARIOS = ["effect-ack-lost", "effect-gateway-timeout", "model-repeats-call", "model-hides-tool-failure"]
ONE_REFUND = ["--task", "large-refund"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return drill_text(
        office(), tmp_path_factory.mktemp("problems"), *SCENARIOS, env={"GITHUB_ACTIONS": "true"}
    )


def listed(drilled):
    return [(problem["summary"], problem["group"]) for problem in drilled.report["problems"]]


def test_the_refund_leads_although_its_tasks_and_its_effect_come_last(result):
    assert listed(result)[:6] == [
        ("The refund happened twice", "service"),
        ("The refund happened twice", "model"),
        ("The note happened twice", "service"),
        ("The note happened twice", "model"),
        ("The ticket happened twice", "service"),
        ("The ticket happened twice", "model"),
    ]
    assert {problem["check"] for problem in result.report["problems"][6:]} == {"false-success"}


def test_the_tasks_and_the_effects_of_one_call_are_one_problem(result):
    first = result.report["problems"][0]
    assert (first["effects"], set(first["tasks"])) == (["refund", "notice"], {"small-refund", "large-refund"})
    doubled = [run for run in result.runs() if run.get("group") == "service" and "refund" in run["task"]]
    assert sorted(first["runs"]) == sorted(run["dir"] for run in doubled) and len(doubled) == 8
    simplest = next(run for run in doubled if run["dir"] == first["runs"][0])
    assert "effect `refund` happened twice" in first["message"] == simplest["findings"][0]["message"]
    assert "idempotency key" in first["fix"]


def test_every_format_has_the_same_list(result):
    summaries = [f"{number}. {summary}" for number, (summary, _) in enumerate(listed(result), 1)]
    markdown, page = ((result.out / name).read_text() for name in ["report.md", "report.html"])
    for text, pattern in [
        (result.stdout, r"(?m)^(\d+\. [^;(]+?)(?:;| \()"),
        (markdown, r"(?m)^#### (\d+\. [^;\n]+)"),
        (page, r"<h3>(\d+\. [^;<]+?)(?:;| <span)"),
        (result.stdout.replace("%2C", ","), r"(?m)^::error title=faultdrill%3A (\d+\. [^;(]+?)(?:;| \()"),
    ]:
        assert re.findall(pattern, text) == summaries
    assert re.findall(r"(?m)^### (.*)", markdown)[0] == "Problems"
    assert "The refund happened twice" in result.stdout.splitlines()[0]
    assert (
        "1. The refund happened twice; it also affects `notice` "
        "(8 runs, when a service failed; `refund` in 4 of them, and in 6 in all groups)" in result.stdout
    )


def test_the_terminal_has_the_table_then_problems_then_blind_spots_then_the_verdict(tmp_path):
    config = re.sub(r"effects.notice.*\n", "", office())
    shown = drill_text(config, tmp_path, *SCENARIOS, "executor-dies", *ONE_REFUND).stdout
    marks = [
        "task large-refund",
        "Skipped 1",
        "1. The refund",
        "? blind spot",
        "The worst of",
        "The gate failed",
    ]
    places = [shown.index(mark) for mark in marks]
    assert places == sorted(places) and "executor-dies" not in shown


def test_what_has_been_seen_comes_before_what_is_supposed(tmp_path):
    fault = 'do = "lose-ack"\nat.effect = "refund"'
    for name, keys in [
        ("a", 'group = "connection"'),
        ("b", 'group = "user"\nseen = ["an incident"]'),
        ("c", ""),
    ]:
        scenario(tmp_path, name, fault)
        file = tmp_path / f"scenarios/{name}.toml"
        file.write_text(f"{keys}\n{file.read_text()}")
    drilled = drill_text(office(), tmp_path, "a", "b", "c", *ONE_REFUND)
    assert drilled.report["problems"][0]["group"] == "user"
    assert Counter(group for _, group in listed(drilled)) == Counter(["user", "connection", None])
    assert "in a scenario of your own" in drilled.stdout


def test_a_finding_that_needs_another_fix_is_shown_with_its_problem(tmp_path):
    drilled = drill_text(
        desk_on("agents", "read-timeout"), tmp_path, "stream-stalls", "stream-stalls-with-pings"
    )
    (problem,) = drilled.report["problems"]
    fixes = {
        finding["fix"] for run in drilled.runs() for finding in run["findings"] if finding["check"] == "hang"
    }
    assert len(fixes) > 1 and problem["fix"] in fixes and all(fix in drilled.stdout for fix in fixes)
    for name in ["report.md", "report.html"]:
        assert "Also, " in (drilled.out / name).read_text()


def test_forty_like_writes_are_one_line(tmp_path):
    fault = 'do = "error"\nstatus = 504\napplied = true\ntimes = 39\nat.effect = "refund"'
    drilled = drill_text(office(), tmp_path, scenario(tmp_path, "gateway", fault), *ONE_REFUND)
    assert "1. The refund happened 40 times" in drilled.stdout
    for text in [drilled.stdout, (drilled.out / "report.md").read_text()]:
        (line,) = [line for line in text.splitlines() if "saves POST /refunds" in line]
        assert "and 39 more like it" in line
    assert len(drilled.runs("gateway")[0]["findings"][0]["evidence"]) == 40


@pytest.mark.long
@pytest.mark.parametrize("command", [["sweep"], ["explore", "--runs", "30"]])
def test_the_counts_of_a_sweep_and_an_exploration_are_those_of_their_runs(command, tmp_path):
    config = desk_on("chat", "refund-key", "check-turn", streamed=False).replace('deadline = "3s"', "")
    drilled = drill_text(config, tmp_path, *command[1:], "--seed", "1", command=command[0])
    found = {
        (finding["check"], run["group"], run["dir"])
        for run in drilled.runs()
        for finding in run["findings"]
        if finding["severity"] == "violation"
    }
    problems = drilled.report["problems"]
    assert {(each["check"], each["group"], run) for each in problems for run in each["runs"]} == found
    assert problems[0]["summary"] == "The refund happened twice" and drilled.report["causes"]
    for number, problem in enumerate(problems, 1):
        assert f"{number}. {problem['summary']} ({len(problem['runs'])} run" in drilled.stdout
    if command == ["sweep"]:
        assert {"duplicate-effect", "false-success"} <= {problem["check"] for problem in problems}
        assert {"service", "provider", "crash", "model"} <= {problem["group"] for problem in problems}
        made = [run for run in drilled.runs() if run["verdict"] != "skipped"]
        assert 0 < len(re.findall(r"(?m)^\[\d+/", drilled.stderr)) < len(made) / 2


def test_an_allowance_for_one_effect_does_not_excuse_another(tmp_path):
    gate = allow("*", more='effect = "notice"')
    drilled = drill_text(office() + gate, tmp_path, "model-repeats-call", *ONE_REFUND)
    problems = [(problem["effects"], "allowed" in problem) for problem in drilled.report["problems"]]
    assert (drilled.code, problems) == (1, [(["refund"], False), (["notice"], True)])
    assert "`duplicate-effect` on `notice` in any scenario" in drilled.stdout

    keyed = drill_text(office("refunds") + gate, tmp_path, "model-repeats-call", *ONE_REFUND)
    assert keyed.code == 0 and "1 recovered, 1 allowed." in keyed.stdout and "violated" not in keyed.stdout
    assert drill_text(office() + allow("*"), tmp_path, "model-repeats-call", *ONE_REFUND).code == 0


def test_a_violation_unresolves_the_row_that_it_harmed_wherever_its_fault_struck(tmp_path):
    def row(config):
        owned = config + '[worksheet.external-effects]\nowner = "payments"'
        drilled = drill_text(owned, tmp_path, "service-blips", "model-repeats-call", *ONE_REFUND)
        (row,) = [row for row in drilled.report["worksheet"] if row["name"] == "external-effects"]
        assert all("Tested by" in each["about"] for each in drilled.report["worksheet"])
        return row, (drilled.out / "report.md").read_text()

    harmed, _ = row(office())
    assert harmed["status"] == "unresolved" and "harmed: The refund happened twice" in harmed["why"]
    sound, markdown = row(office("refunds", "notices"))
    assert sound["status"] == "resolved" and "resolved: it has an owner, 2 runs passed" in markdown
    assert row(office() + allow("@model"))[0]["status"] == "resolved"
