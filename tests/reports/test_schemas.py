"""The published JSON Schemas, against the types and against real files."""

import json
import tomllib

import pytest
from binary import ROOT, drill_text, faultdrill
from desk_configs import desk_config
from gate_configs import ALLOW, WORKSHEET
from jsonschema import Draft202012Validator

SCHEMAS = ROOT / "docs/schemas"


def mistakes(name, document):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    return [error.message[:300] for error in Draft202012Validator(schema).iter_errors(document)]


def from_toml(text):
    """As JSON has it, where a date is a string."""
    return json.loads(json.dumps(tomllib.loads(text), default=str))


def test_the_published_schemas_are_those_of_the_types(tmp_path):
    assert faultdrill("__schemas", tmp_path).returncode == 0
    generated = {file.name: file.read_text() for file in tmp_path.iterdir()}
    published = {file.name: file.read_text() for file in SCHEMAS.iterdir()}
    stale = [name for name in generated | published if generated.get(name) != published.get(name)]
    assert stale == [], "run: target/debug/faultdrill __schemas docs/schemas"
    for text in generated.values():
        Draft202012Validator.check_schema(json.loads(text))


def test_every_example_config_and_built_in_scenario_fits():
    configs = [file for file in ROOT.glob("examples/**/faultdrill.toml") if "node_modules" not in file.parts]
    scenarios = list(ROOT.glob("scenarios/catalogue/*.toml"))
    assert configs and scenarios
    for name, files in [("config", configs), ("scenario", scenarios)]:
        for file in files:
            assert mistakes(name, from_toml(file.read_text())) == [], file
    assert mistakes("config", from_toml(desk_config() + WORKSHEET + ALLOW)) == []


def test_saved_histories_and_reports_fit_their_schemas(tmp_path):
    scenarios = ["effect-ack-lost", "crash-after-effect", "compute-replaced", "state-forgotten"]
    made = drill_text(desk_config("refund-key") + WORKSHEET + ALLOW, tmp_path, *scenarios, "--repeat", "2")
    faultdrill("report", made.out, "--out", made.out, "--against", made.out)

    assert made.report["against"]["unchanged"]
    assert mistakes("report", made.report) == []
    schema = Draft202012Validator(json.loads((SCHEMAS / "history.schema.json").read_text()))
    for run in [run for run in made.runs() if run.get("repeat") != 2]:
        folder = made.out / run["dir"]
        assert mistakes("scenario", from_toml((folder / "scenario.toml").read_text())) == []
        for line in (folder / "history.jsonl").read_text().splitlines():
            assert schema.is_valid(json.loads(line)), line


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("config", from_toml(desk_config().replace("deadline", "dedline"))),
        ("config", from_toml(desk_config() + '[gate]\nrequire = "everything"')),
        ("scenario", {"version": 1, "faults": [{"do": "explode", "at": {"role": "call"}}]}),
        ("scenario", {"version": 1, "faults": [{"do": "refuse", "at": {"role": "call"}, "times": 0}]}),
        ("history", {"seq": 0, "ms": 0, "type": "commit"}),
        ("report", {"version": 1, "runs": []}),
    ],
)
def test_an_invalid_file_does_not_fit_its_schema(name, document):
    assert mistakes(name, document)
