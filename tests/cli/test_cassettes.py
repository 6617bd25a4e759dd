"""`faultdrill cassettes`, on cassettes that are recorded here from the mock and then altered."""

import base64
import copy
import gzip
import json
import re
import socket
import textwrap

import anthropic
import httpx2
import openai
import pytest
from binary import faultdrill
from google import genai
from serving import serving

CONFIG = """
version = 1
[tasks.compare]
message = "Compare"
model = [
  { say = "One moment." },
  [{ call = "look_up", args = { id = "A" } }, { call = "look_up", args = { id = "B" } }],
  { call = "look_up", args = { id = "C" } },
  { say = "They are equal, and each of them is on its way to you." },
]
"""
FUNCTION = {"name": "look_up", "parameters": {"type": "object"}}
QUESTION = {"role": "user", "content": "Compare"}
STREAM = "text/event-stream"


def converse(client):
    def respond(**given):
        tools = [{"type": "function", **FUNCTION}]
        *_, last = client.responses.create(model="gpt-5", tools=tools, stream=True, **given)
        calls = [item for item in last.response.output if item.type == "function_call"]
        results = [
            {"type": "function_call_output", "call_id": call.call_id, "output": "ok"} for call in calls
        ]
        return last.response, results

    response, results = respond(input="Compare")
    while results:
        response, results = respond(input=results, previous_response_id=response.id)
    client.responses.retrieve(response.id)
    response, results = respond(input="Compare", store=False)
    respond(input=[QUESTION, *(item.to_dict() for item in response.output), *results], store=False)
    conversation = client.conversations.create(items=[QUESTION]).id
    client.conversations.items.list(
        conversation, after=client.conversations.items.list(conversation).first_id
    )
    tools = [{"type": "function", "function": FUNCTION}]
    list(client.chat.completions.create(model="gpt-4o", messages=[QUESTION], tools=tools, stream=True))
    with pytest.raises(openai.NotFoundError):
        client.responses.retrieve("resp_unknown")


def exchange(request, reply, status=200, path="/v1/responses", method="POST", kind="application/json"):
    return {
        "request": {
            "method": method,
            "uri": "https://api.openai.com" + path,
            "headers": {"Content-Type": ["application/json"]},
            "body": request if isinstance(request, str) else json.dumps(request),
        },
        "response": {
            "status": {"code": status, "message": ""},
            "headers": {"Content-Type": [kind]},
            "body": {"string": reply if isinstance(reply, str) else json.dumps(reply)},
        },
    }


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    exchanges = []

    def record(reply):
        sent, kind = reply.request, reply.headers["content-type"]
        texts = sent.content.decode(), reply.read().decode()
        exchanges.append(exchange(*texts, reply.status_code, sent.url.raw_path.decode(), sent.method, kind))

    with serving(tmp_path_factory.mktemp("recording"), config=CONFIG) as (_, url):
        recorder = httpx2.Client(event_hooks={"response": [record]})
        converse(openai.OpenAI(base_url=url, api_key="any", http_client=recorder))
    return exchanges


@pytest.fixture
def recorded(recording):
    return copy.deepcopy(recording)


def yaml(value):
    if isinstance(value, bytes):
        return " !!binary |\n" + textwrap.indent(base64.encodebytes(value).decode(), "  ")
    if isinstance(value, dict) and value:
        return "\n" + textwrap.indent(
            "".join(f"{name}:{yaml(member)}" for name, member in value.items()), "  "
        )
    if isinstance(value, list) and value:
        return "\n" + textwrap.indent("".join(f"-{yaml(element)}" for element in value), "  ")
    return f" {json.dumps(value)}\n"


def replay(folder, exchanges, key="interactions"):
    (folder / "deep").mkdir(exist_ok=True)
    (folder / "deep/one.yaml").write_text(f"{key}:{yaml(exchanges)}")
    return faultdrill("cassettes", ".", cwd=folder)


ALL_SAME = """\
Cassettes: 1
Exchanges on modelled routes with the recorded status: 11 of 11 (100.0%)
Comparable streams with the recorded event order: 6 of 6 (100.0%)
"""


def plain(exchanges):
    return exchanges, "interactions"


def compressed(exchanges):
    for each in exchanges:
        each["request"]["body"] = each["request"]["body"].encode()
        each["response"]["body"]["string"] = gzip.compress(each["response"]["body"]["string"].encode())
    return exchanges, "interactions"


def parsed(exchanges):
    for each in exchanges:
        each["request"]["parsed_body"] = json.loads(each["request"].pop("body") or "null")
        if each["response"]["body"]["string"].startswith("{"):
            each["response"]["parsed_body"] = json.loads(each["response"].pop("body")["string"])
    return exchanges, "interactions"


def ruby(exchanges):
    for request, response in (each.values() for each in exchanges):
        request.update(
            method=request["method"].lower(), body={"encoding": "UTF-8", "string": request["body"]}
        )
        response["body"] = {"base64_string": base64.encodebytes(response["body"]["string"].encode()).decode()}
    return exchanges, "http_interactions"


