"""`init --from`: each format, the choice of a turn, what is refused, and what never reaches the config."""

import gzip
import json
import resource
import subprocess
import zlib

import httpx2
import openai
import pytest
import saved_conversations as saved
from binary import BINARY, drill, environment, faultdrill
from init_inputs import SHOP, init
from saved_conversations import ANSWERED, ASKED, CHAT, FILES, MESSAGE, TASK, chat, encoded, har, lines
from serving import serving

MIB = 1 << 20


def write(folder, content):
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    (folder / "saved").write_bytes(text.encode() if isinstance(text, str) else text)


def read(folder, content, *command):
    write(folder, content)
    said, config = init(folder, "--from", "saved", *command)
    return said, config["tasks"]["main"]


def refusal(folder, content):
    write(folder, content)
    done = faultdrill("init", "--from", "saved", cwd=folder)
    assert (done.returncode, [file.name for file in folder.iterdir()]) == (2, ["saved"]), done.stdout
    return done.stderr


def turn(message, arguments="{}"):
    call = {"type": "function_call", "call_id": "c", "name": "look_up", "arguments": arguments}
    return [{"role": "user", "content": message}, call, saved.RESULT_ITEMS[0], ANSWERED]


@pytest.mark.parametrize("name", FILES)
def test_each_format_gives_the_same_task(name, tmp_path):
    said, task = read(tmp_path, FILES[name])
    assert task == TASK
    assert ("conversation 2 of 2" if name.endswith("responses") else "its only turn") in said


@pytest.mark.parametrize("name", ["codex", "console", "vcr", "har"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_windows_saved_reads_the_same(name, encoding, tmp_path):
    assert read(tmp_path, FILES[name].replace("\n", "\r\n").encode(encoding))[1] == TASK


def zstd(data):
    """A frame of one block that is stored as it is."""
    return bytes.fromhex("28b52ffd0058") + (len(data) << 3 | 1).to_bytes(3, "little") + data


def brotli(data):
    """One block that is stored as it is, and an empty last one."""
    return ((len(data) - 1) << 4 | 1 << 20).to_bytes(3, "little") + data + b"\x03"


@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", gzip.compress),
        ("deflate", zlib.compress),
        ("zstd", zstd),
        ("br", brotli),
        ("br", bytes),
    ],
)
def test_a_body_is_decompressed_unless_the_recorder_has_done_it(coding, compress, tmp_path):
    def content(text):
        return {"encoding": "base64", "text": encoded(compress(text.encode()))}

    assert read(tmp_path, har(chat(saved.chunks), content, coding))[1] == TASK


def test_the_task_of_a_recording_passes_its_baseline(tmp_path):
    assert read(tmp_path, FILES["vcr"], "--", "python", SHOP, "plain", "{message}")[1] == TASK
    assert drill(tmp_path, tmp_path / "out", "baseline").verdicts() == {"recovered"}
    assert (tmp_path / "refunds.log").read_text() == "B-7 5\nB-8 6\n"


def test_a_recording_of_the_official_sdk_gives_back_the_task_that_was_played(tmp_path_factory):
    served, exchanges = tmp_path_factory.mktemp("served"), []
    read(served, CHAT)

    def record(reply):
        exchanges.append((reply.url.path, json.loads(reply.request.content), reply.read().decode()))

    with serving(tmp_path_factory.mktemp("mock"), config=(served / "faultdrill.toml").read_text()) as (
        _,
        url,
    ):
        recorder = httpx2.Client(event_hooks={"response": [record]})
        client = openai.OpenAI(base_url=url, api_key="any", http_client=recorder)
        tools = [{"type": "function", "name": "refund", "parameters": {"type": "object"}}]
        given = {"model": "gpt-5", "tools": tools, "conversation": client.conversations.create().id}
        *_, last = client.responses.create(input=MESSAGE, stream=True, **given)
        calls = [item.call_id for item in last.response.output if item.type == "function_call"]
        results = [{"type": "function_call_output", "call_id": call, "output": "ok"} for call in calls]
        client.responses.create(input=results, **given)
    assert read(tmp_path_factory.mktemp("again"), har(exchanges))[1] == TASK


def test_a_background_response_is_taken_from_its_later_read(tmp_path):
    queued = json.dumps({"id": "r1", "status": "queued", "output": []})
    first, _, last = saved.responses(streamed=False)
    recording = har([(*first[:2], queued), ("/v1/responses/r1", None, first[2]), last])
    recording["log"]["entries"][1]["request"]["method"] = "GET"
    assert read(tmp_path, recording)[1] == TASK


