"""Where the business truth comes from: a user's own service, or a probe."""

import threading

import pytest
from agents_api import payments
from agents_configs import THROUGH_A_SERVICE, command, plain, plain_config
from binary import drill_text
from desk_configs import desk_config

KEYED = 'idempotency = "Idempotency-Key"'


@pytest.fixture
def upstream():
    with payments.server(0, refuses_repeats=False) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def behind(upstream):
    return desk_config().replace(KEYED, f'upstream = "http://127.0.0.1:{upstream.server_port}"')


def test_an_upstream_really_receives_the_double_refund(upstream, tmp_path):
    result = drill_text(behind(upstream), tmp_path, "effect-ack-lost")
    assert "duplicate-effect" in result.checks("effect-ack-lost")
    assert upstream.refunds == ["A-1042"] * 3, "one in the baseline, two under the fault"


def test_a_count_exposes_a_service_that_ignores_its_key(upstream, tmp_path):
    trusting = behind(upstream).replace("upstream =", f"{KEYED}\nupstream =")
    assert drill_text(trusting, tmp_path, "effect-ack-lost").code == 0
    count = 'count = { path = "{services.payments}/refunds" }, json = "/refunds", key ='
    counting = drill_text(trusting.replace("key =", count), tmp_path, "effect-ack-lost")
    assert counting.verdicts("baseline") == {"recovered"}, "the count is relative to the start"
    assert "duplicate-effect" in counting.checks("effect-ack-lost")


def test_an_upstream_that_is_down_is_not_the_applications_fault(upstream, tmp_path):
    config = behind(upstream)
    upstream.shutdown()
    upstream.server_close()
    result = drill_text(config, tmp_path)
    assert result.code == 3
    assert "service `payments` failed: no answer from" in result.stdout


def test_a_started_service_is_new_for_each_run_and_its_refusal_counts_nothing(tmp_path):
    config = desk_config().replace(KEYED, f"start = {command('payments.py', '{port}')}")
    result = drill_text(config, tmp_path, "effect-ack-lost", "stream-reset")
    assert result.verdicts("stream-reset") == {"recovered"}, result.stdout
    assert result.verdicts("effect-ack-lost") == {"failed-safely"}


def test_a_service_that_does_not_start_shows_its_output(tmp_path):
    result = drill_text(
        desk_config().replace(KEYED, f"start = {command('payments.py', 'x{port}')}"), tmp_path
    )
    assert result.code == 3
    assert "service `payments` did not start" in result.stdout and "ValueError" in result.stdout


def test_a_count_sees_an_effect_that_passes_through_no_service(tmp_path):
    config = plain_config("remembers", f"resume = {plain('resumes')}", effect=f"count = {plain('counts')}")
    result = drill_text(config, tmp_path, "tool-handler-down", "crash-after-effect", "service-down")
    assert result.verdicts("tool-handler-down") == {"recovered"}, result.stdout
    assert result.checks("crash-after-effect") == {"duplicate-effect"}
    assert result.verdicts("service-down") == {"skipped"}


@pytest.mark.parametrize(
    ("count", "words"),
    [('["echo", "many"]', "gave no whole number but `many`"), ('["false"]', "failed (exit 1)")],
)
def test_a_failing_count_is_inconclusive(count, words, tmp_path):
    result = drill_text(plain_config("remembers", effect=f"count = {count}"), tmp_path)
    assert result.code == 3
    assert f"the `count` of effect `refund` {words}" in result.stdout


def test_an_effect_that_must_not_happen_is_checked(tmp_path):
    forbidden = f"{THROUGH_A_SERVICE}, exactly = 0"
    refusing = drill_text(
        plain_config("remembers", effect=forbidden, UNAPPROVED="A-1"), tmp_path, "turn-outruns-subscriber"
    )
    assert (refusing.code, refusing.verdicts()) == (0, {"recovered"}), refusing.stdout
    obliging = drill_text(plain_config("remembers", effect=forbidden), tmp_path)
    assert (obliging.code, obliging.checks("baseline")) == (1, {"stray-effect"})
    assert len(obliging.runs()) == 1, "a violated baseline stops the task"


def test_an_earlier_runs_file_does_not_pass_for_this_ones(tmp_path):
    """Each run's state is this one folder, so the baseline leaves its receipt behind."""
    config = desk_config("require-receipt").replace("{state}", str(tmp_path))
    result = drill_text(config, tmp_path, "artifact-never-published")
    assert result.checks("artifact-never-published") == {"lost-artifact"}, result.stdout
    assert (tmp_path / "receipt.txt").read_text() == "A-1042: 42.00 refunded"
