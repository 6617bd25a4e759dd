"""The Gemini API through its Python SDK: calls, signatures, refusals and broken streams."""

import base64
import enum
import json
import time
from contextlib import contextmanager

import httpx
import httpx2
import pydantic
import pytest
from binary import ROOT, drill_text
from google import genai
from google.genai import errors, types
from serving import ANSWER, CONFIG, MESSAGE, serving

LONG = "word " * 1300
TASKS = f"""
[tasks.two]
message = "Compare B and C"
model = [
  {{ say = "One moment." }},
  [{{ call = "look_up", args = {{ id = "B" }} }}, {{ call = "look_up", args = {{ id = "C" }} }}],
  {{ say = "Equal." }},
]
[tasks.one]
message = "Look up A"
model = [{{ call = "look_up", args = {{ id = "A" }} }}, {{ say = "Found." }}]
[tasks.chatty]
message = "Tell me twice"
model = [{{ say = "Once." }}, {{ say = "Twice." }}]
[tasks.long]
message = "Go on"
model = [{{ say = "{LONG}" }}]
"""
EARLY, THINKING, CURRENT = "gemini-2.0-flash", "gemini-2.5-flash", "gemini-3.5-flash"
TOOLS = [{"function_declarations": [{"name": "look_up", "parameters": {"type": "OBJECT"}}]}]
KEY = {"x-goog-api-key": "any"}


def base_of(url):
    return url.removesuffix("/v1") + "/gemini"


def client_at(base, **options):
    return genai.Client(api_key="any", vertexai=False, http_options={"base_url": base, **options})


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("gemini"), config=CONFIG + TASKS) as (_, url):
        yield base_of(url)


@pytest.fixture(scope="module")
def models(base):
    with client_at(base) as client:
        yield client.models


@contextmanager
def faulted(folder, fault):
    (folder / "mine.toml").write_text(f"version = 1\nfaults = [{{ {fault} }}]")
    with serving(folder, "mine.toml", config=CONFIG + TASKS) as (_, url), client_at(base_of(url)) as client:
        yield client.models, base_of(url)


def ask(models, contents, model=CURRENT, **config):
    return models.generate_content(model=model, contents=contents, config={"tools": TOOLS, **config})


def stream(models, contents, model=CURRENT, **config):
    return models.generate_content_stream(model=model, contents=contents, config={"tools": TOOLS, **config})


def result(name="look_up", id=None, **response):
    return types.Part(function_response={"name": name, "id": id, "response": response or {"output": "ok"}})


def reason(reply):
    return reply.candidates[0].finish_reason


def refusal(models, contents, model=CURRENT, **config):
    with pytest.raises(errors.ClientError) as refused:
        ask(models, contents, model, **config)
    assert (refused.value.code, refused.value.status) == (400, "INVALID_ARGUMENT")
    return refused.value.message


@pytest.mark.parametrize(
    ("model", "has_ids", "is_signed"), [(EARLY, False, False), (THINKING, False, True), (CURRENT, True, True)]
)
def test_a_models_family_decides_whether_its_calls_have_ids_and_a_signature(
    models, model, has_ids, is_signed
):
    reply = ask(models, "Compare B and C", model)
    words, first, second = reply.parts
    assert (words.text, reason(reply), first.function_call.args["id"]) == ("One moment.", "STOP", "B")
    assert [bool(part.function_call.id) for part in (first, second)] == [has_ids] * 2
    assert [bool(part.thought_signature) for part in (first, second)] == [is_signed, False]
    history = ["Compare B and C", reply.candidates[0].content, types.UserContent([result(), result()])]
    assert ask(models, history, model).text == "Equal."


def test_only_gemini_3_ends_a_stream_with_a_chunk_of_its_own(models):
    (only,) = stream(models, "Look up A", THINKING)
    assert (only.function_calls[0].args, reason(only)) == ({"id": "A"}, "STOP")
    call, last = stream(models, "Look up A")
    assert (call.function_calls[0].args, reason(call), last.text, reason(last)) == (
        {"id": "A"},
        None,
        "",
        "STOP",
    )
    for model in [THINKING, CURRENT]:
        chunks = list(stream(models, MESSAGE, model))
        assert "".join(chunk.text for chunk in chunks) == ANSWER
        assert [reason(chunk) for chunk in chunks] == [None] * (len(chunks) - 1) + ["STOP"]


