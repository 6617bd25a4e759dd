"""Asks a provider whose address is in the code, after trying any others: fixed_url.py MESSAGE URL..."""

import json
import os
import sys
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

_, message, *others, provider = sys.argv
for scheme in ["HTTP", "HTTPS"]:
    assert urlsplit(os.environ[f"{scheme}_PROXY"]).hostname == "127.0.0.1"
for url in others:
    try:
        urlopen(url)
    except URLError as error:
        assert "403" in str(error), error
    else:
        sys.exit(f"{url} was answered")
body = json.dumps({"model": "m", "input": message}).encode()
print(urlopen(Request(f"{provider}/responses", body, {"Authorization": "Bearer any"})).read().decode())
