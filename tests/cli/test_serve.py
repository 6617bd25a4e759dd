"""`faultdrill serve`: the mock with no application."""

import json
import signal
import socket
from http.client import HTTPConnection
from urllib.parse import urlsplit

import openai
import pytest
from binary import faultdrill
from desk_configs import desk_config
from serving import ANSWER, CONFIG, MESSAGE, serving


def client(url):
    return openai.OpenAI(base_url=url, api_key="any", max_retries=0)


def caller(url):
    """Quicker than the SDK, for tests that send a lot."""
    connection, base = HTTPConnection(urlsplit(url).netloc), urlsplit(url).path

    def call(method, path, body=None):
        headers = {"Authorization": "Bearer any", "OpenAI-Beta": "agents=v1"}
        connection.request(method, base + path, body and json.dumps(body), headers)
        reply = connection.getresponse()
        return reply.status, json.loads(reply.read())

    return call


def test_a_config_with_no_app_is_served_with_its_state_kept(tmp_path):
    with serving(tmp_path) as (process, url):
        sdk = client(url)
        first = sdk.responses.create(model="gpt-5", input=MESSAGE)
        events = sdk.responses.create(model="gpt-5", input=MESSAGE, stream=True)
        chat = sdk.chat.completions.create(model="gpt-5", messages=[{"role": "user", "content": MESSAGE}])

        assert sdk.responses.retrieve(first.id).output_text == first.output_text == ANSWER
        assert (
            "".join(event.delta for event in events if event.type == "response.output_text.delta") == ANSWER
        )
        assert chat.choices[0].message.content == ANSWER
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def test_a_scenario_strikes_as_often_as_it_says_and_each_strike_is_told(tmp_path):
    with serving(tmp_path, "rate-limited") as (process, url):
        with pytest.raises(openai.RateLimitError):
            client(url).responses.create(model="gpt-5", input=MESSAGE)

        assert client(url).responses.create(model="gpt-5", input=MESSAGE).output_text == ANSWER
        assert "`error` strikes at POST /v1/responses" in process.stderr.readline()
        assert caller(url)("GET", "/nothing")[0] == 404
        assert "does not model GET /v1/nothing" in process.stderr.readline()


def test_the_scenario_applies_to_services_too(tmp_path):
    with serving(tmp_path, "effect-gateway-timeout", config=desk_config()) as (process, _):
        name, _, url = process.stdout.readline().strip().partition("=")
        payments = caller(url)

        assert name == "services.payments"
        assert payments("POST", "/refunds", {"order_id": "A-1042", "cents": 4200})[0] == 504
        assert len(payments("GET", "/refunds")[1]["data"]) == 1


def test_a_seed_fixes_the_ids(tmp_path):
    def first_id(seed):
        with serving(tmp_path, "--seed", seed) as (_, url):
            return caller(url)("POST", "/conversations", {"metadata": {}})[1]["id"]

    assert first_id(1) == first_id(1) != first_id(2)


def test_the_port_is_the_one_asked_for_and_a_taken_one_is_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (tmp_path / "faultdrill.toml").write_text(CONFIG)
        refused = faultdrill("serve", "--port", port, cwd=tmp_path)

    assert refused.returncode == 2 and "choose another with --port" in refused.stderr
    with serving(tmp_path, "--port", port) as (_, url):
        assert url == f"http://127.0.0.1:{port}/v1"


def test_a_scenario_that_needs_an_application_is_refused(tmp_path):
    (tmp_path / "faultdrill.toml").write_text(CONFIG)
    done = faultdrill("serve", "crash-after-effect", cwd=tmp_path)

    assert done.returncode == 2 and "needs a process to kill" in done.stderr
    assert faultdrill("run", cwd=tmp_path).returncode == 2


def test_old_state_of_every_kind_expires_after_enough_writes_and_not_before(tmp_path):
    with serving(tmp_path) as (_, url):
        call = caller(url)
        session = {"agent": {"model": "gpt-5"}, "environment": {"type": "openai_hosted"}}
        makers = {
            "/responses": {"model": "gpt-5", "input": MESSAGE},
            "/conversations": {"metadata": {}},
            "/agents/sessions": session,
        }
        made = [f"{path}/{call('POST', path, body)[1]['id']}" for path, body in makers.items()]

        def after_mebibytes(count):
            for _ in range(count):
                # The body counts whether or not anything comes of it.
                call("POST", "/nothing", "x" * 2**20)
            return {call("GET", path)[0] for path in made}

        assert after_mebibytes(31) == {200}
        assert after_mebibytes(35) == {404}
