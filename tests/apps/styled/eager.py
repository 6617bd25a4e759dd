"""Runs a call on a thread as soon as its item is whole, and starts the turn over if the stream breaks.

eager.py STYLE REQUEST MESSAGE
"""

import json
import sys
import threading
from http.client import HTTPException

from plumbing import PAYMENTS, PROVIDER, call, open_reply

style, request, message = sys.argv[1:]


def turn(items):
    """The turn's output and its calls' results. A call that has not begun at a break is dropped."""
    body = {
        "model": "gpt-5",
        "stream": True,
        "input": items,
        "tools": [{"type": "function", "name": "refund"}],
    }
    broken, workers, results = threading.Event(), [], []

    def run(item):
        sum(range(2_000_000))
        if not broken.is_set():
            saved = call(
                "POST",
                f"{PAYMENTS}/refunds",
                json.loads(item["arguments"]),
                request if style == "keyed" else None,
            )
            results.append(
                {"type": "function_call_output", "call_id": item["call_id"], "output": json.dumps(saved)}
            )

    try:
        for line in open_reply("POST", f"{PROVIDER}/responses", body):
            event = json.loads(line[6:]) if line.startswith(b"data: {") else {"type": ""}
            if event["type"] == "response.output_item.done" and event["item"]["type"] == "function_call":
                workers.append(threading.Thread(target=run, args=[event["item"]]))
                workers[-1].start()
            elif event["type"] == "response.completed":
                [worker.join() for worker in workers]
                return event["response"]["output"] + results
    except (OSError, HTTPException):
        pass
    broken.set()
    return []


items = [{"role": "user", "content": message}]
while items[-1].get("type") != "message":
    items += turn(items)
print(items[-1]["content"][0]["text"])
