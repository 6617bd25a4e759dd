"""Anthropic Messages through its official SDK: replies, refusals, thinking, threads and faults."""

import json
import re
from contextlib import contextmanager

import anthropic
import pytest
from binary import drill_text
from pydantic import BaseModel
from serving import ANSWER, CONFIG, MESSAGE, serving

TASKS = """
[tasks.two]
message = "Compare B and C"
model = [
  [{ call = "look_up", args = { id = "B", cents = 4200 } }, { call = "look_up", args = { id = "C" } }],
  { say = "Equal." },
]
"""
TOOL = {"name": "look_up", "input_schema": {"type": "object"}}
COMPARE = {"role": "user", "content": "Compare B and C"}
THINKING = {"type": "adaptive", "display": "summarized"}
OLD_DIALECT = {"anthropic-version": "2023-06-01"}


@contextmanager
def connected(folder, *faults):
    (folder / "faults.toml").write_text(f"version = 1\nfaults = [{', '.join(faults)}]")
    with serving(folder, *["faults.toml"] * bool(faults), config=CONFIG + TASKS) as (_, url):
        base = url.removesuffix("/v1") + "/anthropic"
        yield anthropic.Anthropic(
            base_url=base, api_key="any", max_retries=0, _strict_response_validation=True
        )


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("messages")) as client:
        yield client


def asking(*messages, **more):
    messages = list(messages) or [{"role": "user", "content": MESSAGE}]
    return {"model": "claude-sonnet-5-5", "max_tokens": 2000, "messages": messages, "tools": [TOOL], **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def text(words):
    return {"type": "text", "text": words}


def call(id, **more):
    return {"type": "tool_use", "id": id, "name": "look_up", "input": {}, **more}


def result(id, **more):
    return {"type": "tool_result", "tool_use_id": id, "content": "ok", **more}


def results(reply, **more):
    return user(*(result(block.id, **more) for block in reply.content if block.type == "tool_use"))


def refusal(create, request):
    with pytest.raises(anthropic.APIStatusError) as refused:
        create(**request)
    return refused.value


def events(client, request):
    """The data of each frame, with those that the SDK skips."""
    with client.messages.with_streaming_response.create(**request, stream=True) as reply:
        lines = [line.split(": ", 1)[1] for line in reply.iter_lines() if line]
    data = [json.loads(line) for line in lines[1::2]]
    assert [each["type"] for each in data] == lines[::2]
    return data


def test_a_stream_adds_up_to_the_whole_message(client):
    def blocks(reply):
        return [{**block.to_dict(), "id": None} for block in reply.content], reply.stop_reason

    request = asking(COMPARE, thinking=THINKING)
    with client.messages.stream(**request) as stream:
        streamed = stream.get_final_message()
    assert blocks(streamed) == blocks(client.messages.create(**request))
    assert [block.type for block in streamed.content] == ["thinking", "tool_use", "tool_use"]
    last = client.messages.create(**asking(COMPARE, assistant(*streamed.content), results(streamed)))
    assert (streamed.stop_reason, last.content[0].text, last.stop_reason) == (
        "tool_use",
        "Equal.",
        "end_turn",
    )


def test_a_result_that_is_flagged_as_an_error_is_tried_again(client):
    first = client.messages.create(**asking(COMPARE))
    again = client.messages.create(
        **asking(COMPARE, assistant(*first.content), results(first, is_error=True))
    )
    assert [block.input["id"] for block in again.content] == ["B", "C"]


def test_the_choice_of_tools_and_the_format_shape_the_reply(client):
    class Status(BaseModel):
        summary: str

    one = {"type": "auto", "disable_parallel_tool_use": True}
    assert len(client.messages.create(**asking(COMPARE, tool_choice=one)).content) == 1
    assert client.messages.create(**asking(COMPARE, tool_choice={"type": "none"})).stop_reason == "end_turn"
    assert client.messages.parse(**asking(), output_format=Status).parsed_output.summary == ANSWER
    report = {"name": "report", "input_schema": Status.model_json_schema()}
    forced = client.messages.create(**asking(tools=[report], tool_choice={"type": "tool", "name": "report"}))
    assert forced.content[0].input == {"summary": ANSWER}


def test_a_system_message_can_add_and_remove_a_tool(client):
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": TOOL}}
    removed = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "look_up"}}
    for changes, reason in [([added], "tool_use"), ([added, removed], "end_turn")]:
        request = asking(COMPARE, {"role": "system", "content": changes}, tools=[])
        assert client.beta.messages.create(**request).stop_reason == reason