def test_two_messages_of_one_reply_are_its_paragraphs(models):
    streamed = "".join(chunk.text for chunk in stream(models, "Tell me twice", EARLY))
    assert streamed == ask(models, "Tell me twice").text == "Once.\n\nTwice."


@pytest.mark.parametrize("version", ["v1", "v1beta", "v1alpha"])
def test_every_version_has_the_routes(base, version):
    with client_at(base, api_version=version) as client:
        assert client.models.generate_content(model=CURRENT, contents=MESSAGE).text == ANSWER
        assert client.models.count_tokens(model=CURRENT, contents=LONG).total_tokens > 1000
        assert client.models.get(model=CURRENT).name in [model.name for model in client.models.list()]


def test_the_wire_has_only_data_frames_and_takes_the_lenient_forms_of_json(base):
    body = {"contents": {"parts": {"text": "Look up A"}}, "tools": TOOLS[0]}
    url = f"{base}/models/{CURRENT}:streamGenerateContent"
    *frames, rest = httpx.post(f"{url}?alt=sse&key=any", json=body).text.split("\r\n\r\n")
    assert (rest, [frame[:7] for frame in frames]) == ("", ["data: {"] * 2)
    (whole,) = httpx.post(url, json=body, headers=KEY).json()
    assert whole["candidates"][0]["content"]["parts"][0]["functionCall"]["name"] == "look_up"


@pytest.mark.parametrize(
    ("body", "headers", "status", "words"),
    [
        ({"contents": [{"parts": [{"text": "a"}]}]}, {}, 403, "unregistered callers"),
        ([], KEY, 400, "Invalid JSON payload"),
        ({}, KEY, 400, "contents is not specified"),
        ({"contents": [{"role": "model", "parts": []}]}, KEY, 400, "contents.parts must not be empty"),
        ({"contents": [{"role": "assistant", "parts": [{"text": "a"}]}]}, KEY, 400, "valid role"),
        ({"contents": [{"parts": [{"text": 7}]}]}, KEY, 400, "contents[0].parts[0].text"),
        (
            {"contents": [{"parts": [{"functionResponse": {"response": {}}}]}]},
            KEY,
            400,
            "Name cannot be empty",
        ),
        ({"contents": [{"parts": [{"thoughtSignature": "b'x'"}]}]}, KEY, 400, "Base64 decoding failed"),
    ],
)
def test_a_bad_request_is_refused_in_googles_envelope(base, body, headers, status, words):
    reply = httpx.post(f"{base}/v1/models/{CURRENT}:generateContent", json=body, headers=headers)
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, status)
    assert words in reply.json()["error"]["message"]


def test_a_broken_history_is_refused(models):
    calls, one = ask(models, "Compare B and C").candidates[0].content, types.UserContent([result()])
    assert "number of function response parts" in refusal(models, ["Compare B and C", calls, one])
    assert "number of function response parts" in refusal(models, ["Compare B and C", calls, "And now?"])
    assert "function call turn comes immediately" in refusal(models, [calls, one, one])
    assert "function response turn comes immediately" in refusal(models, ["Compare B and C", one])


def test_gemini_3_wants_the_signatures_of_the_current_turn(models):
    (call,) = ask(models, "Look up A").parts

    def history(signature):
        signed = call.model_copy(update={"thought_signature": signature})
        return ["Look up A", types.ModelContent([signed]), types.UserContent([result()])]

    assert "missing a thought_signature" in refusal(models, history(None))
    for damaged in [call.thought_signature[:-3], base64.b64encode(call.thought_signature)]:
        assert refusal(models, history(damaged)) == "Corrupted thought signature."
    assert ask(models, history(b"skip_thought_signature_validator")).text == "Found."
    assert ask(models, history(None), THINKING).text == "Found."
    assert ask(models, [*history(None), types.ModelContent("Found."), MESSAGE]).text == ANSWER


@pytest.mark.parametrize("failure", [{"error": "no such id"}, {"result": "Error: no such id"}])
def test_a_result_finds_its_call_by_id_and_else_by_order(models, failure):
    def called_again(model, results):
        content = ask(models, "Compare B and C", model).candidates[0].content
        ids = [part.function_call.id for part in content.parts[1:]]
        reply = ask(models, ["Compare B and C", content, types.UserContent(results(ids))], model)
        return [call.args["id"] for call in reply.function_calls]

    assert called_again(CURRENT, lambda ids: [result(id=ids[1], **failure), result(id=ids[0])]) == ["C"]
    assert called_again(EARLY, lambda _: [result(**failure), result()]) == ["B"]