def test_calls_that_only_the_spans_of_tools_show_are_taken_in_order(tmp_path):
    assert read(tmp_path, saved.tool_spans())[1]["model"] == [*TASK["model"][0], TASK["model"][1]]


THANKS = [{"role": "user", "content": "Thanks"}, {"role": "assistant", "content": "Gladly."}]


@pytest.mark.parametrize(
    ("content", "message", "choice"),
    [
        ([*turn("Hello"), *CHAT, *THANKS], MESSAGE, "turn 2 of 3, the last in which the model calls a tool"),
        ([*ASKED, ANSWERED, *THANKS], "Thanks", "turn 2 of 2, the last that the model answers"),
        (lines({"log": each} for each in [turn("A"), CHAT, THANKS]), MESSAGE, "conversation 2 of 3"),
        ([{"traj": turn("A")}, {"traj": CHAT + THANKS}], MESSAGE, "turn 1 of 2 in conversation 2 of 2"),
        (
            [*CHAT, *turn("B", "{")],
            MESSAGE,
            "Passed over 1 later turn: in turn 2 of 2, the arguments of `look_up`",
        ),
        ([*CHAT, *turn([{"type": "input_image"}])], MESSAGE, "the user's message has no text"),
        (turn("<order>B-7</order>"), "<order>B-7</order>", "its only turn"),
    ],
    ids=["turns", "no-call", "lines", "records", "broken", "picture", "markup"],
)
def test_the_choice_of_a_turn_is_stated(content, message, choice, tmp_path):
    said, task = read(tmp_path, content)
    assert task["message"] == message and choice in said, said


@pytest.mark.parametrize(
    ("asked", "reply"),
    [(turn("Find B-7")[:1], saved.CALLING | {"tool_calls": saved.CALLS[:1]}), (ASKED, THANKS[1])],
    ids=["subagent", "title"],
)
def test_a_request_in_the_middle_of_the_turn_is_no_part_of_it(asked, reply, tmp_path):
    first, last = saved.ROUNDS
    said, task = read(tmp_path, saved.otlp(*(saved.indexed(*each) for each in [first, (asked, reply), last])))
    assert task == TASK and "conversation 2 of 2" in said


def test_what_is_left_out_of_a_turn_is_stated(tmp_path):
    said, task = read(tmp_path, [*ASKED, {"type": "web_search_call"}, *turn("", "{")[1:3], *CHAT[2:]])
    assert task == TASK and "`web_search_call`" in said and "Left out 1 broken call" in said


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("Starting\n[INFO] ready\n" + FILES["console"] + "Done {ok}\n", 1),
        (FILES["codex"] + '{"type": "response_item", "payload": {"ty', FILES["codex"].count("\n") + 1),
        ('{"type": "session_meta",\n' + FILES["codex"], 2),
    ],
    ids=["output", "cut-off", "cut-and-continued"],
)
def test_lines_that_are_not_json_are_skipped_with_a_note(text, line, tmp_path):
    said, task = read(tmp_path, text)
    assert task == TASK and f"Skipped what is not JSON in it, first at line {line}:" in said