@pytest.mark.parametrize("form", [plain, compressed, parsed, ruby])
def test_a_recording_of_the_mock_matches_it_with_other_ids(recorded, form, tmp_path):
    done = replay(tmp_path, *form(recorded))
    assert (done.returncode, done.stdout, done.stderr) == (0, ALL_SAME, "")


def test_a_cassette_that_windows_saved_reads_the_same(recorded, tmp_path):
    (tmp_path / "one.yml").write_text(f"interactions:{yaml(recorded)}", encoding="utf-8-sig", newline="\r\n")
    assert faultdrill("cassettes", tmp_path / "one.yml").stdout == ALL_SAME


def edit_events(exchange, edit):
    body = exchange["response"]["body"]
    body["string"] = "\n\n".join(edit(body["string"].split("\n\n")))


def test_differences_are_listed_and_longer_runs_of_deltas_are_none(recorded, tmp_path):
    edit_events(
        recorded[0], lambda events: [copy for each in events for copy in [each] * (1 + (".delta" in each))]
    )
    edit_events(recorded[1], lambda events: [events[0], *events[2:]])
    recorded[-1]["response"]["status"]["code"] = 400
    done = replay(tmp_path, recorded)
    lines = done.stdout.splitlines()
    assert (done.returncode, lines[:2]) == (
        1,
        ["./deep/one.yaml", "  exchange 2, POST /v1/responses: event order"],
    )
    assert lines[2].startswith("    recorded  response.created response.output_item.added(")
    assert lines[3].startswith("    mock      response.created response.in_progress ")
    assert lines[4] == "  exchange 11, GET /v1/responses/resp_unknown: status"
    assert [line.split()[:2] for line in lines[5:7]] == [["recorded", "400"], ["mock", "404"]]
    assert "status: 10 of 11 (90.9%)" in done.stdout and "order: 5 of 6 (83.3%)" in done.stdout


def test_a_stream_that_the_mock_refuses_counts_against_both_totals(recorded, tmp_path):
    done = replay(tmp_path, recorded[1:2])
    assert "status: 0 of 1" in done.stdout and "order: 0 of 1" in done.stdout


def completed(*output):
    event = {
        "type": "response.completed",
        "response": {"id": "resp_1", "status": "completed", "output": output},
    }
    return f"data: {json.dumps(event)}\n\n"


def test_reasoning_that_the_mock_did_not_do_is_not_sent_back_to_it(tmp_path):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"}
    first = exchange({"model": "gpt-4o", "input": "Hi"}, {"id": "resp_1", "output": [thought]})
    second = exchange({"model": "gpt-4o", "input": [thought, QUESTION]}, {})
    assert "status: 2 of 2" in replay(tmp_path, [first, second]).stdout
    assert "status: 0 of 1" in replay(tmp_path, [second]).stdout


def test_any_streamed_copy_of_an_encrypted_item_may_come_back(tmp_path):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "first copy"}
    done = f"data: {json.dumps({'type': 'response.output_item.done', 'item': thought})}\n\n"
    asked = {"model": "gpt-5", "store": False}
    stream = done + completed(thought | {"encrypted_content": "second copy"})
    first = exchange(asked | {"input": "Hi", "stream": True}, stream, kind=STREAM)
    second = exchange(asked | {"input": [thought, QUESTION]}, {})
    assert "status: 2 of 2" in replay(tmp_path, [first, second]).stdout


def test_what_is_left_out_is_counted_with_its_reason(recorded, tmp_path):
    edit_events(recorded[0], lambda events: events[:3])
    asked = {"model": "gpt-4o", "input": "Draw", "stream": True}
    drawn = exchange(asked, completed({"type": "image_generation_call"}), kind=STREAM)
    unmodelled = exchange("", {}, path="/v1/evals/eval_0123456789", method="GET")
    (tmp_path / "settings.yaml").write_text("retries: 3\n")
    done = replay(tmp_path, [recorded[0], drawn, unmodelled, exchange(asked, {}, 429)])
    assert (done.returncode, done.stdout) == (
        0,
        """\
Cassettes: 1
  1 left out: the YAML has no `interactions`
Exchanges on modelled routes with the recorded status: 2 of 2 (100.0%)
  1 left out: the mock has no route GET /v1/evals/*
  1 left out: the service answered 429 or 5xx, as the mock does only under a fault
Comparable streams with the recorded event order: 0 of 0
  1 left out: no step of a script gives `image_generation_call`
  1 left out: the recorded stream failed, was cut off, or cannot be decompressed
""",
    )


