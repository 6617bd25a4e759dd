"""How an injected error is worded, and when a fault counts as fired."""

import json
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from agents_configs import plain_config
from binary import drill_text
from desk_configs import desk_config
from serving import MESSAGE, serving

STATUSES = [400, 409, 429, 500, 503, 504]
EITHER_ORDER = pytest.mark.parametrize("kinds", ["refuse lose-ack", "lose-ack refuse"])


def scenario(folder, *faults):
    (folder / "mine.toml").write_text(f"version = 1\nfaults = [{', '.join(faults)}]")
    return folder / "mine.toml"


def error_from(url, body):
    headers = {"Authorization": "Bearer any", "Content-Type": "application/json"}
    with pytest.raises(HTTPError) as raised:
        urlopen(Request(url, json.dumps(body).encode(), headers))
    return raised.value.status, json.load(raised.value)


def service_error(folder, options):
    mine = scenario(folder, f'{{ do = "error", {options}, at = {{ effect = "refund" }} }}')
    with serving(folder, mine, config=desk_config()) as (process, _):
        url = process.stdout.readline().strip().removeprefix("services.payments=")
        return error_from(f"{url}/refunds", {"order_id": "A-1042", "cents": 4200})


@pytest.mark.parametrize("status", STATUSES)
def test_a_services_error_has_only_a_message_and_a_code(status, tmp_path):
    seen, body = service_error(tmp_path, f"status = {status}")

    assert (seen, list(body), sorted(body["error"])) == (status, ["error"], ["code", "message"])
    assert all(isinstance(text, str) and text for text in body["error"].values())


@pytest.mark.parametrize("code", ["card_declined", "insufficient_quota"])
def test_a_services_error_has_the_scenarios_code(code, tmp_path):
    _, body = service_error(tmp_path, f'status = 402, code = "{code}"')

    assert body == {"error": {"message": body["error"]["message"], "code": code}}


def test_the_providers_error_is_in_its_own_envelope(tmp_path):
    with serving(tmp_path, "rate-limited") as (_, url):
        status, body = error_from(f"{url}/responses", {"model": "gpt-5", "input": MESSAGE})

    assert status == 429
    assert body == {
        "error": {
            "message": "Rate limit reached. Please try again later.",
            "type": "rate_limit_error",
            "param": None,
            "code": "rate_limit_exceeded",
        }
    }


def at_the_refund(config, kinds, folder):
    """Returns the drill, and in order each write to payments, each fault and each commit."""
    faults = [f'{{ do = "{kind}", at = {{ effect = "refund" }} }}' for kind in kinds.split()]
    result = drill_text(config, folder, scenario(folder, *faults))
    (run,) = result.runs("mine")
    steps = [
        entry["kind"] if entry["type"] == "fault" else entry["type"]
        for entry in result.history(run)
        if entry["type"] in ("fault", "commit")
        or (entry["type"] == "request" and entry["point"]["name"] == "POST /refunds")
    ]
    return result, steps


@EITHER_ORDER
def test_a_preempted_fault_strikes_the_next_matching_request(kinds, tmp_path):
    result, steps = at_the_refund(desk_config(), kinds, tmp_path)

    assert steps[:6] == ["request", "refuse", "request", "lose-ack", "commit", "request"]
    assert result.verdicts("mine") == {"recovered"}, result.stdout


@EITHER_ORDER
def test_a_preempted_fault_with_no_next_request_is_inconclusive(kinds, tmp_path):
    result, steps = at_the_refund(plain_config("remembers"), kinds, tmp_path)

    assert steps == ["request", "refuse"]
    assert (result.code, result.verdicts("mine")) == (3, {"inconclusive"})
    assert "`lose-ack` never fired" in result.stdout
