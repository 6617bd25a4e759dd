"""`hosts`, `reply`, and stubs beside the record store. Every name here is under .test."""

import json
import ssl
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from binary import ROOT, drill_text
from serving import CONFIG, serving
from styled_configs import passes, refund_task

STRIPE = """reply = { status = "succeeded" }
stubs = [{ route = "GET /v1/payment_intents/*", json = { id = "pi_77" } }]
"""
FIXED = 'STRIPE_URL = "https://api.payments.test"'


def stripe_config(env, service=""):
    run = json.dumps(["python", "-B", str(ROOT / "tests/apps/styled/stripe_refunds.py"), "{message}"])
    task = refund_task(STRIPE + service, "POST /v1/refunds")
    return f"version = 1\n[app]\nrun = {run}\nenv = {{ {env} }}\nparallel = true\nattempts = 1\n{task}"


def test_stripes_sdk_works_against_the_record_store_and_its_own_retry_is_no_duplicate(tmp_path):
    drilled = passes(stripe_config('STRIPE_URL = "{services.payments}"'), tmp_path, "effect-ack-lost")
    run = drilled.runs("effect-ack-lost")[0]
    keys = [entry["key"] for entry in drilled.history(run) if entry.get("target") == "/v1/refunds"]
    assert (run["verdict"], run.get("notes", []), len(keys), len(set(keys))) == ("recovered", [], 2, 1)


def test_a_fixed_host_gets_its_services_faults(tmp_path):
    config = stripe_config(f'{FIXED}, STRIPE_CA = "{{provider.ca}}"', 'hosts = ["API.payments.test"]')
    assert passes(config, tmp_path, "effect-gateway-timeout").verdicts() == {"recovered"}


@pytest.mark.long
def test_an_sdk_with_its_own_trust_store_is_told_what_it_needs(tmp_path):
    drilled = drill_text(stripe_config(FIXED, 'hosts = ["api.payments.test"]'), tmp_path, "baseline")
    assert drilled.code == 3 and "its own trust store" in drilled.stdout, drilled.stdout


def test_set_up_reaches_a_host_unrecorded_and_the_provider_keeps_its_own(tmp_path):
    (tmp_path / "app.py").write_text(
        "import json, sys, urllib.request as u\n"
        "headers = {'Authorization': 'Bearer key', 'Content-Type': 'application/json'}\n"
        "post = lambda url, body: u.urlopen(u.Request(url, json.dumps(body).encode(), headers)).read()\n"
        "print(post('https://crm.test/notes', {}))\n"
        "for message in sys.argv[1:]:\n"
        "    print(post('https://llm.test/v1/responses', {'model': 'gpt-5', 'input': message}))\n"
    )
    app = '[app]\nsetup = ["python", "app.py"]\nrun = ["python", "app.py", "{message}"]\n'
    rest = '[provider]\nintercept = ["llm.test"]\n[services.crm]\nhosts = ["crm.test"]\n'
    effect = 'effects.note = { service = "crm", route = "POST /notes" }\n'
    drilled = drill_text(CONFIG + effect + app + rest, tmp_path, "baseline")
    assert drilled.verdicts() == {"recovered"}, drilled.stdout
    (outcome,) = [entry for entry in drilled.history(drilled.runs()[0]) if entry["type"] == "outcome"]
    assert "rec_2" in outcome["evidence"]["stdout"]


def test_each_request_to_the_proxy_goes_by_its_own_host(tmp_path):
    services = "".join(f'[services.{n}]\nhosts = ["{n}.test"]\nreply.by = "{n}"\n' for n in "ab")
    with serving(tmp_path, config=CONFIG + services) as (process, _):
        printed = {}
        while "no_proxy" not in printed:
            printed.update([process.stdout.readline().strip().split("=", 1)])
        proxy = HTTPConnection(urlsplit(printed["HTTP_PROXY"]).netloc)

        def post(host):
            proxy.request("POST", f"http://{host}/things", "{}")
            reply = proxy.getresponse()
            return reply.status, json.load(reply).get("by")

        assert [post(host) for host in ["a.test", "B.test.:81", "c.test"]] == [
            (201, "a"),
            (201, "b"),
            (403, None),
        ]
        assert {"127.0.0.1", "localhost", "::1"} <= set(printed["no_proxy"].split(","))
        assert ssl.create_default_context(cafile=printed["SSL_CERT_FILE"]).get_ca_certs()


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (
            '[services.a]\nhosts = ["x.test"]\n[services.b]\nhosts = ["X.test"]',
            "already in [services.a] hosts",
        ),
        ('[provider]\nintercept = ["x.test"]\n[services.a]\nhosts = ["x.test"]', "already in [provider]"),
        ('[services.a]\nhosts = ["https://x.test"]', "write the name alone"),
        ('[services.a]\nhosts = ["localhost"]', "not the name of a remote host"),
        ('[services.a]\nkind = "smtp"\nidempotency = "Message-ID"', "`idempotency` is only for"),
        ('env.LIST = "{services.a.messages}"\n[services.a]', "there is no [services.a.messages]"),
    ],
)
def test_a_mistake_is_named(tables, message, tmp_path):
    drilled = drill_text(f'{CONFIG}[app]\nrun = ["true", "{{message}}"]\n{tables}', tmp_path)
    assert drilled.code == 2 and message in drilled.stderr, drilled.stderr


@contextmanager
def stubbed(folder, effect="", keys=""):
    stubs = (
        'stubs = [{ route = "GET /orders/1", json = { cents = 1 } }, { route = "POST /holds", json = {} }]'
    )
    with serving(folder, config=f"{CONFIG}{effect}\n[services.shop]\n{stubs}\n{keys}") as (process, _):
        url = process.stdout.readline().strip().partition("=")[2]

        def ask(path, body=None):
            try:
                with urlopen(
                    Request(url + path, None if body is None else json.dumps(body).encode())
                ) as reply:
                    return json.load(reply)
            except HTTPError as error:
                return error.code

        yield ask


@pytest.mark.parametrize("effect", ["", 'effects.hold = { service = "shop", route = "POST /holds" }'])
def test_a_service_that_is_only_stubs_has_no_store(effect, tmp_path):
    with stubbed(tmp_path, effect) as ask:
        assert [ask("/orders/1"), ask("/holds", {})] == [{"cents": 1}, {}]
        assert [ask("/refunds", {}), ask("/refunds"), ask("/holds")] == [404, 404, 404]


def test_the_store_takes_an_effect_that_has_no_stub_and_answers_only_for_what_is_written(tmp_path):
    with stubbed(tmp_path, 'effects.refund = { service = "shop", route = "POST /refunds" }') as ask:
        assert (ask("/refunds")["data"], ask("/notes"), ask("/orders/1")) == ([], 404, {"cents": 1})
        refund, note = ask("/refunds", {"cents": 1}), ask("/notes", {})
        assert (ask("/refunds/rec_1"), ask("/notes")["data"], ask("/orders")) == (refund, [note], 404)


def test_reply_adds_what_a_record_lacks(tmp_path):
    with stubbed(tmp_path, keys='reply = { status = "done", fee = { cents = 5 } }') as ask:
        done, own = ask("/refunds", {}), ask("/refunds", {"status": "draft"})
        assert (done, own["status"]) == ({"id": "rec_1", "status": "done", "fee": {"cents": 5}}, "draft")
        assert ask("/refunds?status=done")["data"] == [done]
