"""Files of every released format version still open whole, and a newer version is refused by name."""

import json
import shutil
import tomllib

import pytest
from binary import ROOT, drill, faultdrill

V1 = ROOT / "tests/formats/v1"
RUN = "runs/refund/lost-twice"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(V1, tmp_path / "v1")


def read(path):
    return json.loads(path.read_text())


def header(run_folder):
    return json.loads((run_folder / "history.jsonl").read_text().partition("\n")[0])


def lost(old, new, at=""):
    """The places at which `new` lacks or has changed something of `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [place for key in old for place in lost(old[key], new.get(key), f"{at}/{key}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [
            place for n, pair in enumerate(zip(old, new, strict=True)) for place in lost(*pair, f"{at}/{n}")
        ]
    return [] if old == new else [at]


def judgement(report):
    """What is promised of a run. The wording of its findings is not, and warnings may be added."""

    def violations(run):
        found = [finding for finding in run["findings"] if finding["severity"] == "violation"]
        return {finding["check"]: [line["seq"] for line in finding["evidence"]] for finding in found}

    keys = ["task", "scenario", "verdict", "claim", "dir", "digest", "millis"]
    return [[*(run[key] for key in keys), violations(run)] for run in report["runs"]]


def test_the_config_and_the_scenario_mean_what_they_meant(folder):
    result = drill(folder, folder / "out", "lost-twice")
    assert (result.code, result.verdicts("lost-twice")) == (1, {"violated"}), result.stdout
    then, now = header(V1 / "saved" / RUN), header(result.out / RUN)
    assert lost(then["config"], now["config"]) == lost(then["faults"], now["faults"]) == []
    assert then["config"].keys() >= tomllib.loads((V1 / "faultdrill.toml").read_text()).keys()


def test_the_histories_are_judged_as_they_were_and_the_report_is_compared(folder):
    done = faultdrill("report", "saved", "--against", "saved/report.json", "--out", "again", cwd=folder)
    then, now = read(V1 / "saved/report.json"), read(folder / "again/report.json")
    assert done.returncode == 1 and judgement(now) == judgement(then)
    assert now.keys() >= then.keys() and all(now["runs"][1].keys() >= run.keys() for run in then["runs"][1:])
    assert lost(then["provenance"], now["provenance"]) == []
    assert [violation["check"] for violation in now["against"]["unchanged"]] == ["duplicate-effect"]
    assert now["against"]["new"] == now["against"]["fixed"] == []


@pytest.mark.parametrize(("saved", "groups"), [("chat", {"service", "provider"}), ("explore", {"crash"})])
def test_histories_that_were_saved_without_a_group_get_one(saved, groups, tmp_path):
    faultdrill("report", V1 / saved / "saved", "--out", tmp_path / "again")
    problems = read(tmp_path / "again/report.json")["problems"]
    assert {problem["group"] for problem in problems} == groups
    assert problems[0]["summary"] == "The refund happened twice"


def test_the_saved_run_is_replayed(folder):
    done = faultdrill("replay", f"saved/{RUN}", "--config", ".", "--out", "again", cwd=folder)
    (run,) = read(folder / "again/report.json")["runs"]
    assert (done.returncode, run["verdict"]) == (1, "violated"), done.stdout + done.stderr
    assert "duplicate-effect" in [finding["check"] for finding in run["findings"]]


def names(schema, at):
    """Each key, with `!` after one that is required, and each name that a value may be."""
    if not isinstance(schema, dict):
        return
    if tag := schema.get("properties", {}).get("type", {}).get("const"):
        at = f"{at}[{tag}]"
    for key, field in schema.get("properties", {}).items():
        yield f"{at}.{key}" + "!" * (key in schema.get("required", []))
        yield from names(field, f"{at}.{key}") if key != "type" else []
    yield from (f"{at}={name}" for name in [*schema.get("enum", []), *filter(None, [schema.get("const")])])
    for part in [*schema.get("anyOf", []), *schema.get("oneOf", []), schema.get("items")]:
        yield from names(part, at)


def current_names():
    found = set()
    for file in (ROOT / "docs/schemas").iterdir():
        schema = read(file)
        for name, kind in ({schema["title"]: schema} | schema["$defs"]).items():
            found |= set(names(kind, name))
    return found


def test_no_key_or_name_is_gone_and_no_old_table_needs_a_new_key():
    promised = {name for file in V1.glob("names*.txt") for name in file.read_text().split()}
    current = current_names()
    assert {name for name in promised if not {name, name.rstrip("!")} & current} == set()
    tables = {name.rpartition(".")[0] for name in promised}
    assert {
        name for name in current - promised if name[-1] == "!" and name.rpartition(".")[0] in tables
    } == set()


def test_each_kind_of_entry_has_a_fixture():
    kinds = {name[6:].partition("]")[0] for name in current_names() if name.startswith("Entry[")}
    lines = [line for file in V1.glob("**/history.jsonl") for line in file.read_text().splitlines()[1:]]
    assert kinds == {json.loads(line)["type"] for line in lines}


@pytest.mark.parametrize(
    ("file", "arguments", "name", "code"),
    [
        ("faultdrill.toml", ["run"], "config", 2),
        ("scenarios/lost-twice.toml", ["run"], "scenario", 2),
        (f"saved/{RUN}/history.jsonl", ["replay", f"saved/{RUN}"], "history", 2),
        (f"saved/{RUN}/history.jsonl", ["report", "saved"], "history", 3),
        ("saved/runs/index.json", ["report", "saved"], "index", 2),
        ("saved/report.json", ["report", "saved", "--against", "saved"], "report", 2),
    ],
)
def test_a_newer_version_is_refused_by_name(file, arguments, name, code, folder):
    # Nothing else in it need be as we know it.
    newer = "shape = 'new'\nversion = 2" if file.endswith("toml") else '{"runs": 7, "version": 2}\n'
    (folder / file).write_text(newer)
    done = faultdrill(*arguments, cwd=folder)
    said = " ".join((done.stdout + done.stderr).split())
    assert done.returncode == code and file in said
    assert f"this is {name} version 2" in said and "upgrade faultdrill" in said


def test_a_later_releases_added_fields_are_passed_over_and_its_new_entries_are_not(folder):
    file = folder / "saved" / RUN / "history.jsonl"
    lines = [json.loads(line) | {"added": 1} for line in file.read_text().splitlines()]
    lines[0]["provenance"]["faultdrill"] = "99.0.0"
    file.write_text("\n".join(map(json.dumps, lines)))
    assert faultdrill("report", "saved", cwd=folder).returncode == 1

    lines[-1]["type"] = "invented"
    file.write_text("\n".join(map(json.dumps, lines)))
    done = faultdrill("replay", file, cwd=folder)
    assert (
        done.returncode == 2 and "`invented`" in done.stderr and "written by faultdrill 99.0.0" in done.stderr
    )