def test_max_tokens_cuts_the_reply(client):
    short, none = (client.messages.create(**asking(max_tokens=limit)) for limit in (3, 0))
    assert (short.stop_reason, short.content[0].text) == ("max_tokens", ANSWER[:20])
    assert (none.stop_reason, none.content) == ("max_tokens", [])


def test_only_the_older_dialect_takes_settings_for_sampling(client):
    request = asking(extra_body={"temperature": 0})
    assert client.messages.create(**request, extra_headers=OLD_DIALECT).content[0].text == ANSWER
    assert refusal(client.messages.create, request).api_message.startswith("temperature: ")


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ([assistant(call("a"), call("b")), user(result("a"))], "messages.1: `tool_use` ids .* after: b\\. "),
        ([assistant(call("a")), user(text("Well?"), result("a"))], "messages.1: `tool_use` ids were found"),
        ([assistant(text("Hm.")), user(result("a"))], "messages.2.content.0: unexpected `tool_use_id`"),
        ([assistant(call("a")), user(result("a"), result("a"))], "messages.2.content.1: .* a single result"),
        ([assistant(call("a"), call("a")), user(result("a"))], "messages.1.content.1: .* must be unique"),
        ([assistant(call("a", input="{}")), user(result("a"))], "messages.1.content.0.tool_use.input: "),
        ([assistant(call("a.b")), user(result("a.b"))], "messages.1.content.0.tool_use.id: "),
        ([assistant(), user(text("Go on."))], "messages.1: all messages must have non-empty content"),
        ([assistant(text("")), user(text("Go on."))], "messages: text content blocks must be non-empty"),
        ([{"role": "tool", "content": "ok"}], 'messages: Unexpected role "tool"'),
        ([assistant(text("They are"))], "This model does not support assistant message prefill"),
    ],
)
def test_a_broken_history_is_refused(client, history, message):
    error = refusal(client.messages.create, asking(COMPARE, *history))
    assert (error.status_code, error.type) == (400, "invalid_request_error")
    assert re.match(message, error.api_message), error.api_message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"max_tokens": None}, "max_tokens: Field required"),
        ({"messages": []}, "messages: at least one"),
        ({"tools": [TOOL, TOOL]}, "tools: Tool names must be unique"),
        ({"tools": [{**TOOL, "name": "look.up"}]}, "tools.0.custom.name: "),
        ({"tools": [{"name": "look_up"}]}, "tools.0.custom.input_schema: "),
        ({"tool_choice": {"type": "tool", "name": "other"}}, "Tool 'other' not found"),
        ({"thinking": {"type": "enabled", "budget_tokens": 10}}, "thinking.enabled.budget_tokens: "),
        (
            {"thinking": {"type": "enabled", "budget_tokens": 1024}, "tool_choice": {"type": "any"}},
            "Thinking may not",
        ),
    ],
)
def test_a_bad_setting_is_refused(client, change, message):
    assert refusal(client.messages.create, asking(extra_body=change)).api_message.startswith(message)


def test_messages_of_one_role_count_as_one_and_an_older_model_takes_a_prefill(client):
    calls = [call("b", input={"id": "B", "cents": 4200}), call("c", input={"id": "C"})]
    history = [*map(assistant, calls), user(result("b")), user(result("c")), assistant(text("Verdict:"))]
    reply = client.messages.create(**asking(COMPARE, *history, model="claude-haiku-4-5"))
    assert reply.content[0].text == "Equal."


