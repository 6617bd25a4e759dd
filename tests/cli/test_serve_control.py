"""The control routes of `serve`, and the fixture and the helper that stand on them."""

import json
import shutil
import subprocess
import sys
from contextlib import suppress
from http.client import HTTPConnection
from urllib.request import Request, urlopen

import pytest
from binary import BINARY, ROOT, environment
from faultdrill import FaultdrillError

ANSWER = "It is refunded, and reaches you on Monday."
EFFECT = {"tool": "refund", "service": "payments", "route": "POST /refunds", "key": "id"}
STEPS = [{"call": "refund", "args": {"id": "A-1"}}, {"say": ANSWER}]
ORDER = {
    "tasks": {"refund": {"message": "Refund A-1", "model": STEPS, "effects": {"refund": EFFECT}}},
    "services": {"payments": {"idempotency": "Idempotency-Key"}},
}


def post(url, body, headers):
    with urlopen(Request(url, json.dumps(body).encode(), headers)) as reply:
        return json.load(reply)


def desk(drill, keyed):
    def ask(**body):
        body |= {"model": "gpt-5", "tools": [{"type": "function", "name": "refund", "parameters": {}}]}
        return post(f"{drill.base_url}/responses", body, {"Authorization": "Bearer any"})

    first, key = ask(input=drill.message), {"Idempotency-Key": drill.id} if keyed else {}
    for _ in range(2):
        with suppress(OSError):
            post(f"{drill.services['payments']}/refunds", {"id": "A-1"}, key)
            break
    result = {"type": "function_call_output", "call_id": first["output"][-1]["call_id"], "output": "ok"}
    return ask(input=[result], previous_response_id=first["id"])["output"][-1]["content"][0]["text"]


def test_drills_are_isolated_and_judged(server):
    careful, naive = (server.drill("effect-ack-lost", **ORDER) for _ in range(2))
    careful.claim("finished", desk(careful, keyed=True))
    naive.claim("finished", desk(naive, keyed=False))
    assert careful.verdict().verdict == "recovered"
    assert naive.verdict().verdict == "violated" and "duplicate-effect" in str(naive.verdict())
    assert [entry.get("kind") for entry in careful.history() if entry.get("type") == "fault"] == ["lose-ack"]
    with pytest.raises(FaultdrillError, match="has been judged"):
        careful.claim("failed")
    careful.delete()
    with pytest.raises(FaultdrillError, match="there is no drill"):
        careful.history()


def test_a_drill_answers_a_preflight_without_recording_it(server):
    drill = server.drill("baseline", **ORDER)
    connection = HTTPConnection(drill.base_url.split("/")[2])
    headers = {"Origin": "http://localhost:5173", "Access-Control-Request-Method": "POST"}
    connection.request("OPTIONS", "/v1/responses", headers=headers)
    with connection.getresponse() as reply:
        assert (reply.status, reply.read()) == (204, b"")
    assert not {"request", "notice"} & {entry.get("type") for entry in drill.history()}


def test_a_claim_is_checked_against_the_effects_and_an_empty_drill_does_not_pass(server):
    lying = server.drill(faults=[{"do": "lose-ack", "at": {"effect": "refund"}}], **ORDER)
    desk(lying, keyed=True)
    with pytest.raises(FaultdrillError, match="nothing to judge"):
        lying.verdict()
    lying.claim("failed")
    assert "false-failure" in str(lying.verdict())

    unstruck = server.drill("stream-reset@call", **ORDER)
    unstruck.claim("finished", desk(unstruck, keyed=True))
    idle = server.drill(**ORDER)
    idle.claim("finished")
    assert (unstruck.verdict().verdict, idle.verdict().verdict) == ("skipped", "inconclusive")


@pytest.mark.parametrize(
    ("order", "words"),
    [
        ({"tasks": None}, "there is no task"),
        ({"scenario": "stream-rest"}, "did you mean `stream-reset`"),
        ({"scenario": "crash-after-effect"}, "a process to kill"),
        ({"faults": [{"do": "lose-ak", "at": {"role": "message"}}]}, "did you mean `lose-ack`"),
        ({"services": {"payments": {"start": ["true", "{port}"]}}}, "only from the config"),
        ({"senario": "x"}, "unknown field"),
    ],
)
def test_an_invalid_control_request_is_explained(server, order, words):
    with pytest.raises(FaultdrillError, match=words):
        server.drill(**ORDER | order)


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://example.test"}, {"Sec-Fetch-Site": "cross-site"}, {"Host": "example.test"}],
)
def test_a_request_from_a_web_page_is_refused(server, headers):
    connection = HTTPConnection(server._address)
    connection.request("POST", "/_faultdrill/drills", json.dumps(ORDER), headers)
    assert connection.getresponse().status == 403


def test_the_fixture_passes_the_example_and_fails_it_without_its_safeguard(tmp_path):
    suite = shutil.copytree(ROOT / "examples/test-suites", tmp_path / "suite")
    careful = (suite / "test_desk.py").read_text()
    careless = careful.replace('response.status != "completed"', "False").replace(
        "(config=", '("turn-fails", config='
    )
    (suite / "test_careless.py").write_text(careless)
    command = [sys.executable, "-m", "pytest", "-p", "faultdrill.pytest_plugin", "-v", "--rootdir", suite]
    env = environment(PYTHONPATH=str(ROOT / "packages/python"), FAULTDRILL=str(BINARY))
    said = subprocess.run(command, cwd=suite, env=env, capture_output=True, text=True).stdout
    ours = [line for line in said.splitlines() if line.startswith("test_desk.py::")]
    assert sum("PASSED" in line for line in ours) >= 6 and not any("FAILED" in line for line in ours), said
    assert "FAILED test_careless.py::test_the_answer_is_whole_or_an_error[turn-fails@answer.2]" in said
    assert "false-success" in said


@pytest.mark.node
def test_the_node_helper_judges():
    program = f"""
        import assert from "node:assert";
        import {{ serve }} from "{(ROOT / "packages/node/src/index.ts").as_uri()}";
        await assert.rejects(serve({{ config: "absent.toml" }}), /cannot read absent.toml/);
        const server = await serve({{ config: "examples/test-suites/tasks.toml" }});
        const ask = (drill) => drill.attempt(async () => {{
          const body = JSON.stringify({{ model: "gpt-5", input: drill.message }});
          const headers = {{ authorization: "Bearer any" }};
          return (await fetch(drill.baseURL + "/responses", {{ method: "POST", headers, body }})).text();
        }});
        assert.equal((await server.check({{}}, ask)).verdict, "recovered");
        assert.equal((await server.check({{ scenario: "message-ack-lost" }}, ask)).verdict, "failed-safely");
        await assert.rejects(server.check({{ scenario: "turn-fails@answer.2" }}, ask), /false-success/);
        await server.stop();
    """
    command, env = ["node", "--input-type=module", "--eval", program], environment(FAULTDRILL=str(BINARY))
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("waits", [True, False])
def test_a_test_states_waiting_before_it_approves(server, waits):
    effects = {"refund": EFFECT | {"needs_approval": True}}
    order = ORDER | {"tasks": {"refund": ORDER["tasks"]["refund"] | {"effects": effects}}}
    drill = server.drill(**order)
    if waits:
        drill.claim("waiting")
    drill.claim("finished", desk(drill, keyed=True))
    assert [each["check"] for each in drill.verdict().findings] == ([] if waits else ["unapproved-effect"])
    assert [each for each in server.scenarios() if "approval" in each or each == "fact-changes"] == []
