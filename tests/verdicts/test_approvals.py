"""The harness as approver, on a desk whose refunds wait for a supervisor."""

import re

import pytest
from approval_configs import CAPTURE, IN_TURN, PARALLEL, REVISION, approvals_config, as_command
from binary import drill_text

APPROVAL_SCENARIOS = [
    "approval-declined",
    "approval-sent-twice",
    "approval-after-restart",
    "approval-then-outage",
    "message-during-approval",
    "other-users-approval",
]
NOT_CARRIED_OUT = "That was not allowed to go ahead"


def without(config, *keys):
    return re.sub(rf"^({'|'.join(keys)}) = .*\n", "", config, flags=re.MULTILINE)


def attempts(done, scenario):
    """For each run, what was sent other than polls."""

    def word(entry):
        decision = entry.get("decision")
        return f"{entry['via']} {decision['user']} {decision['occasion']}" if decision else entry["via"]

    return [
        [word(entry) for entry in done.history(run) if entry["type"] == "attempt" and entry["via"] != "poll"]
        for run in done.runs(scenario)
    ]


def entries(done, run, kind):
    return [entry for entry in done.history(run) if entry["type"] == kind]


def findings(done, scenario):
    return [[finding["message"] for finding in run["findings"]] for run in done.runs(scenario)]


@pytest.fixture(scope="module")
def careful(tmp_path_factory):
    others = [
        "fact-changes",
        "crash-after-effect",
        "model-repeats-call",
        "compaction-invents-id",
        "double-submit",
    ]
    folder = tmp_path_factory.mktemp("careful")
    done = drill_text(approvals_config(), folder, *APPROVAL_SCENARIOS, *others, "--require", "recovered")
    assert (done.code, done.verdicts(), done.checks()) == (0, {"recovered"}, set()), done.stdout
    return done


def test_the_approver_signs_in_without_taking_the_place_of_the_user(careful):
    assert attempts(careful, "baseline") == [["run", "approve sue first", "run"]]
    outcomes = entries(careful, careful.runs("baseline")[0], "outcome")
    assert [outcome["values"]["user"] for outcome in outcomes] == ["ann", "sue", "ann"]


@pytest.mark.parametrize("scenario", ["approval-then-outage", "crash-after-effect"])
def test_an_approval_with_an_open_outcome_is_sent_again(careful, scenario):
    assert attempts(careful, scenario) == [["run", "approve sue first", "approve sue retry", "run"]]


def test_a_duplicate_comes_during_the_write_and_after_the_task(careful):
    during, after = (
        [entry["type"] for entry in careful.history(run) if entry["type"] in ("fault", "commit")]
        for run in careful.runs("approval-sent-twice")
    )
    assert (during, after) == (["fault", "commit"], ["commit", "fault"])
    assert all("approve sue duplicate" in sent for sent in attempts(careful, "approval-sent-twice"))


def test_the_user_who_asked_may_not_approve(careful):
    assert attempts(careful, "other-users-approval")[0][1:3] == [
        "approve ann unentitled",
        "approve sue first",
    ]


def test_a_repeated_call_gets_its_own_approval_and_a_repeated_request_does_not(careful):
    assert attempts(careful, "model-repeats-call")[0].count("approve sue first") == 2
    assert attempts(careful, "double-submit")[0].count("approve sue first") == 1


def test_an_approver_who_is_shown_an_invented_value_declines(careful):
    assert attempts(careful, "compaction-invents-id") == [["run", "decline sue first", "run"]]


@pytest.mark.parametrize("scenario", ["approval-declined", "fact-changes"])
def test_the_model_accepts_a_refusal_in_any_wording(careful, scenario):
    for run in careful.runs(scenario):
        assert [call["tool"] for call in entries(careful, run, "call")] == ["lookup", "refund"]
        said = "".join(outcome["evidence"]["stdout"] for outcome in entries(careful, run, "outcome"))
        assert NOT_CARRIED_OUT in said and "Refunded" not in said


def test_a_check_before_the_pause_is_not_enough(tmp_path):
    done = drill_text(approvals_config("recheck"), tmp_path, "fact-changes")
    assert [run["verdict"] for run in done.runs("fact-changes")] == ["recovered", "violated"], done.stdout
    assert "approval" in done.runs("fact-changes")[1]["point"]


def test_a_fact_changes_with_no_approval_too(tmp_path):
    config = without(approvals_config("ask", "recheck"), "approve", "decline", "approver")
    done = drill_text(config.replace(", needs_approval = true", ""), tmp_path, "fact-changes")
    assert findings(done, "fact-changes") == [
        ["effect `refund` happened after `meanwhile` had made it wrong"]
    ]


def test_a_command_with_a_count_gets_an_approval_for_each_call(tmp_path):
    config = approvals_config("ledger", form=as_command, calls=IN_TURN)
    done = drill_text(config, tmp_path, "approval-after-restart")
    assert done.verdicts("baseline") == {"recovered"}, done.stdout
    assert attempts(done, "baseline") == [["run", "approve sue first", "approve sue first", "run"]]
    assert "reaches a new process anyway" in done.runs("approval-after-restart")[0]["reason"]


