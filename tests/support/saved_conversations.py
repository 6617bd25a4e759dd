"""One conversation, in each format that `init --from` reads."""

import base64
import gzip
import json

MESSAGE, ANSWER = "Refund B-7 and B-8", "Both are refunded."
ARGUMENTS = [{"order_id": "B-7", "cents": 5}, {"order_id": "B-8", "cents": 6}]
TASK = {
    "message": MESSAGE,
    "model": [[{"call": "refund", "args": each} for each in ARGUMENTS], {"say": ANSWER}],
}

FUNCTIONS = [{"name": "refund", "arguments": json.dumps(each)} for each in ARGUMENTS]
CALLS = [{"id": f"c{n}", "type": "function", "function": each} for n, each in enumerate(FUNCTIONS)]
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": MESSAGE}]
CALLING = {"role": "assistant", "content": None, "tool_calls": CALLS}
RESULTS = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in CALLS]
ANSWERED = {"role": "assistant", "content": ANSWER}
CHAT = [*ASKED, CALLING, *RESULTS, ANSWERED]
# What went into each request to the model, and what came out.
ROUNDS = [(ASKED, CALLING), (CHAT[:-1], ANSWERED)]

CALL_ITEMS = [{"type": "function_call", "call_id": f"c{n}", **each} for n, each in enumerate(FUNCTIONS)]
RESULT_ITEMS = [{"type": "function_call_output", "call_id": call["id"], "output": "ok"} for call in CALLS]


def lines(documents):
    return "".join(json.dumps(each) + "\n" for each in documents)


def item(role, *texts):
    kind = "output_text" if role == "assistant" else "input_text"
    return {"type": "message", "role": role, "content": [{"type": kind, "text": text} for text in texts]}


def rollout(prompt=MESSAGE):
    context = "<environment_context>\n<cwd>/shop</cwd>\n</environment_context>"
    payloads = [
        ("session_meta", {"id": "s1", "cwd": "/shop"}),
        ("response_item", item("developer", "Ask before you delete.")),
        ("response_item", item("user", "# AGENTS.md instructions for /shop\n\nUse tabs.", context)),
        ("response_item", item("user", prompt)),
        ("event_msg", {"type": "user_message", "message": prompt}),
        ("response_item", item("user", "<skill>\nHow to refund.\n</skill>")),
        ("response_item", {"type": "reasoning", "summary": []}),
        ("response_item", CALL_ITEMS[0]),
        ("event_msg", {"type": "token_count"}),
        *(("response_item", each) for each in [CALL_ITEMS[1], *RESULT_ITEMS]),
        ("response_item", item("user", "<new_notice>The sandbox has changed.</new_notice>")),
        ("event_msg", {"type": "agent_message", "message": ANSWER}),
        ("response_item", item("assistant", ANSWER)),
    ]
    return lines({"type": kind, "payload": payload} for kind, payload in payloads)


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [any_value(each) for each in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(fields):
    return [{"key": key, "value": any_value(value)} for key, value in fields.items() if value is not None]


def with_parts(message):
    if message["role"] == "tool":
        return {"role": "tool", "parts": [{"type": "tool_call_response", "response": "ok"}]}
    calls = [{"type": "tool_call", "name": "refund", "arguments": each} for each in ARGUMENTS]
    text = [{"type": "text", "content": message["content"]}]
    return {"role": message["role"], "parts": calls if "tool_calls" in message else text}


def current(asked, reply, encode=json.dumps):
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": encode([with_parts(each) for each in asked]),
        "gen_ai.output.messages": encode([with_parts(reply)]),
    }


def flat(prefix, value):
    if isinstance(value, dict | list):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        return {name: leaf for key, each in members for name, leaf in flat(f"{prefix}.{key}", each).items()}
    return {} if value is None else {prefix: value}


def indexed(asked, reply):
    """With no calls in the history, as early tracers wrote it."""
    history = [{"role": each["role"], "content": each["content"]} for each in asked]
    output = reply | {"tool_calls": FUNCTIONS if "tool_calls" in reply else []}
    return flat("gen_ai.prompt", history) | flat("gen_ai.completion.0", output)


def open_inference(asked, reply):
    def wrapped(message):
        return {
            "message": message | {"tool_calls": [{"tool_call": c} for c in message.get("tool_calls", [])]}
        }

    inputs = flat("llm.input_messages", [wrapped(each) for each in asked])
    return inputs | flat("llm.output_messages.0", wrapped(reply))


