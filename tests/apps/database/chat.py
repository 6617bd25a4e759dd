"""Chat Completions with the standard library alone, which starts fast."""

import json
import os
import urllib.request


def complete(messages, tools=()):
    offered = [{"type": "function", "function": {"name": name, "parameters": {}}} for name in tools]
    body = {"model": "gpt-5", "messages": messages} | ({"tools": offered} if tools else {})
    headers = {"content-type": "application/json", "authorization": "Bearer test"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(
        urllib.request.Request(url, json.dumps(body).encode(), headers), timeout=2
    ) as reply:
        choice = json.load(reply)["choices"][0]
    if choice["finish_reason"] not in ("stop", "tool_calls"):
        raise OSError("the turn was cut short")
    return choice["message"]
