"""`faultdrill report`, and the files that every command leaves for CI and for a reviewer."""

import csv
import hashlib
import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from binary import Drill, drill, drill_text, faultdrill
from desk_configs import desk_config

SCENARIOS = ["effect-ack-lost", "stream-reset", "service-down", "executor-dies", "model-repeats-call"]


def report(out, *arguments, cwd=None):
    done = faultdrill("report", *arguments, "--out", out, cwd=cwd)
    return Drill(done.returncode, done.stdout, done.stderr, out)


def history(folder, scenario):
    return folder / f"runs/refund/{scenario}/history.jsonl"


def skipping(folder):
    """Adds a scenario for which the desk has no point."""
    (folder / "scenarios").mkdir()
    (folder / "scenarios/executor-dies.toml").write_text(
        'version = 1\nfaults = [{ do = "refuse", at = { role = "delete" } }]'
    )
    return folder


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    return drill_text(desk_config("refund-key"), skipping(tmp_path_factory.mktemp("flawed")), *SCENARIOS)


@pytest.fixture(scope="module")
def careful(tmp_path_factory):
    return drill_text(desk_config(), skipping(tmp_path_factory.mktemp("careful")), *SCENARIOS)


def copy_of(result, folder):
    return shutil.copytree(result.out, folder / "copy")


def test_the_histories_alone_give_the_same_reports_again(tmp_path):
    done = faultdrill("demo", "--out", "faultdrill-out", cwd=tmp_path)
    assert done.returncode == 0, done.stdout
    before = shutil.move(tmp_path / "faultdrill-out", tmp_path / "before")
    shutil.copytree(before / "runs", tmp_path / "bare/runs", ignore=shutil.ignore_patterns("*.toml", "*.txt"))

    again = faultdrill("report", "bare", cwd=tmp_path)

    assert again.returncode == 1, again.stderr
    for name in ["report.json", "junit.xml", "report.md", "worksheet.csv"]:
        assert (tmp_path / "faultdrill-out" / name).read_text() == (before / name).read_text(), name


def test_a_folder_is_judged_again_in_place_and_keeps_its_requirements(tmp_path):
    made = drill_text(desk_config(), tmp_path, "service-down", "--require", "recovered")
    runs = made.runs()
    again = report(made.out, made.out)
    assert (made.code, again.code, again.runs()) == (1, 1, runs)


def test_a_history_that_was_edited_proves_nothing_however_often_it_is_merged(flawed, tmp_path):
    folder = copy_of(flawed, tmp_path)
    for scenario in ["effect-ack-lost", "model-repeats-call"]:
        file = history(folder, scenario)
        before, _, after = file.read_text().rpartition('"effect":"refund"}')
        file.write_text(f'{before}"effect":"hidden"}}{after}')

    for source, out in [(folder, folder), (folder, tmp_path / "a"), (tmp_path / "a", tmp_path / "b")]:
        again = report(out, source)
        assert again.code == 3, again.stdout
        assert again.verdicts("effect-ack-lost") == {"inconclusive"}
        assert "no longer matches the digest" in again.stdout


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: shutil.rmtree(history(folder, "service-down").parent), "is missing"),
        (lambda folder: history(folder, "service-down").write_text('{"version":1,"ta'), "cannot be read"),
        (lambda folder: history(folder, "baseline").write_text(""), "cannot be read"),
        (lambda folder: (folder / "runs/index.json").unlink(), "may not have finished"),
        (
            lambda folder: shutil.copytree(folder / "runs/refund/service-down", folder / "runs/refund/extra"),
            "is not among those that were recorded",
        ),
    ],
)
def test_a_record_that_is_not_whole_cannot_pass(careful, tmp_path, damage, words):
    folder = copy_of(careful, tmp_path)
    assert report(tmp_path / "whole", folder).code == 0
    damage(folder)
    again = report(tmp_path / "out", folder)
    assert (again.code, words in again.report["gate"]["reason"]) == (3, True), again.stdout
    assert report(tmp_path / "twice", again.out).code == 3