def test_no_address_in_a_cassette_is_called(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as ours:
        url = f"http://127.0.0.1:{ours.getsockname()[1]}/mcp"
        elsewhere = exchange({}, {})
        elsewhere["request"]["uri"] = url
        assert replay(tmp_path, [elsewhere]).returncode == 3

        tool = {"type": "mcp", "server_label": "bank", "server_url": url, "require_approval": "never"}
        listed = {
            "type": "mcp_list_tools",
            "server_label": "bank",
            "tools": [{"name": "pay", "input_schema": {}}],
        }
        called = {
            "type": "mcp_call",
            "server_label": "bank",
            "name": "pay",
            "arguments": "{}",
            "output": "paid",
        }
        asked = {"model": "gpt-4o", "input": "Pay", "tools": [tool]}
        assert replay(tmp_path, [exchange(asked, {"output": [listed, called]})]).returncode == 0
        ours.setblocking(False)
        with pytest.raises(BlockingIOError):
            ours.accept()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "there is no cassette in"),
        ("interactions:\n- request: [", "line 2"),
        ("interactions:\n- request: {method: GET, uri: 'https://a.test/'}\n", "response"),
        (
            "interactions:\n- {request: {method: GET, uri: nowhere}, response: {}}",
            "exchange 1: the request's `uri`",
        ),
        ("interactions:\n- {request: {method: GET, uri: 'https://a.test/'}, response: {}}", "no `status`"),
        ("interactions:" + yaml([exchange({}, "H4sIAAAA")]), "bad gzip"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(text, cause, tmp_path):
    if text:
        (tmp_path / "bad.yaml").write_text(text)
    done = faultdrill("cassettes", tmp_path)
    assert done.returncode == 2 and cause in done.stderr and ("bad.yaml" in done.stderr) == bool(text), (
        done.stderr
    )


def test_a_missing_folder_is_named(tmp_path):
    done = faultdrill("cassettes", tmp_path / "absent")
    assert done.returncode == 2 and "absent" in done.stderr


def record_other_vendor(folder, vendor, host, converse):
    """The exchanges of `converse`, which gets the vendor's base URL and the HTTP client to use."""
    exchanges = []

    def record(reply):
        path, kind = reply.request.url.raw_path.decode(), reply.headers["content-type"]
        exchanges.append(exchange(reply.request.content.decode(), reply.read().decode(), kind=kind))
        exchanges[-1]["request"]["uri"] = f"https://{host}" + path.removeprefix(f"/{vendor}")

    with serving(folder, config=CONFIG) as (_, url):
        converse(f"{url.removesuffix('/v1')}/{vendor}", httpx2.Client(event_hooks={"response": [record]}))
    (folder / "faultdrill.toml").unlink()
    return exchanges


def converse_with_gemini(base, recorder):
    def look_up(id: str) -> str:
        return "ok"

    options = {"base_url": base, "httpx_client": recorder}
    client = genai.Client(api_key="any", vertexai=False, http_options=options)
    list(
        client.chats.create(model="gemini-3.5-flash", config={"tools": [look_up]}).send_message_stream(
            "Compare"
        )
    )


def converse_with_anthropic(base, recorder):
    client, messages = anthropic.Anthropic(base_url=base, api_key="any", http_client=recorder), [QUESTION]
    tools, thinking = (
        [{"name": "look_up", "input_schema": {"type": "object"}}],
        {"type": "enabled", "budget_tokens": 1024},
    )
    for _ in range(3):
        asked = {"model": "claude-sonnet-4-5", "max_tokens": 2048, "tools": tools, "thinking": thinking}
        with client.messages.stream(**asked, messages=messages) as stream:
            content = stream.get_final_message().content
        calls = [block for block in content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
        messages = [
            *messages,
            {"role": "assistant", "content": content},
            {"role": "user", "content": results},
        ]


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    folder = tmp_path_factory.mktemp("others")
    return (
        record_other_vendor(folder, "anthropic", "api.anthropic.com", converse_with_anthropic),
        record_other_vendor(folder, "gemini", "generativelanguage.googleapis.com", converse_with_gemini),
    )


def test_each_vendor_has_its_own_totals_and_gets_the_mocks_signatures_back(others, tmp_path):
    # These signatures are no base64, so the requests pass only with the ones that the mock gave instead.
    spoiled = json.loads(re.sub(r'(ignature\\": ?\\")', r"\1!", json.dumps(others)))
    done = replay(tmp_path, [*spoiled[0], *spoiled[1]])
    totals = ": 6 of 6 (100.0%)\n  Anthropic: 3 of 3 (100.0%)\n  Gemini: 3 of 3 (100.0%)\n"
    assert (done.returncode, done.stdout.count(totals)) == (0, 2), done.stdout
    assert "status: 0 of 2" in replay(tmp_path, [exchanges[-1] for exchanges in spoiled]).stdout


def test_another_vendors_stream_is_compared_by_its_own_events(others, tmp_path):
    (claude, *_), (gemini, *_) = copy.deepcopy(others)
    edit_events(claude, lambda events: [each for each in events if "message_delta" not in each])
    body = gemini["response"]["body"]
    body["string"] = body["string"].replace("STOP", "MAX_TOKENS")
    unmodelled = copy.deepcopy(gemini)
    unmodelled["request"]["uri"] = unmodelled["request"]["uri"].replace("streamGenerate", "embed")
    done = replay(tmp_path, [claude, gemini, unmodelled])
    assert (done.returncode, "order: 0 of 2" in done.stdout) == (1, True), done.stdout
    assert "    mock      ... content_block_stop message_delta message_stop\n" in done.stdout
    assert "    recorded  ... call empty+finish(MAX_TOKENS)\n" in done.stdout
    assert "1 left out: the mock has no route POST /gemini/v1/models/*:embedContent\n" in done.stdout
