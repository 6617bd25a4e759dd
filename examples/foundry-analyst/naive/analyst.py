"""An analyst as the quick start would have it: analyst.py USER REQUEST MESSAGE [SESSION CONVERSATION].

It hands the ids to its user, and trusts that they come back and that what they name is still there.
It takes a lost reply to mean that nothing happened.
"""

import os
import re
import sys
from pathlib import Path

from azure.ai.projects import AIProjectClient
from azure.ai.projects.models import VersionRefIndicator
from azure.core.exceptions import ServiceResponseError
from azure.core.rest import HttpRequest
from azure.identity import DefaultAzureCredential

AGENT = "analyst"
SALES = b"region,cents\nnorth,4200\nsouth,1700\n"

user, request_id, message, *ids = sys.argv[1:]
project = AIProjectClient(os.environ["FOUNDRY_PROJECT_ENDPOINT"], DefaultAzureCredential())
client = project.get_openai_client(agent_name=AGENT)

if ids:
    session, conversation = ids
else:
    version = VersionRefIndicator(agent_version="1")
    session = project.agents.create_session(AGENT, version_indicator=version).agent_session_id
    project.agents.upload_session_file(AGENT, session, SALES, path="sales.csv")
    conversation = client.conversations.create().id
print(f"session={session} conversation={conversation}")

if os.environ.get("ANALYST_PROTOCOL") == "invocations":
    request = HttpRequest(
        "POST",
        f"/agents/{AGENT}/endpoint/protocols/invocations",
        params={"api-version": "v1", "agent_session_id": session},
        json={"message": message},
    )
    try:
        reply = project.send_request(request)
    except ServiceResponseError:
        reply = project.send_request(request)
    reply.raise_for_status()
    answer = reply.json()["response"]
else:
    body = {"agent_session_id": session}
    answer = client.responses.create(conversation=conversation, input=message, extra_body=body).output_text

for name in re.findall(r"\w+\.md", answer):
    content = project.agents.download_session_file(AGENT, session, path=name)
    Path(os.environ["ANALYST_STATE"], name).write_bytes(b"".join(content))
print(answer)
