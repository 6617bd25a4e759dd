"""Prints how the reply to one request over TLS ends: wire.py MESSAGE."""

import http.client
import json
import os
import sys
from urllib.parse import urlsplit

url = urlsplit(os.environ["OPENAI_BASE_URL"])
assert url.scheme == "https"
connection = http.client.HTTPSConnection(url.netloc)
streams = os.environ["STREAM"] == "true"
body = json.dumps({"model": "m", "input": sys.argv[1], "stream": streams})
connection.request("POST", "/v1/responses", body, {"Authorization": "Bearer any"})
connection.sock.settimeout(3)
# Or a reset would pass for a close.
connection.sock.suppress_ragged_eofs = False
received, ending = b"", "clean"
try:
    reply = connection.getresponse()
    while chunk := reply.read1():
        received += chunk
except TimeoutError:
    ending = "silent"
except (OSError, http.client.HTTPException):
    ending = "broken"
lines = [line for line in received.decode().splitlines() if line.startswith("event: ")]
seen = {"ending": ending, "last": lines[-1][7:] if lines else None, "bytes": bool(received)}
print(json.dumps({**seen, "whole": received.endswith(b"\n\n")}))
sys.exit(b'"status":"completed"' not in received or ending != "clean")