@pytest.mark.parametrize(
    ("content", "found", "advice"),
    [
        ("", "holds nothing", "a VCR or HAR recording"),
        (
            [{"question": "A", "gold": 1}],
            "a list of 1 item that begins with an object with `question`, `gold`",
            "`role`",
        ),
        ("User: hello\n", "neither JSON nor JSON Lines (line 1", "a Codex rollout"),
        (FILES["har"][:300], "neither JSON nor JSON Lines", "EOF while parsing"),
        (gzip.compress(b"[]"), "not UTF-8", "unpack"),
        ("{\n  traceId: 'a1',\n}\n", "Node's console exporter", "OTLP"),
        (ASKED, "no user message that the model answers", "`assistant`"),
        (
            lines([{"type": "session_meta", "payload": {}}]),
            "a Codex rollout, but no message",
            "`response_item`",
        ),
        (saved.otlp({"http.route": "/"}), "1 OpenTelemetry span with no `gen_ai` attribute", "instrumented"),
        (
            saved.otlp({"gen_ai.operation.name": "chat"}),
            "1 OpenTelemetry GenAI span",
            "CAPTURE_MESSAGE_CONTENT",
        ),
        (har([("/v1/messages", {}, "{}")]), "POST llm.example/v1/messages", "`/chat/completions`"),
        (har(chat(), status=401), "completions with status 401", "a successful POST"),
        (har(chat()[:1], lambda _: {}), "with no reply saved", "both its bodies"),
        ("interactions:\n- request: [", "a VCR cassette that cannot be read", "line 2"),
        (turn("A", "[1]"), "the arguments of `look_up` are no JSON object", "correct"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_described(content, found, advice, tmp_path):
    said = refusal(tmp_path, content)
    assert found in said and advice in said, said


def test_no_credential_reaches_the_config_or_the_terminal(tmp_path):
    secrets = {
        name: f"{name}-4f9a71c2e8" for name in ["bearer", "cookie", "query", "header", "result", "arg"]
    }
    secrets["pasted"] = "sk-" + "a1B2" * 8
    arguments = {
        "note": " ".join(secrets.values()),
        "login": {"token": secrets["arg"]},
        "issue_key": "SHOP-10425",
    }
    items = turn(f"Use {secrets['pasted']} and {secrets['cookie']}", json.dumps(arguments))
    items[2] = items[2] | {"output": json.dumps({"access_token": secrets["result"]})}
    reply = json.dumps({"output": [saved.item("assistant", f"I used {secrets['bearer']}.")]})
    headers = [
        ("Authorization", f"Bearer {secrets['bearer']}"),
        ("Cookie", f"sid={secrets['cookie']}"),
        ("X-Shop-Token", secrets["header"]),
    ]
    recording = har([(f"/v1/responses?key={secrets['query']}", {"input": items[:3]}, reply)], headers=headers)

    said, task = read(tmp_path, recording)
    written = said + (tmp_path / "faultdrill.toml").read_text()
    assert [name for name, secret in secrets.items() if secret in written] == []
    assert task["model"][0]["args"]["issue_key"] == "SHOP-10425" and "held credentials" in said
    assert task["model"][1] == {"say": "I used [masked:authorization]."}


def test_a_refusal_shows_no_credential(tmp_path):
    said = refusal(tmp_path, har([("/bot4f9a71c2e8/send?key=77aa88bb99", {}, "{}")]))
    assert "llm.example/*/send" in said and "4f9a" not in said and "77aa" not in said


def nested(depth):
    call = turn("", json.dumps({"deep": json.loads("[" * depth + "]" * depth)}))[1]
    return [ASKED[1], call, call]


@pytest.mark.parametrize(
    ("content", "limit", "words"),
    [
        (lambda count: [ASKED[1], *[ANSWERED] * count], 1000, "1001 steps are over the limit of 1000"),
        (nested, 42, "deeper than the limit of 42"),
        (lambda size: [{"role": "user", "content": "a" * (size - 37)}, ANSWERED], MIB, "limit of 1 MiB"),
    ],
    ids=["steps", "depth", "size"],
)
def test_a_turn_at_a_limit_makes_a_valid_config_and_one_past_it_is_refused(content, limit, words, tmp_path):
    assert words in refusal(tmp_path, content(limit + 1))
    read(tmp_path, content(limit))
    with (tmp_path / "faultdrill.toml").open("a") as config:
        config.write('[app]\nrun = ["true", "{message}"]\n')
    assert faultdrill("list", cwd=tmp_path).returncode == 0


def bombs(size, count):
    body = {"text": encoded(gzip.compress(b"a" * size))}
    return har([("/big", {}, "")] * count, lambda _: body)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: "[" + '{"a":1},' * 1_499_990 + "1]", "a list of 1499991 items"),
        (lambda: "[" + "1," * 3_000_000 + "1]", "more values than the limit of 3000000"),
        (lambda: har([("/responses", {}, "1," * 3_000_001)], saved.polly), "limit of 3000000"),
        (lambda: "interactions: []\nmore: [" + "1," * 3_000_000 + "1]", "limit of 3000000"),
        (lambda: bombs(64 * MIB + 1, 1), "entry 1: the response's body: it is over the limit of 64 MiB"),
        (lambda: bombs(60 * MIB, 5), "the bodies together are over the limit of 256 MiB"),
    ],
    ids=["most-values", "values", "values-in-a-body", "values-in-yaml", "body", "bodies"],
)
def test_a_huge_file_is_refused_within_a_gibibyte(content, words, tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1024 * MIB, 1024 * MIB))

    write(tmp_path, content())
    command, env = [BINARY, "init", "--from", "saved"], environment(TOKIO_WORKER_THREADS="2")
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 2 and words in done.stderr, done.stderr