@pytest.mark.parametrize("model", [EARLY, THINKING])
def test_a_call_with_no_id_is_still_the_one_that_a_fault_struck(model, tmp_path):
    with faulted(tmp_path, 'do = "repeat-call", at = { call = "look_up", nth = 2 }') as (models, _):
        # The application never uses the first reply, as if it were lost.
        ask(models, "Look up A", model)
        history = ["Look up A"]
        while (reply := ask(models, history, model)).function_calls and len(history) < 9:
            history += [reply.candidates[0].content, types.UserContent([result()])]
        assert (len(history), reply.text) == (5, "Found.")


class Parcel(pydantic.BaseModel):
    days: int
    notes: list[str]


def test_an_answer_fits_the_schema_in_either_form(models):
    def answer(**config):
        return models.generate_content(model=CURRENT, contents=MESSAGE, config=config)

    expected, as_json = Parcel(days=1, notes=[ANSWER]), {"response_mime_type": "application/json"}
    assert answer(**as_json, response_schema=Parcel).parsed == expected
    assert answer(**as_json, response_json_schema=Parcel.model_json_schema()).parsed == expected.model_dump()
    assert ANSWER in json.loads(answer(**as_json).text).values()
    mood = enum.Enum("Mood", {"CALM": "calm", "ANGRY": "angry"})
    assert answer(response_mime_type="text/x.enum", response_schema=mood).text == "calm"
    with_scripted = enum.Enum("Mood", {"CALM": "calm", "SCRIPTED": ANSWER})
    assert answer(response_mime_type="text/x.enum", response_schema=with_scripted).text == ANSWER
    assert "unsupported" in refusal(models, MESSAGE, THINKING, **as_json)


def test_the_tool_config_forbids_or_forces_a_call(models):
    def calling(**config):
        return {"function_calling_config": config}

    assert ask(models, "Look up A", tool_config=calling(mode="NONE")).function_calls is None
    final = {"name": "final", "parameters_json_schema": Parcel.model_json_schema()}
    tools = [{"function_declarations": [final, {"name": "other"}]}]
    reply = ask(
        models, MESSAGE, tools=tools, tool_config=calling(mode="ANY", allowed_function_names=["final"])
    )
    assert [(call.name, call.args["notes"]) for call in reply.function_calls] == [("final", [ANSWER])]


def test_thoughts_come_only_if_asked_for_and_a_token_limit_cuts_no_call_in_two(models):
    thought, words = ask(models, MESSAGE, thinking_config={"include_thoughts": True}).parts
    assert (thought.thought, words.thought, words.text) == (True, None, ANSWER)
    cut = ask(models, MESSAGE, max_output_tokens=5)
    assert (reason(cut), cut.text) == ("MAX_TOKENS", ANSWER[:20])
    (only,) = stream(models, "Look up A", max_output_tokens=1)
    assert (reason(only), only.parts) == ("MAX_TOKENS", None)


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ('do = "malform-arguments"', "MALFORMED_FUNCTION_CALL"),
        ('do = "cut-short"', "MAX_TOKENS"),
        ('do = "fail-turn", code = "SAFETY"', "SAFETY"),
    ],
)
def test_a_fault_at_a_call_gives_a_finish_reason_and_no_call(fault, expected, tmp_path):
    with faulted(tmp_path, f'{fault}, at.role = "call", times = 2') as (models, _):
        for reply in [ask(models, "Look up A"), *stream(models, "Look up A")]:
            assert (reason(reply), reply.function_calls) == (expected, None)


@pytest.mark.parametrize(("option", "start"), [("false", '{\n  "error"'), ("true", 'data: {"error"')])
def test_an_error_inside_a_stream_is_bare_json_or_a_frame(option, start, tmp_path):
    fault = f'do = "fail-turn", code = "UNAVAILABLE", error_event = {option}, at.role = "answer", times = 2'
    with faulted(tmp_path, fault) as (models, base):
        with pytest.raises(errors.ServerError, match="503 UNAVAILABLE"):
            list(stream(models, MESSAGE))
        url = f"{base}/v1/models/{CURRENT}:streamGenerateContent?alt=sse"
        wire = httpx.post(url, json={"contents": [{"parts": [{"text": MESSAGE}]}]}, headers=KEY).text
        assert (wire.startswith(start), wire.count('"error"')) == (True, 1), wire


