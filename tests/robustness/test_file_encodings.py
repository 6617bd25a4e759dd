"""Files as people save them give the same result as clean ones."""

import json
import shutil

import pytest
from binary import drill, drill_text, faultdrill
from desk_configs import desk_config
from init_inputs import CHAT, SHOP, init

FORMS = {
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16-le": lambda text: f"\ufeff{text}".replace("\n", "\r\n").encode("utf-16-le"),
    "utf-16-be": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "spaces": lambda text: ("\n\t" + text.replace("\n", " \t\n\n\t").rstrip()).encode(),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
SCENARIO = """version = 1
about = "Réponse perdue, 応答なし"
[[faults]]
do = "lose-ack"
at = { route = "POST /refunds" }
"""


def understood(result, scenario):
    """The config and the faults as a run's history has them."""
    (run,) = result.runs(scenario)
    header = json.loads((result.out / run["dir"] / "history.jsonl").read_text().partition("\n")[0])
    return header["config"], header["faults"], header["about"], run["verdict"]


def drill_files(folder, config, scenario):
    (folder / "scenarios").mkdir(parents=True)
    (folder / "faultdrill.toml").write_bytes(config)
    (folder / "scenarios/perdu é.toml").write_bytes(scenario)
    return drill(folder, folder / "the out", "perdu é")


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return drill_files(
        tmp_path_factory.mktemp("clean"), desk_config("refund-key").encode(), SCENARIO.encode()
    )


@every_form
def test_a_config_and_a_scenario_are_read_in_each_encoding(form, clean, tmp_path):
    result = drill_files(tmp_path / "Mes données 2", form(desk_config("refund-key")), form(SCENARIO))
    assert understood(result, "perdu é") == understood(clean, "perdu é")
    assert result.verdicts("perdu é") == {"violated"}


@pytest.mark.parametrize(
    ("deadline", "meant"), [("30 s", "30s"), ("1.5s", "1.5s"), ("1m30s", "90s"), ("2 Min", "120s")]
)
def test_routes_and_durations_are_read_in_each_spelling(deadline, meant, tmp_path):
    config = desk_config().replace('"3s"', f'"{deadline}"').replace("POST /refunds", " post\t/refunds/ ")
    result = drill_text(config, tmp_path, "baseline")
    assert understood(result, "baseline")[0]["app"]["deadline"] == meant
    assert [entry["effect"] for entry in result.history(result.runs()[0]) if entry["type"] == "commit"] == [
        "refund"
    ]


def test_a_segment_in_braces_is_any_segment(tmp_path):
    config = desk_config().replace("POST /refunds", "POST /{collection}")
    assert drill_text(config, tmp_path, "baseline").verdicts() == {"recovered"}


def test_a_text_of_several_lines_has_the_same_line_ends_everywhere(tmp_path):
    config = desk_config().replace('"A-1042: 42.00 refunded"', '"""Reçu\nA-1042\n"""')
    (tmp_path / "faultdrill.toml").write_bytes(FORMS["bom-crlf"](config))
    config, *_, verdict = understood(drill(tmp_path, tmp_path / "out", "baseline"), "baseline")
    assert (config["tasks"]["refund"]["model"][2]["text"], verdict) == ("Reçu\nA-1042\n", "recovered")


def test_what_only_looks_like_a_windows_path_is_taken(tmp_path):
    config = desk_config().replace('"A-1042: 42.00 refunded"', r'"Saved\nreceipt.txt"')
    config = config.replace(
        "[app]", "[app]\n" + r"""env = { A = 'C:\temp', B = "C:\\temp", C = "Q:\nand A" }"""
    )
    assert drill_text(config, tmp_path, "baseline").verdicts() == {"recovered"}


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16-le", 1)])
def test_another_encoding_is_named_with_its_line(encoding, line, tmp_path):
    (tmp_path / "faultdrill.toml").write_bytes(desk_config().replace("\n", "\n# Café", 1).encode(encoding))
    done = faultdrill("run", cwd=tmp_path)
    assert done.returncode == 2 and f"line {line} is not UTF-8 text; save the file as UTF-8" in done.stderr


@every_form
def test_a_saved_conversation_is_read_in_each_encoding(form, tmp_path):
    (tmp_path / "le chat.json").write_bytes(form(json.dumps({"messages": CHAT}, indent=1)))
    _, config = init(tmp_path, "--from", "le chat.json", "--", "python", SHOP, "plain", "Any message")
    assert config["tasks"]["main"]["message"] == "Refund B-7"


@every_form
def test_a_saved_folder_is_judged_compared_and_replayed(form, clean, tmp_path):
    saved = shutil.copytree(clean.out, tmp_path / "saved runs")
    for file in [*saved.rglob("*.jsonl"), *saved.rglob("*.json")]:
        file.write_bytes(form(file.read_text()))

    done = faultdrill("report", saved, "--against", saved, "--out", tmp_path / "again")
    again = json.loads((tmp_path / "again/report.json").read_text())
    assert (done.returncode, again["runs"], again["gate"]) == (1, clean.runs(), clean.report["gate"])
    assert again["against"]["unchanged"] and not again["against"]["new"]
    assert faultdrill("replay", saved / clean.runs()[1]["dir"], cwd=tmp_path).returncode == 1
