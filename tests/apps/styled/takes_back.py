"""A command that takes its message out of a conversation, and first looks at its background response late."""

import sys
import time

from plumbing import PROVIDER, once

(message,) = sys.argv[1:]
conversation = once("POST", f"{PROVIDER}/conversations", {"items": [{"role": "user", "content": message}]})
items = f"{PROVIDER}/conversations/{conversation['id']}/items"
once("DELETE", f"{items}/{once('GET', items)['data'][0]['id']}")

response = once("POST", f"{PROVIDER}/responses", {"model": "gpt-5", "input": message, "background": True})
while response["status"] in ("queued", "in_progress"):
    time.sleep(2.5)
    response = once("GET", f"{PROVIDER}/responses/{response['id']}")
print(*(part["text"] for item in response["output"] for part in item.get("content") or []))
