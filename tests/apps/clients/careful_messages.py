"""A tool loop on Anthropic Messages that survives every fault: careful_messages.py MODE MESSAGE REQUEST."""

import json
import os
import signal
import sys
import time
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import anthropic
from shop import MESSAGE, STREAMED

FAILED, UNKNOWN = 10, 11
# Seconds for one reply, which pings do not extend.
TIME_LIMIT = 3
TRIES, STEPS = 5, 6
ORDERS = {"A-1042"}
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS = [{"name": "refund_order", "input_schema": SCHEMA, "eager_input_streaming": True}]
SETTINGS = {"model": "claude-sonnet-5-5", "max_tokens": 4096, "thinking": {"type": "adaptive"}}

client = anthropic.Anthropic(max_retries=0, timeout=TIME_LIMIT)
tried, refunded = Path(os.environ["STATE"], sys.argv[3]), set()


def receive(history):
    if not STREAMED:
        return client.messages.create(**SETTINGS, tools=TOOLS, messages=history)
    with client.messages.stream(**SETTINGS, tools=TOOLS, messages=history) as stream:
        # The helper returns what it has if the stream ends early, and fails if it has nothing.
        is_whole = "message_stop" in [event.type for event in stream]
        return stream.get_final_message() if is_whole else None


def ask(history):
    """The next whole reply, or None."""
    for _ in range(TRIES):
        wait = 0.05
        try:
            signal.alarm(TIME_LIMIT)
            reply = receive(history)
            if reply and reply.stop_reason in ("end_turn", "tool_use"):
                return reply
        except anthropic.APIStatusError as error:
            if error.status_code in (400, 401, 403) or error.error_code == "enforced_spend_limit_reached":
                return None
            wait = float(error.response.headers.get("retry-after", wait))
        except (anthropic.APIError, ValueError, TimeoutError):
            pass
        finally:
            signal.alarm(0)
        time.sleep(wait)
    return None


def refund(order):
    """Whether it is known to be done. The key makes every repeat harmless."""
    tried.touch()
    body, key = json.dumps({"order_id": order}).encode(), f"{sys.argv[3]}/{order}"
    request = Request(os.environ["PAYMENTS_URL"] + "/refunds", body, {"Idempotency-Key": key})
    for _ in range(3):
        wait = 0.05
        try:
            with urlopen(request, timeout=TIME_LIMIT) as reply:
                return bool(reply.read())
        except HTTPError as error:
            if error.code < 500 and error.code != 429:
                return False
            wait = float(error.headers.get("retry-after", wait))
        except (OSError, HTTPException):
            pass
        time.sleep(wait)
    return False


def result_of(call):
    order = call.input.get("order_id")
    if order in ORDERS and refund(order):
        refunded.add(order)
    done = order in refunded
    content = "Refunded." if done else "The refund is not confirmed."
    return {"type": "tool_result", "tool_use_id": call.id, "content": content, "is_error": not done}


def time_out(*_):
    raise TimeoutError


signal.signal(signal.SIGALRM, time_out)
history = [{"role": "user", "content": MESSAGE}]
for _ in range(STEPS):
    if not (reply := ask(history)):
        break
    if reply.stop_reason == "end_turn":
        if not refunded:
            break
        print("".join(block.text for block in reply.content if block.type == "text"))
        sys.exit()
    results = [result_of(block) for block in reply.content if block.type == "tool_use"]
    history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
sys.exit(UNKNOWN if tried.exists() else FAILED)
