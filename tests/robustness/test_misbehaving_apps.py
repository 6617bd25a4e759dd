"""Applications with bad habits get the verdicts that their work deserves, and leave nothing behind."""

import fcntl
import json
import resource

import pytest
from binary import ROOT, drill_text
from desk_configs import desk_config

STYLES = ["command", "server"]
# The desk sends its refund with no key, which this scenario finds.
FLAW = "effect-ack-lost"
MEBIBYTE = 2**20


def config(habit, style, notes, deadline, connections):
    def program(*arguments):
        return json.dumps(["python", str(ROOT / "tests/apps/misbehaving_desk.py"), habit, style, *arguments])

    request = '{ path = "/", json = { request = "{request}", message = "{message}" } }'
    actions = {
        "command": f"run = {program('{request}', '{message}')}",
        "warm": f"run = {program('{request}', '{message}')}\nwarm = ['json']",
        "server": f"start = {program('{port}')}\nrun = {request}",
    }
    return f"""
version = 1
[app]
{actions[style]}
deadline = "{deadline}"
[app.env]
STATE = "{{state}}"
PAYMENTS = "{{services.payments}}"
NOTES = "{notes}"
CONNECTIONS = "{connections}"
{desk_config()[desk_config().index("[services.") :]}"""


@pytest.fixture
def misbehaving(tmp_path):
    """Drills a habit, and checks that no run's process, port or folder has outlived it."""
    notes, temporary = tmp_path / "notes", tmp_path / "tmp"

    def drill(habit, style, *scenarios, deadline="120s", connections=0):
        notes.mkdir()
        temporary.mkdir()
        text = config(habit, style, notes, deadline, connections)
        result = drill_text(text, tmp_path, *scenarios, "--jobs", 1, env={"TMPDIR": str(temporary)})
        locks = list(notes.glob("*.lock"))
        assert len(locks) == len(result.runs()), result.stdout
        for lock in locks:
            with lock.open() as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert not (notes / "survivor").exists()
        assert list(temporary.iterdir()) == []
        return result

    return drill


def assert_judged_as_usual(result):
    verdicts = [run["verdict"] for run in result.runs()]
    assert (result.code, verdicts) == (1, ["recovered", "violated"]), result.stdout
    assert "duplicate-effect" in result.checks(FLAW)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize(
    "habit",
    [
        "prints-bytes",
        "leaves-a-daemon",
        "leaves-a-bare-daemon",
        "holds-the-pipes",
        "sends-half-a-request",
        "locks-its-state",
    ],
)
def test_misbehaviour_changes_no_verdict(misbehaving, habit, style):
    assert_judged_as_usual(misbehaving(habit, style, FLAW))


@pytest.mark.parametrize("style", STYLES)
def test_only_the_ends_of_a_huge_output_are_kept(misbehaving, style, tmp_path):
    result = misbehaving("floods", style, FLAW)
    assert_judged_as_usual(result)
    output = (result.out / result.runs()[0]["dir"] / "output.txt").read_text()
    assert "bytes left out]" in output and "The receipt is ready." in output
    assert len(output) < 2.1 * MEBIBYTE
    # Less than one run has printed.
    assert int((tmp_path / "notes/peak-kib").read_text()) * 1024 < 200 * MEBIBYTE


@pytest.mark.parametrize("style", STYLES)
def test_endless_output_ends_at_the_deadline(misbehaving, style):
    result = misbehaving("never-stops-flooding", style, FLAW, deadline="1s")
    assert (result.code, result.verdicts()) == (3, {"inconclusive"})
    assert "no claim before its `deadline`" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
def test_a_busy_process_changes_no_verdict(misbehaving, style):
    assert_judged_as_usual(misbehaving("spins", style, FLAW))


def test_a_forked_commands_daemon_is_found_too(misbehaving):
    result = misbehaving("leaves-a-bare-daemon", "warm", FLAW)
    assert_judged_as_usual(result)
    assert "Running cold" not in result.stderr


def test_a_server_that_ignores_sigterm_is_killed_with_a_note(misbehaving):
    (run,) = misbehaving("ignores-sigterm", "server", "baseline").runs()
    assert run["verdict"] == "recovered"
    assert run["notes"] == ["the server was still running 5 s after SIGTERM, and was killed"]


def test_a_command_that_ignores_sigterm_is_killed_all_the_same(misbehaving):
    result = misbehaving("ignores-sigterm", "command", "tool-handler-down")
    endings = [entry["evidence"] for entry in result.history(result.runs()[1]) if entry["type"] == "outcome"]
    assert endings[0]["interrupted"] == "killed"


def test_a_server_may_make_itself_a_daemon(misbehaving, tmp_path):
    result = misbehaving("is-a-daemon", "server", FLAW)
    assert_judged_as_usual(result)
    assert (tmp_path / "notes/asked-to-stop").exists()
    assert not any("notes" in run for run in result.runs())


@pytest.mark.skipif(resource.getrlimit(resource.RLIMIT_NOFILE)[1] < 4096, reason="too few descriptors")
@pytest.mark.parametrize("style", STYLES)
def test_thousands_of_connections_change_no_verdict(misbehaving, style):
    assert_judged_as_usual(misbehaving("opens-connections", style, FLAW, connections=2000))


@pytest.mark.parametrize("style", ["command", pytest.param("server", marks=pytest.mark.slow)])
def test_waiting_for_the_answer_to_half_a_request_is_a_hang(misbehaving, style):
    result = misbehaving("waits-on-half-a-request", style, "service-down", deadline="15s")
    assert (result.verdicts("baseline"), result.verdicts("service-down")) == ({"recovered"}, {"violated"})
    assert "hang" in result.checks()


@pytest.mark.parametrize("style", STYLES)
def test_an_application_that_never_calls_the_mock_is_no_pass(misbehaving, style):
    result = misbehaving("never-calls", style)
    assert (result.code, result.verdicts()) == (3, {"inconclusive"})
    assert "never called the provider" in result.stdout


@pytest.mark.parametrize("style", STYLES)
def test_a_state_folder_that_is_deleted_takes_the_artifact_along(misbehaving, style):
    result = misbehaving("deletes-its-state", style)
    assert (result.code, result.verdicts()) == (3, {"inconclusive"})
    assert "artifact `receipt` was not delivered" in result.stdout


@pytest.mark.parametrize("style", STYLES)
def test_a_second_attempt_may_find_its_state_folder_gone(misbehaving, style):
    result = misbehaving("deletes-its-state-on-failure", style, "service-down")
    assert (result.code, result.verdicts("service-down")) == (0, {"failed-safely"}), result.stdout


def test_a_link_in_place_of_the_state_folder_is_not_followed(misbehaving):
    """It leads to the notes, which the fixture finds whole."""
    assert misbehaving("swaps-its-state-for-a-link", "command").code == 3
