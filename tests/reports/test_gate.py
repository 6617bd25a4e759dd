"""`[gate]` and `[worksheet]`, from the config to the exit code and every report."""

import csv
from xml.etree import ElementTree

import pytest
from binary import drill_text
from desk_configs import desk_config
from gate_configs import ALLOW, WORKSHEET


def test_an_allowed_violation_passes_and_stays_visible_everywhere(tmp_path):
    result = drill_text(desk_config("refund-key") + ALLOW, tmp_path, "effect-ack-lost")

    assert (result.code, result.verdicts("effect-ack-lost")) == (0, {"violated"})
    files = [(result.out / name).read_text() for name in ["report.html", "report.md", "junit.xml"]]
    for text in [result.stdout, *files]:
        assert "happened twice" in text
        assert "Payments adds keys in PAY-12 (until 2999-01-31)" in text
    junit = ElementTree.parse(result.out / "junit.xml")
    assert (len(junit.findall(".//failure")), len(junit.findall(".//skipped"))) == (0, 1)


def test_an_expired_allowance_fails_and_an_unused_one_is_reported(tmp_path):
    unused = drill_text(desk_config() + ALLOW, tmp_path, "effect-ack-lost")
    assert (unused.code, "is unused" in unused.stdout) == (0, True)

    expired = drill_text(desk_config() + ALLOW.replace("2999", "2001"), tmp_path, "effect-ack-lost")
    assert (expired.code, "expired after 2001-01-31" in expired.stdout) == (1, True)
    assert ElementTree.parse(expired.out / "junit.xml").find(".//failure") is not None


def test_the_config_can_require_recovery_and_forbid_a_skip(tmp_path):
    assert drill_text(desk_config() + '[gate]\nrequire = "recovered"', tmp_path, "service-down").code == 1

    once = desk_config().replace("[app]", "[app]\nattempts = 1")
    scenarios = ["crash-after-effect", "effect-ack-lost"]
    assert drill_text(once, tmp_path, *scenarios).code == 0
    result = drill_text(once + '[gate]\nmust_run = ["crash-after-effect"]', tmp_path, *scenarios)
    assert (result.code, "`crash-after-effect` must run, and was skipped" in result.stdout) == (1, True)


def test_a_required_worksheet_passes_once_every_row_has_an_owner_and_evidence(tmp_path):
    scenarios = ["message-ack-lost", "create-ack-lost", "tool-result-ack-lost", "compaction-invents-id"]
    scenarios += ["compute-replaced", "effect-ack-lost"]
    short = drill_text(desk_config() + WORKSHEET, tmp_path, *scenarios)
    assert (short.code, "has 1 unresolved row: `artifacts`" in short.stdout) == (1, True), short.stdout

    whole = drill_text(desk_config() + WORKSHEET, tmp_path, *scenarios, "artifact-never-published")
    assert whole.code == 0, whole.stdout
    rows = {row["name"]: row for row in csv.DictReader((whole.out / "worksheet.csv").open())}
    assert list(rows["external-effects"].values()) == [
        *["external-effects", "External effects", "business", "payments", "the ledger", "read it back"],
        *["effect-ack-lost (1 passed)", "resolved", ""],
    ]
    assert (rows["audit-log"]["status"], rows["task-revision"]["status"]) == ("resolved", "unused")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (ALLOW.replace("duplicate-effect", "duplicate-efect"), "did you mean `duplicate-effect`?"),
        (ALLOW.replace("duplicate-effect", "blind-retry"), "is a warning"),
        (ALLOW.replace("effect-ack-lost", "baseline"), "cannot be allowed"),
        (ALLOW.replace("Payments adds keys in PAY-12", " "), "the reason is empty"),
        (ALLOW.replace("2999-01-31", '"next week"'), "is no date"),
        (ALLOW + 'task = "refnd"', "did you mean `refund`?"),
        ('[gate]\nmust_run = ["stream-rest"]', "did you mean `stream-reset`?"),
        ('[gate]\nrequire = "recoverd"', "did you mean `recovered`?"),
        ('[worksheet.ledger]\nevidence = ["efect-ack-lost"]', "did you mean `effect-ack-lost`?"),
    ],
)
def test_a_mistake_that_would_weaken_the_gate_is_refused(tmp_path, text, words):
    result = drill_text(desk_config() + text, tmp_path)
    assert (result.code, words in result.stderr) == (2, True), result.stderr