def ai_sdk(asked, reply):
    calls = [{"toolName": "refund", "input": each["arguments"]} for each in FUNCTIONS]
    output = (
        {"ai.response.toolCalls": json.dumps(calls)}
        if "tool_calls" in reply
        else {"ai.response.text": ANSWER}
    )
    return {"ai.prompt.messages": json.dumps(asked), **output}


def events(asked, reply):
    return [
        *((f"gen_ai.{each['role']}.message", each) for each in asked),
        ("gen_ai.choice", {"message": reply}),
    ]


def otlp(*attributes, start=9):
    """The newest span comes first, and its time has one more digit."""
    spans = [
        {"traceId": "t", "spanId": f"s{time}", "startTimeUnixNano": str(time), "attributes": pairs(each)}
        for time, each in enumerate(attributes, start)
    ]
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans[::-1]}]}]}


def console(number, attributes, events=()):
    span = {
        "name": "chat",
        "context": {"trace_id": "0x1", "span_id": f"0x{number}"},
        "start_time": f"2031-01-31T10:00:0{number}.000000Z",
        "attributes": attributes,
        "events": [
            {"name": name, "attributes": {"gen_ai.event.content": json.dumps(body)}} for name, body in events
        ],
    }
    return json.dumps(span, indent=4) + "\n"


def logs():
    records = [
        {
            "traceId": "t",
            "spanId": f"s{n}",
            "timeUnixNano": f"{n}{m}",
            "eventName": name,
            "body": any_value(body),
        }
        for n, each in enumerate(ROUNDS, 1)
        for m, (name, body) in enumerate(events(*each))
    ]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records[::-1]}]}]}


def jaeger():
    def tags(each):
        return [{"key": key, "type": "string", "value": value} for key, value in indexed(*each).items()]

    spans = [
        {"traceID": "t", "spanID": f"s{n}", "startTime": n, "tags": tags(each)}
        for n, each in enumerate(ROUNDS)
    ]
    return {"data": [{"traceID": "t", "spans": spans}]}


def tool_spans():
    agent = current(ASKED, ANSWERED) | {"gen_ai.operation.name": "invoke_agent"}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund"}
    return otlp(agent, *(tool | {"gen_ai.tool.call.arguments": each["arguments"]} for each in FUNCTIONS))


def stream(frames):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in frames)


def chunks(message, repeat_ids=False):
    deltas = [{"content": half} for half in [ANSWER[:4], ANSWER[4:]] if message["content"]]
    for index, call in enumerate(message.get("tool_calls", [])):
        text, again = call["function"]["arguments"], {"id": call["id"]} if repeat_ids else {}
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": {"name": "refund", "arguments": text[:5]}}]}
        )
        deltas.append({"tool_calls": [{"index": index, **again, "function": {"arguments": text[5:]}}]})
    return stream({"choices": [{"index": 0, "delta": delta}]} for delta in deltas) + "data: [DONE]\n\n"


def whole(message):
    return json.dumps({"choices": [{"message": message}]})


def chat(reply=whole):
    """Each exchange is a path, the request and the text of the reply."""
    return [("/v1/chat/completions", {"messages": asked}, reply(message)) for asked, message in ROUNDS]


def responses(streamed):
    def reply(name, output):
        if not streamed:
            return json.dumps({"id": name, "status": "completed", "output": output})
        done = [{"type": "response.output_item.done", "item": each} for each in output]
        return stream([*done, {"type": "response.completed", "response": {"id": name, "output": []}}])

    results = {"input": RESULT_ITEMS, "previous_response_id": "r1"}
    return [
        ("/v1/responses", {"input": MESSAGE}, reply("r1", CALL_ITEMS)),
        ("/v1/responses", {"input": "Write a title."}, reply("r2", [item("assistant", "Refunds")])),
        ("/v1/responses", results, reply("r3", [item("assistant", ANSWER)])),
    ]


def encoded(data):
    return base64.b64encode(data).decode()


