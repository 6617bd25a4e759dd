"""`@GROUP`, on the command line and in the config."""

import re

import pytest
from binary import drill_text, faultdrill
from desk_configs import desk_config
from office_configs import allow, office
from styled_configs import scenario

GROUPS = {"connection", "provider", "service", "crash", "compute", "model", "user"}
NOTE = ["--task", "note"]


@pytest.fixture(scope="module")
def catalogue():
    scenarios = faultdrill("list").stdout.partition("Faults\n")[0]
    return dict(re.findall(r"(?m)^  (\S+) +(?:@(\w+))?", scenarios))


def test_every_built_in_scenario_has_a_group(catalogue):
    assert set(catalogue.values()) == GROUPS


def test_a_group_selects_its_scenarios_and_the_users_own_that_declare_it(catalogue, tmp_path):
    for name in ["mine", "loose", "tool-handler-down"]:
        scenario(tmp_path, name, 'do = "kill-app"\nat.role = "message"')
    file = tmp_path / "scenarios/mine.toml"
    file.write_text('group = "crash"\n' + file.read_text())
    drilled = drill_text(office("notes"), tmp_path, "@crash", "crash-after-effect", "rate-limited", *NOTE)
    crashes = {name for name, group in catalogue.items() if group == "crash"}
    assert {run["scenario"] for run in drilled.runs()} == crashes | {"mine", "rate-limited", "baseline"}
    assert len(drilled.runs("crash-after-effect")) == 1


def test_a_group_keeps_the_exemption_from_recovered_that_a_name_removes(tmp_path):
    drilled = drill_text(office("notes"), tmp_path, "@provider", "provider-outage", *NOTE)
    exempt = {run["scenario"] for run in drilled.runs() if run.get("must_recover") is False}
    assert "provider-refuses" in exempt and "provider-outage" not in exempt


def test_an_allowance_for_a_group_excuses_no_other(tmp_path):
    config = office() + allow("@model")
    assert drill_text(config, tmp_path, "model-repeats-call", *NOTE).code == 0
    drilled = drill_text(config, tmp_path, "model-repeats-call", "effect-ack-lost", *NOTE)
    problems = [(problem["group"], "allowed" in problem) for problem in drilled.report["problems"]]
    assert (drilled.code, problems) == (1, [("service", False), ("model", True)])


@pytest.mark.parametrize(
    ("app", "entry", "words"),
    [
        ("", "@crash", "The gate passed"),
        ("attempts = 1", "refund/@crash", "`crash-after-effect` of `@crash` must run, and was skipped"),
    ],
)
def test_a_group_that_must_run_may_not_lack_config(app, entry, words, tmp_path):
    config = desk_config().replace("[app]", f"[app]\n{app}") + f'[gate]\nmust_run = ["{entry}"]'
    assert words in drill_text(config, tmp_path, "@crash", "rate-limited").stdout


def test_a_group_that_must_run_fails_if_none_of_it_applies(tmp_path):
    drilled = drill_text(
        office() + '[gate]\nmust_run = ["@compute"]', tmp_path, "@compute", "rate-limited", *NOTE
    )
    assert drilled.code == 1 and "must run, and was skipped" in drilled.stdout


def test_a_group_can_be_the_evidence_of_a_row(tmp_path):
    config = office("notes") + '[worksheet.notes]\nowner = "support"\nevidence = ["@service"]'
    row = drill_text(config, tmp_path, "effect-ack-lost", "rate-limited", *NOTE).report["worksheet"][-1]
    assert (row["status"], [each["scenario"] for each in row["evidence"]]) == (
        "resolved",
        ["effect-ack-lost"],
    )


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("", ["@servce"], "did you mean `@service`?"),
        ("", ["service"], "write `@service`"),
        (allow("@modl"), [], "did you mean `@model`?"),
        ('[gate]\nmust_run = ["@crsh"]', [], "did you mean `@crash`?"),
        (allow("*", more='effect = "notce"'), [], "did you mean `notice`?"),
        (allow("*", more='effect = "refund"\ntask = "note"'), [], "task `note` has no effect `refund`"),
    ],
)
def test_a_mistake_is_refused_with_its_fix(text, arguments, words, tmp_path):
    drilled = drill_text(office() + text, tmp_path, *arguments)
    assert drilled.code == 2 and words in drilled.stderr, drilled.stderr


def test_serve_takes_no_group(tmp_path):
    done = faultdrill("serve", "@service", cwd=tmp_path)
    assert done.returncode == 2 and "plays one scenario" in done.stderr