def test_shards_merge_into_the_whole_and_never_pass_with_one_missing(careful, tmp_path):
    config = careful.out.parent / "faultdrill.toml"
    shards = [drill(config, tmp_path / f"s{i}", *SCENARIOS, "--shard", f"{i}/3").out for i in (1, 2, 3)]

    def outline(result):
        return [(run["dir"], run["point"], run["verdict"]) for run in result.runs()]

    merged = report(tmp_path / "all", *reversed(shards))
    assert (merged.code, outline(merged)) == (0, outline(careful))
    assert all((merged.out / run["dir"] / "scenario.toml").exists() for run in merged.runs())

    part = report(tmp_path / "part", shards[0], shards[2])
    assert (part.code, part.report["gate"]["reason"]) == (3, "shard 2 of 3 is missing")
    assert report(tmp_path / "still", part.out).code == 3
    assert report(tmp_path / "late", part.out, shards[1]).code == 0

    other = drill(config, tmp_path / "other", "service-down", "--shard", "2/3").out
    for folders, words in [
        ([shards[0], other], "not shards of one plan"),
        ([shards[0], careful.out], "not shards of one plan"),
        ([part.out, shards[0]], "both hold shard 1"),
        ([shards[0], shards[0]], "named twice"),
    ]:
        refused = report(merged.out, *folders)
        assert (refused.code, words in refused.stderr) == (2, True), refused.stderr
    assert outline(report(merged.out, merged.out)) == outline(careful)


def test_two_commands_on_one_config_merge_with_all_their_runs(careful, tmp_path):
    more = drill(careful.out.parent / "faultdrill.toml", tmp_path / "more", "service-down")
    merged = report(tmp_path / "out", careful.out, more.out)
    assert merged.code == 0
    assert len(merged.runs()) == len(careful.runs()) + 1
    assert len({run["dir"] for run in merged.runs("service-down")}) == 2


def test_wrong_folders_are_refused_and_nothing_is_lost(careful, flawed, tmp_path):
    folder = copy_of(careful, tmp_path)
    for arguments, words in [
        ([tmp_path / "nowhere"], "there is no folder"),
        ([tmp_path], "holds no saved runs"),
        ([history(careful.out, "baseline").parent], "that is one run"),
        ([careful.out, flawed.out], "different configs"),
        ([careful.out, folder], "would lose its runs"),
        ([flawed.out, "--against", folder], "would lose its runs"),
        ([flawed.out, "--against", tmp_path], "--against needs an earlier output folder"),
    ]:
        refused = report(folder, *arguments)
        assert (refused.code, words in refused.stderr) == (2, True), refused.stderr
        assert report(folder, folder).runs() == careful.runs()


def test_against_shows_what_is_new_fixed_and_unchanged(careful, flawed, tmp_path):
    def lists(result):
        against = result.report["against"]
        return {name: {each["scenario"] for each in against[name]} for name in ["new", "fixed", "unchanged"]}

    broken = flawed.scenarios("violated")
    mended = report(tmp_path / "a", careful.out, "--against", flawed.out)
    assert (mended.code, lists(mended)) == (0, {"new": set(), "fixed": broken, "unchanged": set()})
    assert "fixed: duplicate-effect in refund, effect-ack-lost" in mended.stdout
    assert "**fixed:** duplicate-effect" in (mended.out / "report.md").read_text()
    assert lists(report(tmp_path / "b", flawed.out, "--against", careful.out))["new"] == broken
    assert lists(report(tmp_path / "c", flawed.out, "--against", flawed.out))["unchanged"] == broken


def test_junit_keeps_to_the_common_schema(flawed, tmp_path):
    # Each element's required and other attributes in Jenkins's junit-10.xsd, as far as we use them.
    result = (set(), {"type", "message"})
    attributes = {
        "testsuites": (set(), {"name", "time", "tests", "failures", "errors"}),
        "testsuite": ({"name", "tests", "failures", "errors"}, {"time", "skipped"}),
        "testcase": ({"name"}, {"time", "classname"}),
        **dict.fromkeys(["failure", "error", "skipped"], result),
    }
    folder = copy_of(flawed, tmp_path)
    file = history(folder, "service-down")
    file.write_text(file.read_text().replace('"about":"', '"about":"Edited. ', 1))
    runs = report(folder, folder).runs()

    root = ElementTree.parse(folder / "junit.xml").getroot()
    for element in root.iter():
        required, optional = attributes[element.tag]
        assert required <= set(element.attrib) <= required | optional
    tags = {"violated": ["failure"], "inconclusive": ["error"], "skipped": ["skipped"]}
    expected = [tags.get(run["verdict"], []) for run in runs]
    assert [[child.tag for child in case] for case in root.iter("testcase")] == expected
    counts = [int(root[0].get(name)) for name in ["failures", "errors", "skipped"]]
    assert counts == [expected.count(tag) for tag in tags.values()] == [2, 1, 1]