def test_thinking_must_come_back_as_it_was_or_not_at_all(client):
    first = client.messages.create(**asking(COMPARE, thinking=THINKING))
    thought, *calls = (block.to_dict() for block in first.content)

    def sent(*blocks, later=()):
        return asking(COMPARE, assistant(*blocks), results(first), *later, thinking=THINKING)

    edited = {**thought, "thinking": "Something else."}
    for blocks, message in [
        ([edited, *calls], "cannot be modified"),
        ([*calls, thought], "cannot be modified"),
        ([{**thought, "signature": thought["signature"][:-4]}, *calls], "Invalid `signature`"),
        ([{**thought, "signature": ""}, *calls], "Invalid `signature`"),
        ([{"type": "thinking", "thinking": thought["thinking"]}, *calls], "signature: Field required"),
    ]:
        assert message in refusal(client.messages.create, sent(*blocks)).api_message

    from_the_service = {**edited, "signature": "EqQBCkYIBRgC" * 20 + "=="}
    for request in [sent(thought, *calls), sent(*calls), sent(from_the_service, *calls)]:
        assert client.messages.create(**request).content[-1].text == "Equal."
    later = [assistant(text("Equal.")), user(text(MESSAGE))]
    assert client.messages.create(**sent(edited, *calls, later=later)).content[-1].text == ANSWER


def test_a_newer_model_sends_only_the_signature_of_its_thinking(client):
    with client.messages.stream(**asking(thinking={"type": "adaptive"})) as stream:
        thought, _ = stream.get_final_message().content
    assert (thought.thinking, bool(thought.signature)) == ("", True)


def test_tokens_are_counted_and_models_listed(client):
    def count(words):
        return client.messages.count_tokens(
            model="claude-sonnet-5-5", messages=[user(text(words))]
        ).input_tokens

    assert count("word" * 101) - count("word") == 100
    assert "claude-sonnet-5-5" in [model.id for model in client.models.list()]
    assert client.models.retrieve("claude-later").id == "claude-later"


def continuing(reply, *messages, **more):
    thread = {"type": "continue", "previous_message_id": reply.id}
    return asking(*messages or [results(reply)], **{"tools": anthropic.omit, "thread": thread, **more})


def test_a_thread_holds_the_history_and_each_reply_is_continued_once(client):
    create = client.beta.messages.create
    first = create(**asking(COMPARE, thread={"type": "create"}))
    assert "ids were found without" in refusal(create, continuing(first, user(text("Well?")))).api_message
    for change in [{"tools": [TOOL]}, {"model": "claude-opus-5-5"}]:
        assert refusal(create, continuing(first, **change)).error_code == "thread_fingerprint_mismatch"
    second = create(**continuing(first))
    assert (second.content[0].text, second.usage.input_tokens > first.usage.input_tokens) == ("Equal.", True)
    assert refusal(create, continuing(first)).error_code == "thread_already_continued"
    assert create(**continuing(second, COMPARE)).stop_reason == "tool_use"
    unknown = refusal(create, continuing(create(**asking(COMPARE))))
    assert (unknown.status_code, unknown.error_code) == (404, "thread_not_found")


def test_a_thread_outlives_a_failed_turn_and_not_a_loss_of_state(tmp_path):
    faults = [
        '{ do = "fail-turn", at.role = "answer" }',
        '{ do = "forget", at = { role = "message", nth = 2 } }',
    ]
    with connected(tmp_path, *faults) as client:
        create = client.beta.messages.create
        first = create(**asking(COMPARE, thread={"type": "create"}))
        assert refusal(create, continuing(first)).status_code == 529
        second = create(**continuing(first))
        assert refusal(create, continuing(second, COMPARE)).error_code == "thread_not_found"


@pytest.mark.parametrize(
    ("options", "status", "kind", "code", "waits"),
    [
        ("status = 529", 529, "overloaded_error", None, False),
        ("status = 500", 500, "api_error", None, False),
        ("status = 429", 429, "rate_limit_error", None, True),
        (
            'status = 429, code = "insufficient_quota"',
            429,
            "rate_limit_error",
            "enforced_spend_limit_reached",
            False,
        ),
        ('status = 401, code = "invalid_api_key"', 401, "authentication_error", None, False),
    ],
)
def test_an_injected_error_is_worded_as_this_vendor_does(options, status, kind, code, waits, tmp_path):
    with connected(tmp_path, f'{{ do = "error", at.role = "message", {options} }}') as client:
        error = refusal(client.messages.create, asking())
    assert (error.status_code, error.type, error.error_code) == (status, kind, code)
    assert ("retry-after" in error.response.headers, error.request_id[:4]) == (waits, "req_")
    assert error.response.headers.get("x-should-retry") == ("false" if status == 401 else None)