@pytest.mark.parametrize(
    ("options", "code", "status", "detail"),
    [
        ("status = 503", 503, "UNAVAILABLE", "overloaded"),
        ('status = 429, retry_after = "2s"', 429, "RESOURCE_EXHAUSTED", '"retryDelay": "2s"'),
        ('status = 429, code = "insufficient_quota"', 429, "RESOURCE_EXHAUSTED", "PerDay"),
        ('status = 401, code = "invalid_api_key"', 400, "INVALID_ARGUMENT", "API_KEY_INVALID"),
    ],
)
def test_an_injected_error_is_worded_as_googles(options, code, status, detail, tmp_path):
    fault = f'do = "error", {options}, at.route = "POST /gemini/v1/models/*:generateContent"'
    with faulted(tmp_path, fault) as (models, _), pytest.raises(errors.APIError) as raised:
        ask(models, MESSAGE)
    assert (raised.value.code, raised.value.status) == (code, status)
    assert detail in json.dumps(raised.value.details)


@pytest.mark.parametrize("nth", [1, 6, 300])
def test_a_slow_reader_gets_exactly_the_chunks_before_a_reset(nth, tmp_path):
    fault, texts = f'do = "reset-stream", at = {{ event = "chunk", nth = {nth} }}', []
    with faulted(tmp_path, fault) as (models, _), pytest.raises((httpx.ReadError, httpx2.ReadError)):
        for chunk in stream(models, "Go on"):
            texts.append(chunk.text)
            time.sleep(0.02 if len(texts) < 5 else 0)
    assert texts == [LONG[:20]] * (nth - 1)


def shell(script, vendors, app=""):
    run = json.dumps(["sh", "-c", script, "{message}"])
    return CONFIG + f"[app]\nrun = {run}\nparallel = true\n{app}\n[provider]\nvendors = {vendors}\n"


@pytest.mark.parametrize("is_named", [True, False])
def test_naming_the_vendor_replaces_what_leads_past_the_mock(is_named, tmp_path):
    names = ["GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_USE_VERTEXAI", "CLOUDSDK_CONFIG", "GCE_METADATA_HOST"]
    own = dict.fromkeys([*names, "OTEL_EXPORTER_OTLP_ENDPOINT"], "the-users-own")
    drill_text(shell("env > seen", ["gemini"] * is_named), tmp_path, "baseline", env=own)
    seen = dict(line.partition("=")[::2] for line in (tmp_path / "seen").read_text().splitlines())
    assert [seen.get(name) == value for name, value in own.items()] == [not is_named] * len(own)
    assert ("GEMINI_API_KEY" in seen) == is_named
    if is_named:
        assert seen["GOOGLE_GEMINI_BASE_URL"] == f"http://{seen['GCE_METADATA_HOST']}/gemini"


def test_a_secret_that_is_split_over_chunks_is_masked(tmp_path):
    secret = "s3cr3t-account-of-the-customer-s3cr3t"
    config = f"""version = 1
provider.vendors = ["gemini"]
[app]
run = ["python", "{ROOT}/tests/apps/clients/on_genai.py", "streamed", "{{message}}"]
env = {{ ACCOUNT = "{secret}" }}
parallel = true
redact = ["ACCOUNT"]
[tasks.ask]
message = "Which account is this?"
model = [{{ say = "It is {secret}, as before." }}]
"""
    result = drill_text(config, tmp_path, "baseline")
    (run,) = result.runs()
    saved = "".join(file.read_text() for file in result.out.rglob("*") if file.is_file())
    assert (run["verdict"], "s3cr3t" in saved, "-customer" in saved) == ("recovered", False, False)
    chunks = [json.loads(entry["data"]) for entry in result.history(run) if entry["type"] == "event"]
    texts = [chunk["candidates"][0]["content"]["parts"][0]["text"] for chunk in chunks]
    assert ("".join(texts), len(texts) > 3) == ("It is [masked:ACCOUNT], as before.", True)
