"""Saves the message with psql and prints the answer. With HOLD set, it names its database and waits."""

import json
import os
import signal
import subprocess
import sys
import urllib.request

message, env = sys.argv[1], os.environ
body = json.dumps({"model": "gpt-4.1", "messages": [{"role": "user", "content": message}]}).encode()
headers = {"Content-Type": "application/json", "Authorization": "Bearer " + env["OPENAI_API_KEY"]}
reply = urllib.request.urlopen(
    urllib.request.Request(env["OPENAI_BASE_URL"] + "/chat/completions", body, headers)
)
answer = json.load(reply)["choices"][0]["message"]["content"]
sql = env.get("SQL", "INSERT INTO notes (text) VALUES (:'message')")
psql = [env["PSQL"], "-qX", "-v", "ON_ERROR_STOP=1", "-v", f"message={message}", env["DATABASE_URL"]]
subprocess.run(psql, input=sql, text=True, check=True)
if "HOLD" in env:
    with open(env["HOLD"], "w") as pipe:
        pipe.write(env["DATABASE_URL"].rsplit("/", 1)[1])
    signal.pause()
print(answer)
