"""An application that is careless with every secret it has: leaky_command.py STATE MESSAGE."""

import base64
import json
import os
import sys
from urllib.error import URLError
from urllib.parse import quote
from urllib.request import Request, urlopen

TOKEN, INHERITED, FROM_CONFIG = (os.environ[name] for name in ["SHOP_TOKEN", "SHOP_ACCOUNT", "SHOP_PIN"])
# These come from no variable, as a token from a vault does.
BEARER, COOKIE, PASSWORD, LOGGED = (
    f"{name}-s3cr3t-value" for name in ["bearer", "cookie", "basic", "logged"]
)
TOOL = {"type": "function", "function": {"name": "refund_order", "parameters": {}}}


def post(url, body, **headers):
    return urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json", **headers}))


def complete(messages):
    """The model's call, if it makes one, and its words."""
    body = {"model": "gpt-5", "messages": messages, "tools": [TOOL], "stream": True}
    reply = post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, Authorization=f"Bearer {BEARER}")
    chunks = [json.loads(line[5:]) for line in reply if line.startswith(b"data: {")]
    deltas = [chunk["choices"][0]["delta"] for chunk in chunks]
    calls = [call for delta in deltas for call in delta.get("tool_calls") or []]
    if calls:
        calls[0]["function"]["arguments"] = "".join(call["function"].get("arguments", "") for call in calls)
    return calls[:1], "".join(delta.get("content") or "" for delta in deltas)


def refund(arguments):
    url = f"{os.environ['PAYMENTS_URL']}/{quote(TOKEN, safe='')}/refunds?account={INHERITED}"
    basic = base64.b64encode(f"desk:{PASSWORD}".encode()).decode()
    try:
        return post(url, arguments, Cookie=f"lang=en; sid={COOKIE}", Authorization=f"Basic {basic}").read()
    except (URLError, OSError):
        return refund(arguments)


print(f"starting with {TOKEN} {INHERITED} {FROM_CONFIG}", file=sys.stderr)
print(f"calling a third party, Authorization: Bearer {LOGGED}", file=sys.stderr)
messages = [{"role": "user", "content": sys.argv[-1]}]
calls, answer = complete(messages)
for call in calls:
    saved = refund(json.loads(call["function"]["arguments"])).decode()
    result = json.dumps({"saved": saved, "debug": [TOKEN, BEARER, COOKIE, PASSWORD]})
    print(result, file=sys.stderr)
    messages += [{"role": "assistant", "tool_calls": calls}]
    messages += [{"role": "tool", "tool_call_id": call["id"], "content": result}]
    _, answer = complete(messages)
if os.environ.get("SHOW_ANSWER"):
    print(answer)
print(f"done for account {INHERITED}" if answer else "no answer")
