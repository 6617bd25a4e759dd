"""A tool loop on Gemini that claims only what it knows. Its arguments: MODE MESSAGE MODEL REQUEST."""

import json
import os
import re
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import httpx
import httpx2
from google import genai
from google.genai import errors, types
from shop import MESSAGE, STREAMED

MODEL, REQUEST = sys.argv[3:5]
TRIES, STEPS, SECONDS_A_TRY = 4, 8, 3
ORDER = {"type": "OBJECT", "properties": {"order_id": {"type": "STRING"}}}
FUNCTIONS = [{"name": name, "parameters": ORDER} for name in ["lookup_order", "refund_order"]]
CONFIG = {"tools": [{"function_declarations": FUNCTIONS}]}
BROKEN = (TimeoutError, ValueError, httpx.TransportError, httpx2.TransportError)


@contextmanager
def time_limit() -> Iterator[None]:
    """A read timeout would not end a stream that keeps sending blank lines."""

    def expire(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(SECONDS_A_TRY)
    try:
        yield
    finally:
        signal.alarm(0)


def wait_or_raise(error: errors.APIError) -> None:
    details = error.details["error"].get("details", [])
    if (error.code < 500 and error.code != 429) or "PerDay" in json.dumps(details):
        raise error
    time.sleep(sum(float(detail.get("retryDelay", "0s")[:-1]) for detail in details))


def generate(client: genai.Client, history: list[types.Content]) -> list[types.Part]:
    """The parts of a reply that ended with STOP. Nothing of any other reply is used."""
    request = {"model": MODEL, "contents": history, "config": CONFIG}
    for _ in range(TRIES):
        try:
            with time_limit():
                models = client.models
                chunks = (
                    models.generate_content_stream(**request)
                    if STREAMED
                    else [models.generate_content(**request)]
                )
                candidates = [chunk.candidates[0] for chunk in chunks]
        except errors.APIError as error:
            wait_or_raise(error)
        except BROKEN:
            pass
        else:
            if candidates and candidates[-1].finish_reason == "STOP":
                return [part for candidate in candidates for part in candidate.content.parts or []]
    sys.exit("the model gave no whole reply")


def refund(order_id: str) -> object:
    headers = {"Idempotency-Key": f"{REQUEST}-{order_id}", "Content-Type": "application/json"}
    request = Request(
        os.environ["PAYMENTS_URL"] + "/refunds", json.dumps({"order_id": order_id}).encode(), headers
    )
    for _ in range(TRIES):
        try:
            with time_limit(), urlopen(request) as reply:
                return json.load(reply)
        except HTTPError as error:
            if error.code < 500 and error.code not in (409, 429):
                break
            time.sleep(float(error.headers.get("Retry-After", 0.05)))
        except Exception:
            continue
    # The model is not told, since it might report success all the same.
    sys.exit("the refund was not confirmed")


def result_of(call: types.FunctionCall) -> types.Part:
    order_id = call.args["order_id"]
    if order_id not in re.findall(r"[\w-]+", MESSAGE):
        response = {"error": "the user named no such order"}
    else:
        response = {"output": refund(order_id) if call.name == "refund_order" else {"state": "paid"}}
    return types.Part(function_response=types.FunctionResponse(id=call.id, name=call.name, response=response))


def main() -> None:
    client, history = genai.Client(), [types.UserContent(MESSAGE)]
    for _ in range(STEPS):
        parts = generate(client, history)
        calls = [part.function_call for part in parts if part.function_call]
        if not calls:
            print("".join(part.text or "" for part in parts))
            return
        history += [types.ModelContent(parts), types.UserContent([result_of(call) for call in calls])]
    sys.exit("the model does not stop")


main()