def test_a_failed_turn_ends_its_stream_with_an_error(tmp_path):
    with connected(
        tmp_path, '{ do = "fail-turn", at = { event = "content_block_delta", nth = 2 } }'
    ) as client:
        *_, delta, last = events(client, asking())
    assert (delta["delta"]["text"], last["error"]["type"]) == (ANSWER[:20], "overloaded_error")


@pytest.mark.parametrize("reason", ["refusal", "model_context_window_exceeded", "schema_enforcement_failed"])
def test_some_failures_are_stop_reasons(reason, tmp_path):
    fault = f'{{ do = "fail-turn", code = "{reason}", at = {{ role = "answer", nth = 2 }} }}'
    with connected(tmp_path, fault) as client:
        *_, closing, ending, last = events(client, asking())
    assert (closing["type"], last["type"]) == ("content_block_stop", "message_stop")
    assert ending["delta"]["stop_reason"] == reason


def test_a_call_that_is_cut_short_is_not_closed_and_loses_its_last_value(tmp_path):
    fault = '{ do = "cut-short", at = { role = "arguments", nth = 2 } }'
    with connected(tmp_path, fault) as client:
        *earlier, ending, _ = events(client, asking(COMPARE))
    assert "".join(each["delta"]["partial_json"] for each in earlier[3:]) == '{"id":"B","cents":42'
    assert ending["delta"]["stop_reason"] == "max_tokens"
    with connected(tmp_path, fault) as client:
        assert [block.input for block in client.messages.create(**asking(COMPARE)).content] == [{"id": "B"}]


def test_only_input_that_is_streamed_eagerly_can_be_malformed(tmp_path):
    def first_input(tool):
        deltas = [each for each in events(client, asking(COMPARE, tools=[tool])) if "index" in each]
        return "".join(
            each["delta"]["partial_json"] for each in deltas if "delta" in each and not each["index"]
        )

    with connected(tmp_path, '{ do = "malform-arguments", at.role = "call" }') as client:
        assert first_input(TOOL) == '{"id":"B","cents":4200}'
        assert first_input({**TOOL, "eager_input_streaming": True}) == '{"id":"B","cents":4200,}'


def test_the_keepalive_is_a_ping(tmp_path):
    with connected(tmp_path, '{ do = "keepalive", at.event = "message_delta" }') as client:
        kinds = [each["type"] for each in events(client, asking())]
    assert kinds[-4:] == ["content_block_stop", "ping", "message_delta", "message_stop"]


ECHO = """
import anthropic, sys
tools = [{"name": "look_up", "input_schema": {"type": "object"}}]
thinking = {"type": "adaptive", "display": "summarized"}
history = [{"role": "user", "content": sys.argv[1]}]
for _ in range(2):
    request = dict(model="m", max_tokens=999, messages=history, tools=tools, thinking=thinking)
    with anthropic.Anthropic().messages.stream(**request) as stream:
        blocks = stream.get_final_message().content
    result = {"type": "tool_result", "tool_use_id": getattr(blocks[-1], "id", ""), "content": "ok"}
    history += [{"role": "assistant", "content": blocks}, {"role": "user", "content": [result]}]
print(blocks[-1].text)
"""


def test_a_secret_that_is_split_over_deltas_is_masked(tmp_path):
    # The model's thinking is a fixed text, so the secret is taken from there.
    secret = "what this request needs before"
    (tmp_path / "echo.py").write_text(ECHO)
    config = f"""version = 1
provider.vendors = ["anthropic"]
app = {{ run = ["python", "echo.py", "{{message}}"], env.PHRASE = "{secret}", redact = ["PHRASE"] }}
[tasks.look]
message = "Look it up"
model = [{{ call = "look_up", args = {{ id = "{secret}" }} }}, {{ say = "It is {secret}." }}]
"""
    drilled = drill_text(config, tmp_path, "baseline")
    (run,) = drilled.runs("baseline")
    assert run["verdict"] == "recovered", drilled.stdout
    entries, sent = drilled.history(run), dict.fromkeys(["thinking", "partial_json", "text"], "")
    for delta in (
        json.loads(entry["data"]).get("delta", {}) for entry in entries if entry["type"] == "event"
    ):
        sent = {kind: so_far + delta.get(kind, "") for kind, so_far in sent.items()}
    assert all("[masked:PHRASE]" in whole for whole in sent.values()), sent
    assert "request needs" not in json.dumps([entries, sent])
