"""Invokes a hosted agent with a bare HTTP client: invoker.py REQUEST MESSAGE [stream]."""

import json
import os
import sys
from urllib.request import Request, urlopen

_, request, message, *streamed = sys.argv
url = f"{os.environ['FOUNDRY_PROJECT_ENDPOINT']}/agents/desk/endpoint/protocols/invocations"
query = f"?api-version=v1&agent_session_id={os.environ['SESSION']}"
body = json.dumps({"ticket": {"id": request, "text": message}, "stream": bool(streamed)}).encode()
reply = urlopen(Request(url + query, body, {"Authorization": "Bearer any"})).read().decode()
print(reply)
sys.exit(bool(streamed) and '"type":"done"' not in reply)