def har(exchanges, content=lambda text: {"text": text}, coding="identity", status=200, headers=()):
    entries = [
        {
            "request": {
                "method": "POST",
                "url": "https://llm.example" + path,
                "headers": [{"name": name, "value": value} for name, value in headers],
                "postData": {"text": json.dumps(request)},
            },
            "response": {
                "status": status,
                "headers": [{"name": "Content-Encoding", "value": coding}],
                "content": content(reply),
            },
        }
        for path, request, reply in exchanges
    ]
    return {"log": {"entries": entries}}


def polly(text):
    data = gzip.compress(text.encode(), mtime=0)
    return {"encoding": "base64", "text": json.dumps([encoded(data[:7]), encoded(data[7:])])}


def cassette(exchanges, origin="https://llm.example"):
    entries = [
        f"- request:\n    method: POST\n    uri: '{origin}{path}'\n    body: '{json.dumps(request)}'\n"
        "  response:\n    status: {code: 200}\n"
        f"    body:\n      string: !!binary |\n        {encoded(gzip.compress(reply.encode(), mtime=0))}\n"
        for path, request, reply in exchanges
    ]
    return "interactions:\n" + "".join(entries)


def go_cassette():
    entries = [
        {
            "request": {"method": "POST", "url": "https://llm.example" + path, "body": json.dumps(request)},
            "response": {"status": "200 OK", "code": 200, "body": reply},
        }
        for path, request, reply in chat()
    ]
    return {"interactions": entries}


BLOCKS = [
    {"role": "user", "content": MESSAGE},
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "name": "refund", "input": each} for each in ARGUMENTS],
    },
    {"role": "user", "content": [{"type": "tool_result", "content": "ok"}]},
    ANSWERED,
]
LANGCHAIN = [
    {"type": "human", "data": {"content": MESSAGE}},
    {
        "type": "ai",
        "data": {"content": "", "tool_calls": [{"name": "refund", "args": each} for each in ARGUMENTS]},
    },
    {"type": "tool", "data": {"content": "ok"}},
    {"type": "ai", "data": {"content": ANSWER}},
]
DOCUMENTS = {
    "records": [{"task_id": 1, "info": {"input": "no prompt", "actions": [{"name": "x"}]}, "traj": CHAT}],
    "codex-as-a-list": [json.loads(line) for line in rollout().splitlines()],
    "nested-records": {"runs": {"first": {"history": CHAT}}},
    "tool-use-blocks": {"messages": BLOCKS},
    "langchain": LANGCHAIN,
    "request-log": [{"request": request, "response": json.loads(reply)} for _, request, reply in chat()],
    "otlp": otlp(*(current(*each) for each in ROUNDS)),
    "otlp-structured": otlp(*(current(*each, encode=list) for each in ROUNDS)),
    "otlp-indexed": otlp(*(indexed(*each) for each in ROUNDS)),
    "otlp-logs": logs(),
    "open-inference": otlp(*(open_inference(*each) for each in ROUNDS)),
    "ai-sdk": otlp(*(ai_sdk(*each) for each in ROUNDS)),
    "jaeger": jaeger(),
    "har": har(chat()),
    "har-streamed": har(chat(chunks)),
    "har-repeated-ids": har(chat(lambda message: chunks(message, repeat_ids=True))),
    "har-responses": har(responses(streamed=False)),
    "har-polly": har(chat(), polly),
    "go-vcr": go_cassette(),
}
FILES = {name: json.dumps(document, indent=1) + "\n" for name, document in DOCUMENTS.items()} | {
    "codex": rollout(),
    "codex-in-an-editor": rollout(
        f"# Context from my IDE setup:\n\na.py\n\n## My request for Codex:\n{MESSAGE}\n"
    ),
    "codex-prompt-in-an-event": rollout()
    .replace(json.dumps(item("user", MESSAGE)), "{}")
    .replace("new_notice", "skill"),
    "codex-unwrapped": lines(
        [
            item("user", MESSAGE),
            item("user", "<user_instructions>Tabs.</user_instructions>"),
            *CALL_ITEMS,
            ANSWERED,
        ]
    ),
    "otlp-lines": lines(otlp(current(*each), start=n) for n, each in enumerate(ROUNDS)),
    "console": "".join(console(n, current(*each)) for n, each in enumerate(ROUNDS)),
    "console-events": "".join(console(n, {}, events(*each)) for n, each in enumerate(ROUNDS)),
    "vcr": cassette(chat(chunks)),
    "vcr-responses": cassette(responses(streamed=True), origin="<API_BASE>"),
}
