"""`faultdrill run` as its user meets it: actions, scenario files, flags, and runs that prove nothing."""

import json
import signal
import socket
import subprocess

import pytest
from agents_configs import plain, plain_config
from binary import BINARY, drill, drill_text, environment
from desk_configs import desk_config
from terminal import shown

LOSE_THEN_END = """
version = 1
about = "The refund's reply is lost, and then the stream ends."
faults = [
  { do = "lose-ack", at = { effect = "refund" } },
  { do = "end-stream", at = { event = "agent.session.turn.completed" } },
]
"""


def attempts(result, scenario):
    (run,) = result.runs(scenario)
    return [entry["via"] for entry in result.history(run) if entry["type"] == "attempt"]


def with_scenario(folder, name, text):
    (folder / "scenarios").mkdir(exist_ok=True)
    (folder / f"scenarios/{name}.toml").write_text(text)


def test_resume_follows_a_kill(tmp_path):
    result = drill_text(
        plain_config("remembers", f"resume = {plain('resumes')}"), tmp_path, "crash-after-effect"
    )
    assert result.verdicts() == {"recovered"}, result.stdout
    assert attempts(result, "baseline") == ["run"]
    # The last is the built-in follow-up.
    assert attempts(result, "crash-after-effect") == ["run", "resume", "run"]


def test_a_kill_is_skipped_where_nothing_would_follow_it(tmp_path):
    result = drill_text(plain_config("remembers"), tmp_path, "crash-after-effect")
    assert result.code == 3
    assert "needs a second attempt" in result.runs("crash-after-effect")[0]["reason"]


def polled(poll):
    config = plain_config("submits", f'poll = {poll}\nclaims.pending = {{ output = "queued" }}')
    return config.replace(plain("submits"), f"{{ command = {plain('submits')}, capture.case = 'as (\\w+)' }}")


def test_a_pending_claim_is_polled_under_the_captured_case(tmp_path):
    result = drill_text(polled(plain("checks", "{case}")), tmp_path, "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout
    first, *rest = attempts(result, "baseline")
    assert (first, set(rest)) == ("run", {"poll"})


def test_setup_and_cleanup_surround_every_run_and_suffer_no_fault(tmp_path):
    actions = """
setup = { path = "{services.payments}/refunds", json = { order_id = "OLD-9" }, capture.seeded = 'rec_\\d' }
cleanup = ["sh", "-c", "echo $0 >> cleaned", "{seeded}"]
"""
    result = drill_text(desk_config().replace("[app]", f"[app]{actions}"), tmp_path, "effect-ack-lost")
    assert (result.code, result.verdicts()) == (0, {"recovered"}), result.stdout
    assert (tmp_path / "cleaned").read_text().split() == ["rec_1", "rec_1"]


@pytest.mark.parametrize("action", ["setup", "cleanup"])
def test_a_failing_setup_or_cleanup_is_inconclusive(action, tmp_path):
    failing = f'[app]\n{action} = ["sh", "-c", "echo no database; exit 4"]'
    result = drill_text(desk_config().replace("[app]", failing), tmp_path)
    assert result.code == 3
    assert f"`{action}` failed (exit 4)" in result.stdout and "no database" in result.stdout


def test_own_scenarios_run_by_name_by_file_and_with_the_catalogue(tmp_path):
    with_scenario(tmp_path, "twice", LOSE_THEN_END)
    for arguments in [["twice"], [tmp_path / "scenarios/twice.toml"], []]:
        result = drill_text(desk_config(), tmp_path, *arguments)
        (run,) = result.runs("twice")
        assert (result.code, run["verdict"], len(run["faults"])) == (0, "recovered", 2), result.stdout
    assert result.runs("stream-reset")


def test_a_saved_scenario_strikes_the_same_point_again(tmp_path):
    first = drill_text(desk_config("reconnect"), tmp_path, "stream-ends-early").runs("stream-ends-early")[1]
    again = drill(tmp_path, tmp_path / "again", tmp_path / "out" / first["dir"] / "scenario.toml")
    assert (again.runs()[-1]["point"], again.runs()[-1]["verdict"]) == (first["point"], "violated")


def test_a_fault_that_never_fired_is_no_pass(tmp_path):
    refused = '{ do = "error", status = 400, at = { role = "create" }, times = "always" }'
    unreached = '{ do = "lose-ack", at = { effect = "refund" } }'
    with_scenario(tmp_path, "unreached", f"version = 1\nfaults = [{refused}, {unreached}]")
    result = drill_text(desk_config(), tmp_path, "unreached", "effect-ack-lost")
    assert (result.code, result.verdicts("unreached")) == (3, {"inconclusive"})
    assert "`lose-ack` never fired" in result.stdout


def test_a_scenario_with_no_point_is_skipped_and_alone_is_no_pass(tmp_path):
    with_scenario(
        tmp_path, "nowhere", 'version = 1\nfaults = [{ do = "refuse", at = { route = "GET /nope" } }]'
    )
    result = drill_text(desk_config(), tmp_path, "nowhere")
    assert (result.code, result.verdicts("nowhere")) == (3, {"skipped"})
    assert "GET /nope" in result.stdout


def test_a_program_that_cannot_start_says_so(snapshot, tmp_path):
    (tmp_path / "faultdrill.toml").write_text(desk_config().replace('"faultdrill"', '"no-such-desk"'))
    assert shown("run", cwd=tmp_path) == snapshot


def test_a_failing_baseline_shows_its_output_its_requests_and_the_unknown_route(tmp_path):
    result = drill_text(plain_config("wants_a_memory_store"), tmp_path)
    assert (result.code, [run["verdict"] for run in result.runs()]) == (3, ["inconclusive"])
    assert "faultdrill does not model GET /v1/agents/memory_stores" in result.stdout
    requests, output = result.stdout.split("last requests:")[1].split("last output:")
    assert "memory_stores" in requests and "404" in requests
    assert "HTTP Error 404" in output


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("POST /refunds", "POST /refund", "effect `refund` was seen 0 of 1 times; check its `route`"),
        ("{state}/receipt.txt", "{state}/other.txt", "artifact `receipt` was not delivered"),
        ('"{message}"', '"hello"', "pass {message} to the application"),
        ('call = "lookup_order"', 'call = "find_order"', "the script calls `find_order`"),
        ('"faultdrill", "__desk"', '"true"', "never called the provider"),
    ],
)
def test_an_incomplete_baseline_names_the_likely_mistake(right, wrong, words, tmp_path):
    result = drill_text(desk_config().replace(right, wrong), tmp_path, "baseline")
    assert words in result.stdout
    assert result.code == 3


