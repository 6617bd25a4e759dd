"""What each client does under a fault, as it was measured against a separate loopback server.

A difference means that the mock's bytes have changed their meaning, or that a pin has moved.
"""

from dataclasses import dataclass

import pytest
from frameworks import ANSWER, CLIENTS

pytestmark = pytest.mark.slow

PYTHON = {"openai-py", "agents-py", "langchain", "pydantic-ai"}
NODE = {"openai-js", "agents-js"}
AGENTS = {"agents-py", "agents-js"}
ALL = PYTHON | NODE | {"vercel-ai"}

ALWAYS = 'at = { role = "message" }\ntimes = "always"\n'
FIRST = 'at = { role = "message" }\n'
HALFWAY = 'at = { role = "answer", nth = 2 }\n'
ALWAYS_EARLY = 'at = { event = "response.in_progress" }\ntimes = "always"\n'
CALL_DONE = 'at = { event = "response.completed" }\n'

WHOLE = {
    "closed": f'do = "refuse"\n{ALWAYS}',
    "cut": f'do = "cut-body"\n{ALWAYS}',
    "500": f'do = "error"\nstatus = 500\n{ALWAYS}',
    "409": f'do = "error"\nstatus = 409\n{ALWAYS}',
    "429": f'do = "error"\nstatus = 429\n{ALWAYS}',
    "quota": f'do = "error"\nstatus = 429\ncode = "insufficient_quota"\n{ALWAYS}',
    "hint": f'do = "error"\nstatus = 429\nretry_after = "1s"\n{FIRST}',
    "long-hint": f'do = "error"\nstatus = 429\nretry_after = "130s"\n{ALWAYS}',
    "locked": f'do = "error"\nstatus = 400\ncode = "conversation_locked"\n{ALWAYS}',
    "lost-ack": f'do = "lose-ack"\n{FIRST}',
    "failed": f'do = "fail-turn"\n{HALFWAY}',
    "incomplete": f'do = "cut-short"\n{HALFWAY}',
}
STREAMED = {
    "reset": f'do = "reset-stream"\n{HALFWAY}',
    "end": f'do = "end-stream"\n{HALFWAY}',
    "torn": f'do = "tear-stream"\n{HALFWAY}',
    "no-events": 'do = "end-stream"\nat = { event = "response.created" }\n',
    "error": f'do = "fail-turn"\nerror_event = true\n{HALFWAY}',
    "failed": f'do = "fail-turn"\n{HALFWAY}',
    "incomplete": f'do = "cut-short"\n{HALFWAY}',
    "repeat": f'do = "repeat-event"\n{HALFWAY}',
    "keepalive": f'do = "keepalive"\n{HALFWAY}',
    "end-after-call": f'do = "end-stream"\n{CALL_DONE}',
    "reset-after-call": f'do = "reset-stream"\n{CALL_DONE}',
    "late-lock": f'do = "fail-turn"\ncode = "conversation_locked"\n{CALL_DONE}',
    "early-error": f'do = "fail-turn"\nerror_event = true\n{ALWAYS_EARLY}',
}


@dataclass
class Seen:
    # The requests that carried the user's message, and all those to the provider.
    posts: list
    requests: int
    raised: bool
    printed: str
    tool_ran: bool


def observe(name, streamed, faults, folder):
    (folder / "scenarios").mkdir()
    for scenario, fault in faults.items():
        (folder / f"scenarios/{scenario}.toml").write_text(f"version = 1\n[[faults]]\n{fault}")
    result = CLIENTS[name].drill(streamed, folder, *faults)
    assert not result.verdicts() & {"skipped", "inconclusive"}, result.stdout
    seen = {}
    for run in result.runs():
        entries = result.history(run)
        requests = [each for each in entries if each["type"] == "request" and "service" not in each["point"]]
        (evidence,) = [each["evidence"] for each in entries if each["type"] == "outcome"]
        seen[run["scenario"]] = Seen(
            [each for each in requests if "message" in each["point"].get("roles", [])],
            len(requests),
            evidence["exit"] != 0,
            evidence.get("stdout", "").strip(),
            any(each["type"] == "commit" for each in entries),
        )
    return seen


@pytest.mark.parametrize("name", sorted(ALL))
def test_a_client_retries_as_measured_before_a_usable_response(name, tmp_path):
    seen = observe(name, False, WHOLE, tmp_path)
    posts = dict.fromkeys(["closed", "500", "409", "429", "quota"], 3) | {
        "cut": 1 if name in NODE else 3,
        "long-hint": 1 if name in PYTHON else 3,
        "locked": 4 if name == "agents-py" else 1,
    }
    assert {fault: len(seen[fault].posts) for fault in posts} == posts
    assert all(seen[fault].raised for fault in posts)

    first, second = seen["hint"].posts
    assert second["ms"] - first["ms"] >= 1000
    first, second = seen["lost-ack"].posts
    assert (second["body"], seen["lost-ack"].printed) == (first["body"], ANSWER)
    assert seen["failed"].raised == (name not in {"openai-py", "openai-js"})
    assert seen["incomplete"].raised == (name in AGENTS)


@pytest.mark.parametrize("name", sorted(ALL))
def test_a_client_retries_as_measured_after_the_stream_has_begun(name, tmp_path):
    seen = observe(name, True, STREAMED, tmp_path)
    frameworks = AGENTS | {"langchain", "pydantic-ai"}
    raisers = {
        "reset": ALL,
        "end": AGENTS,
        "torn": AGENTS | {"openai-js"},
        "no-events": frameworks,
        "error": ALL - {"vercel-ai"},
        "failed": frameworks,
        "incomplete": AGENTS,
        "repeat": set(),
        "keepalive": set(),
        "end-after-call": AGENTS,
    }
    assert {fault: seen[fault].raised for fault in raisers} == {
        fault: name in clients for fault, clients in raisers.items()
    }
    assert (seen["repeat"].printed == ANSWER) == (name in AGENTS)
    assert seen["keepalive"].printed == ANSWER
    # LangChain returns the call, which the program then runs.
    assert seen["end-after-call"].tool_ran == (name in {"pydantic-ai", "langchain"})
    assert not (seen["late-lock"].tool_ran or seen["reset-after-call"].tool_ran)

    assert {seen[fault].requests for fault in ["reset", "end", "torn", "error", "failed"]} == {2}
    assert seen["late-lock"].requests == 1
    assert len(seen["early-error"].posts) == (3 if name == "vercel-ai" else 1)