def test_the_worksheet_is_written_even_when_nothing_ran(tmp_path):
    result = drill_text(desk_config().replace('"faultdrill"', '"no-such-program"'), tmp_path)
    rows = list(csv.DictReader((result.out / "worksheet.csv").open()))
    assert (result.code, len(rows), {row["status"] for row in rows}) == (3, 10, {"unresolved"})
    assert "since its baseline did not pass" in (result.out / "report.md").read_text()


def test_github_gets_a_summary_and_annotations(flawed, tmp_path):
    summary = tmp_path / "summary.md"
    summary.write_text("an earlier step\n")
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    done = faultdrill("report", flawed.out, "--out", tmp_path / "out", env=env)

    assert summary.read_text() == f"an earlier step\n{(tmp_path / 'out/report.md').read_text()}\n"
    commands = [line for line in done.stdout.splitlines() if line.startswith("::")]
    assert commands[0].startswith("::error title=faultdrill%3A 1. The refund happened twice (when a ")
    assert commands[-1] == "::error title=faultdrill%3A The gate failed::2 runs found a violation"
    assert "::error" not in flawed.stdout


def test_provenance_names_the_commit_the_config_and_each_history(tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *identity, *arguments], cwd=tmp_path, text=True).strip()

    def provenance():
        result = drill(config, tmp_path / "results/out", "baseline", "--seed", "7")
        (run,) = result.runs()
        assert run["digest"] == hashlib.sha256(history(result.out, "baseline").read_bytes()).hexdigest()
        assert result.report["seed"] == 7
        return result.report["provenance"][0]

    config = tmp_path / "faultdrill.toml"
    config.write_text(desk_config())
    git("init", "--quiet")
    git("add", ".")
    git("commit", "--quiet", "--message", "Start")

    provenance()
    clean = provenance()
    assert clean["git"] == {"commit": git("rev-parse", "HEAD"), "dirty": False}
    assert clean["command_line"][-3:] == ["baseline", "--seed", "7"]
    assert clean["faultdrill"] in faultdrill("--version").stdout
    config.write_text(desk_config() + "# A comment.\n")
    assert (provenance()["git"]["dirty"], provenance()["config_digest"]) == (True, clean["config_digest"])
    config.write_text(desk_config("refund-key"))
    assert provenance()["config_digest"] != clean["config_digest"]


def test_an_interrupted_command_stays_unproven(careful, tmp_path):
    index = copy_of(careful, tmp_path) / "runs/index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"unfinished": 4}))
    again = report(tmp_path / "out", tmp_path / "copy")
    assert (again.code, again.report["gate"]["reason"]) == (3, "the drill was interrupted with 4 runs to go")


def test_workflow_commands_stay_text_in_logs_replays_and_errors(tmp_path):
    quoted = json.dumps("A-1042\n::error::forged ##[error]forged \x1b[2J")
    config = desk_config().replace('"Refunded A-1042. The receipt is ready."', quoted)
    logged = drill_text(config.replace("tasks.refund", f"tasks.{quoted}"), tmp_path, "baseline", "-vv")
    replayed = faultdrill("replay", logged.out / logged.runs()[0]["dir"], "--out", tmp_path / "again")
    refused = drill_text(f"{config}{quoted} = 1", tmp_path)
    for done in [logged, replayed, refused]:
        shown = done.stdout + done.stderr
        assert ("forged" in shown, "##[" in shown, "\x1b" in shown) == (True, False, False), shown
        assert not [line for line in shown.splitlines() if line.lstrip().startswith("::")]
