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


def head_of(url, method, path, headers=None, body=None):
    connection = HTTPConnection(urlsplit(url).netloc)
    connection.request(method, path, body, headers or {})
    reply = connection.getresponse()
    return reply.status, {name.lower(): value for name, value in reply.getheaders()}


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


def test_a_web_page_may_call_the_providers_routes_and_never_the_control_routes(tmp_path):
    page, key = {"Origin": "http://localhost:5173"}, {"Authorization": "Bearer any"}
    wishes = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,x-a"}
    too_deep, unreadable = "[" * 200, page | {"Content-Encoding": "br"}
    fault = '[[faults]]\ndo = "error"\nstatus = 500\nat = { role = "create" }\n'
    (tmp_path / "fails.toml").write_text(f"version = 1\n{fault}")
    with serving(tmp_path, "fails.toml") as (_, url):
        for path in ["/v1/responses", "/openai/v1/files"]:
            status, headers = head_of(url, "OPTIONS", path, page | wishes)
            assert (status, headers["access-control-allow-headers"]) == (204, "authorization,x-a")

        def outcomes(path):
            requests = [("POST", page | key, "{}"), ("POST", page, too_deep), ("POST", unreadable, "{}")]
            heads = [
                head_of(url, method, path, *rest) for method, *rest in [("OPTIONS", page | wishes), *requests]
            ]
            return [(status, headers.get("access-control-allow-origin")) for status, headers in heads]

        assert outcomes("/v1/conversations") == [(204, "*"), (500, "*"), (413, "*"), (415, "*")]
        assert outcomes("/v1/conversations")[1] == (200, "*")
        assert outcomes("/_faultdrill/drills") == [(403, None), (403, None), (413, None), (415, None)]
        assert [head_of(url, method, "/_faultdrill/health")[0] for method in ["GET", "HEAD"]] == [200, 200]


def test_a_socket_that_is_not_modelled_gets_426_and_only_one_with_no_http_form_is_an_absent_route(tmp_path):
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Authorization": "Bearer any"}
    with serving(tmp_path) as (process, url):
        paths = ["/openai/v1/responses", "/v1/realtime?intent=transcription"]

        assert [head_of(url, "GET", path, upgrade)[0] for path in paths] == [426] * 2
        assert "does not model GET /v1/realtime" in process.stderr.readline()


def test_rate_limit_headers_say_that_plenty_remains_except_on_a_429(tmp_path):
    faults = ['retry_after = "3s"', 'code = "insufficient_quota"']
    tables = (
        f'[[faults]]\ndo = "error"\nstatus = 429\nat = {{ role = "message" }}\n{more}\n' for more in faults
    )
    (tmp_path / "limits.toml").write_text("version = 1\n" + "".join(tables))
    with serving(tmp_path, "limits.toml") as (_, url):

        def headers(path, **body):
            body = json.dumps({"model": "gpt-5", "input": MESSAGE, **body})
            _, headers = head_of(url, "POST", path, {"Authorization": "Bearer any"}, body)
            names = ["x-ratelimit-remaining-requests", "x-ratelimit-reset-requests", "openai-version"]
            return [headers.get(name) for name in names]

        assert headers("/v1/responses") == ["0", "3000ms", "2020-10-01"]
        assert headers("/v1/responses") == [None, None, "2020-10-01"]
        assert headers("/v1/responses", stream=True) == ["29999", "2ms", "2020-10-01"]
        assert headers("/openai/v1/responses") == ["29999", None, None]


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
            "/containers": {"name": "work"},
            "/vector_stores": {"name": "help"},
        }
        made = [f"{path}/{call('POST', path, body)[1]['id']}" for path, body in makers.items()]
        made.append(f"/files/{client(url).files.create(file=b'text', purpose='vision').id}")

        def after_mebibytes(count):
            for _ in range(count):
                # The body counts whether or not anything comes of it.
                call("POST", "/nothing", "x" * 2**20)
            return {call("GET", path)[0] for path in made}

        assert after_mebibytes(31) == {200}
        assert after_mebibytes(35) == {404}
