"""The verdicts on the desks of examples/refund-desk."""

import pytest
from binary import ROOT, drill
from flaws.agents import FLAWS

DESKS = ROOT / "examples/refund-desk"

# Every other scenario must end in `recovered`.
CANNOT_FINISH = {
    "artifact-download-cut": "no download ever completes, so there is no receipt",
    "service-down": "the payment service never accepts the refund",
    "model-hides-tool-failure": "the payment service never accepts the refund",
    "effect-refused": "the payment service never accepts the refund",
    "provider-refuses": "the provider never accepts the message",
    "model-never-stops": "the desk cancels the turn at its limit, and does not ask again",
    "turn-cancelled": "someone meant the work to stop, and the desk does not ask again",
}

pytestmark = pytest.mark.long


# With no key, a write that may have arrived is never sent again.
IN_DOUBT = {"request-stalls", "effect-stalls", "provider-outage", "service-blips", "lookup-fails"}


def assert_passes(result, unfinished=frozenset()):
    assert result.code == 0, result.stdout
    assert result.verdicts() <= {"recovered", "failed-safely", "skipped"}
    assert result.scenarios("failed-safely") <= CANNOT_FINISH.keys() | unfinished
    assert result.checks() == set(), "not even a warning"


def test_the_careful_desk_recovers_wherever_it_can(tmp_path):
    careful = drill(DESKS / "careful", tmp_path)
    assert_passes(careful)
    assert careful.scenarios("failed-safely") == CANNOT_FINISH.keys()
    assert careful.scenarios("skipped").isdisjoint(flaw.scenario for flaw in FLAWS)


@pytest.mark.slow
def test_the_polling_desk_recovers_with_no_stream_and_no_key(tmp_path):
    polling = drill(DESKS / "polling", tmp_path)
    assert_passes(polling, IN_DOUBT)
    assert polling.scenarios("recovered") >= {"message-ack-lost", "effect-commits-late", "crash-after-effect"}
    entries = [entry for run in polling.runs() for entry in polling.history(run)]
    assert not any(entry["type"] == "subscribed" or entry.get("key") for entry in entries)


def test_the_naive_desk_is_caught_in_each_of_the_four_failures(tmp_path):
    caught = {
        "stream-ends-early": "false-success",
        "effect-ack-lost": "duplicate-effect",
        "compute-replaced": "lost-artifact",
        "tool-handler-down": "duplicate-session",
    }
    naive = drill(DESKS / "naive", tmp_path, *caught)
    assert naive.code == 1
    assert naive.verdicts("baseline") == {"recovered"}
    for scenario, check in caught.items():
        assert check in naive.checks(scenario), naive.stdout