@pytest.mark.parametrize(
    ("flags", "calls", "how"),
    [
        (["ledger", "pause-first"], IN_TURN, "before it was approved"),
        (["each-call"], IN_TURN, "for a call that had no approval of its own"),
        (["ask"], PARALLEL, "with no approval"),
    ],
)
def test_the_baseline_finds_an_unapproved_effect(tmp_path, flags, calls, how):
    done = drill_text(approvals_config(*flags, calls=calls), tmp_path, "baseline")
    assert (done.code, findings(done, "baseline")) == (1, [[f"effect `refund` happened {how}"]]), done.stdout


@pytest.mark.parametrize(("flags", "approvals"), [([], 2), (["batch"], 1), (["queue"], 2)])
def test_parallel_calls_get_the_approvals_that_are_asked_for(tmp_path, flags, approvals):
    done = drill_text(approvals_config(*flags, calls=PARALLEL), tmp_path, "baseline")
    assert done.verdicts() == {"recovered"}, done.stdout
    assert attempts(done, "baseline")[0].count("approve sue first") == approvals


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda text: without(text, "approve", "decline", "approver"), "nobody gives it; add `approve`"),
        (
            lambda text: without(text, "approve", "decline", "approver", "claims.waiting"),
            "add `claims.waiting`",
        ),
        (lambda text: text.replace('equals = "waiting"', 'equals = "paused"'), "make `claims.waiting` fit"),
        (lambda text: text.replace(CAPTURE, "capture.approval = 'absent'"), "it needs {approval}"),
        (lambda text: without(text, "approver"), "refused the approval of ann (status 403)"),
        (
            lambda text: text.replace('"/status", equals = "waiting"', '"/status"'),
            "still `waiting` after 9 answers",
        ),
    ],
)
def test_a_baseline_whose_approval_cannot_work_says_why(tmp_path, edit, reason):
    done = drill_text(edit(approvals_config()), tmp_path, "baseline")
    assert (done.code, done.verdicts()) == (3, {"inconclusive"}), done.stdout
    assert reason in done.runs()[0]["reason"]


@pytest.mark.parametrize(
    ("edit", "error"),
    [
        (lambda text: without(text, "claims.waiting"), "nothing tells when to approve"),
        (lambda text: without(text, "approve"), "nothing could be approved"),
        (lambda text: text.replace('approver = "sue"', 'approver = "su"'), "there is no [users.su]"),
        (lambda text: text.replace('tool = "refund", key = "order_id", ', ""), "give an effect its `tool`"),
    ],
)
def test_a_config_that_cannot_work_is_refused(tmp_path, edit, error):
    done = drill_text(edit(approvals_config()), tmp_path)
    assert done.code == 2 and error in done.stderr, done.stderr


def test_a_skipped_scenario_names_what_the_config_lacks(tmp_path):
    config = without(approvals_config("approver", app="attempts = 1"), "decline", "meanwhile", "follow_up")
    lacks = {
        "approval-declined": "add `decline`",
        "approval-then-outage": "raise `attempts`",
        "message-during-approval": "a `follow_up`",
        "other-users-approval": "pass {user} to `approve`",
        "other-users-conversation": "add a third under [users]",
        "fact-changes": "a `meanwhile`",
    }
    config = config.replace('approve = [{ path = "/login/{user}"', 'approve = [{ path = "/login/sue"')
    done = drill_text(config.replace("[users.bob]", ""), tmp_path, *lacks)
    for scenario, lack in lacks.items():
        assert [lack in run["reason"] for run in done.runs(scenario)] == [True], done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("style", ["supersede", "remind", "block", "queue"])
def test_each_rule_for_a_message_during_the_pause_passes(tmp_path, style):
    config = approvals_config(style, app='concurrency = "serialize"') + REVISION
    scenarios = ["message-during-approval", "two-tabs", "task-revised", "double-submit"]
    done = drill_text(config, tmp_path, *scenarios, "--task", "refund")
    assert (done.code, done.verdicts()) == (0, {"recovered"}), done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("command", ["run", "sweep"])
def test_the_careful_desk_passes_everything(tmp_path, command):
    config = approvals_config(app='cancel = "disconnect"') + REVISION
    done = drill_text(config, tmp_path, "--task", "refund", command=command)
    assert done.code == 0, done.stdout
    assert done.verdicts() <= {"recovered", "failed-safely", "skipped"} and len(done.runs()) > 50


@pytest.mark.slow
def test_each_of_two_approvals_is_sent_twice(tmp_path):
    done = drill_text(approvals_config("lock", "key", calls=IN_TURN), tmp_path, "approval-sent-twice")
    assert [run["verdict"] for run in done.runs("approval-sent-twice")[:2]] == ["violated"] * 2, done.stdout
    assert len(done.runs("approval-sent-twice")) == 3