def test_require_recovered_fails_a_safe_failure(tmp_path):
    assert drill_text(desk_config(), tmp_path, "service-down").code == 0
    assert drill_text(desk_config(), tmp_path, "service-down", "--require", "recovered").code == 1


def test_a_seed_fixes_the_providers_ids(tmp_path):
    def session(seed):
        result = drill_text(desk_config(), tmp_path, "baseline", "--seed", seed, "--jobs", 1)
        return next(
            entry["id"] for entry in result.history(result.runs()[0]) if entry["type"] == "conversation"
        )

    assert session(7) == session(7) != session(8)


def test_task_picks_one_task(tmp_path):
    config = desk_config() + '[tasks.other]\nmessage = "Hello"\nmodel = [{ say = "Hi" }]'
    assert {run["task"] for run in drill_text(config, tmp_path, "baseline").runs()} == {"refund", "other"}
    assert [run["task"] for run in drill_text(config, tmp_path, "baseline", "--task", "other").runs()] == [
        "other"
    ]


def test_the_application_inherits_no_credential_and_no_other_endpoint(tmp_path):
    config = plain_config("remembers").replace(plain("remembers"), '["sh", "-c", "env > seen"]')
    ours = {
        "STRIPE_API_KEY": "sk-own",
        "OPENAI_API_KEY": "sk-own",
        "OPENAI_BASE_URL": "own",
        "REGION": "north",
    }
    drill_text(config, tmp_path, env=ours)
    seen = dict(line.partition("=")[::2] for line in (tmp_path / "seen").read_text().splitlines())
    assert "sk-own" not in seen.values()
    assert seen["OPENAI_BASE_URL"].startswith("http://127.0.0.1:")
    assert seen["REGION"] == "north"


def test_faultdrills_own_lag_does_not_count_against_the_deadline(tmp_path):
    """The application freezes faultdrill for longer than the deadline, as a crowded machine might."""
    freeze = '"sh", "-c", "kill -STOP $PPID; sleep 4; kill -CONT $PPID; exec \\"$@\\"", "sh", "faultdrill"'
    result = drill_text(desk_config().replace('"faultdrill"', freeze), tmp_path, "baseline")
    assert result.verdicts() == {"recovered"}, result.stdout


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return state != "" and not state.startswith("Z")


def test_no_child_outlives_its_run(tmp_path):
    config = plain_config("leaves_children", f"resume = {plain('resumes')}", CHILDREN=tmp_path / "children")
    assert drill_text(config, tmp_path, "crash-after-effect").code == 0
    children = (tmp_path / "children").read_text().split()
    # Two each from the baseline, the killed attempt and the built-in follow-up.
    assert len(children) == 6
    assert [pid for pid in children if is_running(pid)] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_child_outlives_faultdrill(ending, tmp_path):
    """The application's detached child holds a connection, which closes when it dies."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        hold = f"""
import os, socket
if os.fork() == 0:
    os.setsid()
    socket.create_connection({listener.getsockname()}).recv(1)
else:
    os.wait()
"""
        config = plain_config("remembers").replace(plain("remembers"), json.dumps(["python", "-c", hold]))
        (tmp_path / "faultdrill.toml").write_text(config.replace("10s", "600s"))
        with subprocess.Popen([BINARY, "run"], cwd=tmp_path, env=environment()) as running:
            connection, _ = listener.accept()
            running.send_signal(ending)
        with connection:
            connection.settimeout(60)
            assert connection.recv(1) == b""
    assert running.returncode == (3 if ending == signal.SIGINT else -ending)
