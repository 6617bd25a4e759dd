"""What the user hears is the claim: the desks of examples/voice-desk, and other voice applications."""

import pytest
from binary import ROOT, drill, drill_text
from server_configs import example_without
from socket_configs import socket_config, with_own_agent

DESKS = ROOT / "examples/voice-desk"
pytestmark = pytest.mark.long

NAIVE, CONFIG = "naive/desk.py", "naive/faultdrill.toml"
WORK = "        result = await asyncio.to_thread(carry_out, self.said)\n"
UNTIL_HEARD = "        while result not in self.heard:\n            await asyncio.sleep(0.01)\n"
CHANGES = {
    "stays-on": [(NAIVE, "return bool(self.jobs) and", "return False and")],
    "no-lookup": [(NAIVE, "    send(f\"{os.environ['ORDERS_URL']}/orders/{order}\")\n", "")],
    "speaks-first": [
        (NAIVE, WORK, '        result = "Your refund for order A-1042 is done."\n'),
        (NAIVE, "        return result\n", f"{UNTIL_HEARD}{WORK}        return result\n"),
    ],
    "no-matcher": [(CONFIG, "claims.finished", "# claims.finished")],
}


def changed(folder, change, *arguments):
    config = example_without("voice-desk", CHANGES)(folder, [change]).parent / CONFIG
    return drill(config, folder / "out", "--task", "refund", *arguments)


def messages(result, scenario):
    return {finding["message"] for run in result.runs(scenario) for finding in run["findings"]}


def test_the_naive_desk_refunds_twice_announces_a_failed_refund_and_speaks_a_stale_result(tmp_path):
    naive = drill(DESKS / "naive", tmp_path, "voice-drops-during-work", "service-down", "task-revised")
    assert naive.verdicts("baseline") == {"recovered"}
    assert naive.checks("voice-drops-during-work") == {"duplicate-effect"}, naive.stdout
    assert naive.checks("service-down") == {"false-success"}, naive.stdout
    assert messages(naive, "task-revised") == {
        "effect `refund` happened after the user had said their revision",
        "the result of the old request was spoken after the user had said their revision",
    }


def test_after_a_drop_the_careful_desk_restores_and_tells_the_user_once(tmp_path):
    careful = drill(DESKS / "careful", tmp_path, "voice-drops-during-work")
    assert careful.verdicts() == {"recovered"}, careful.stdout
    for run in careful.runs("voice-drops-during-work"):
        history = careful.history(run)
        assert any(entry.get("target", "").endswith("/fork") for entry in history)
        assert sum("is done" in entry["text"] for entry in history if entry["type"] == "speech") == 1


@pytest.mark.slow
def test_the_careful_desk_passes_the_catalogue(tmp_path):
    careful = drill(DESKS / "careful", tmp_path, "--require", "checked")
    assert (careful.code, careful.checks()) == (0, set()), careful.stdout


def test_an_old_result_is_not_stale_if_its_write_was_already_on_its_way(tmp_path):
    result = changed(tmp_path, "no-lookup", "task-revised")
    assert result.verdicts("task-revised") == {"recovered"}, result.stdout


def test_words_must_be_true_as_they_are_spoken(tmp_path):
    result = changed(tmp_path, "speaks-first", "baseline")
    assert result.checks("baseline") == {"false-success"}, result.stdout
    assert any(entry["type"] == "commit" for entry in result.history(result.runs()[0]))


def test_the_user_hangs_up_once_they_have_heard_a_claim(tmp_path):
    result = changed(tmp_path, "stays-on", "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout
    (outcome,) = [entry for entry in result.history(result.runs()[0]) if entry["type"] == "outcome"]
    assert outcome["evidence"]["hung_up"]


def test_speech_that_no_matcher_reads_is_a_blind_spot(tmp_path):
    result = changed(tmp_path, "no-matcher", "--require", "checked", "stream-keepalive")
    assert result.code != 0 and "no claim is read from what the user hears" in result.stdout, result.stdout


@pytest.mark.parametrize(
    ("refunds", "stale"),
    [
        (True, "effect `refund` happened after the user had said their revision"),
        (False, "the result of the old request was spoken after the user had said their revision"),
    ],
)
def test_a_revision_is_spoken_in_the_same_call_while_the_applications_own_agent_works(
    refunds, stale, tmp_path
):
    for without, found in [((), set()), (("revision",), {stale})]:
        result = drill_text(with_own_agent(*without, refunds=refunds), tmp_path, "task-revised")
        assert result.verdicts("task-revised") == {"violated" if found else "recovered"}, result.stdout
        assert messages(result, "task-revised") >= found
        for run in result.runs("task-revised"):
            assert len({entry["session"] for entry in result.history(run) if entry["type"] == "speech"}) == 1


def test_on_webrtc_the_user_leaves_a_session_whose_creation_was_not_acknowledged(tmp_path):
    result = drill_text(socket_config("sideband"), tmp_path, "create-ack-lost")
    assert result.verdicts("create-ack-lost") == {"recovered"}, result.stdout
    history = result.history(result.runs("create-ack-lost")[0])
    assert [entry["via"] for entry in history if entry["type"] == "attempt"] == ["run"]
