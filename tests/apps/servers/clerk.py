"""A command on the Responses API whose tool is an MCP server's: clerk.py REQUEST MESSAGE [OPTION]..."""

import os
import sys

import httpx2
from openai import OpenAI

request, message, *options = sys.argv[1:]
responses = OpenAI(_strict_response_validation=True).responses
bank = {"type": "mcp", "server_label": "bank", "server_url": os.environ["MCP_URL"], "authorization": request}
tools = [bank | ({"require_approval": "never"} if "unasked" in options else {})]


def create(**given):
    if "stream" not in options:
        return responses.create(model="gpt-5.1", tools=tools, **given)
    with responses.stream(model="gpt-5.1", tools=tools, **given) as stream:
        print(*dict.fromkeys(event.type for event in stream if "mcp" in event.type))
        return stream.get_final_response()


items, given = [{"role": "user", "content": message}], {}
while True:
    response = create(input=items, **given)
    print(*(item.type for item in response.output))
    asked = [item for item in response.output if item.type == "mcp_approval_request"]
    if not asked:
        break
    approve = "deny" not in options
    answers = [
        {"type": "mcp_approval_response", "approval_request_id": item.id, "approve": approve}
        for item in asked
    ]
    if "stateless" in options:
        items += [item.to_dict() for item in response.output] + answers
    else:
        items, given = answers, {"previous_response_id": response.id}
sys.exit(0 if httpx2.get(os.environ["PAYMENTS_URL"] + "/refunds").json()["data"] or "deny" in options else 1)
