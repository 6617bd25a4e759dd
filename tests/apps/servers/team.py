"""A command on the Agents API's stream, with subagents and MCP: team.py REQUEST MESSAGE [FLAW]..."""

import os
import sys

import httpx2
from openai import OpenAI

request, message, *without = sys.argv[1:]
sessions = OpenAI(_strict_response_validation=True).beta.agents.sessions
transport = {"type": "http", "server_url": os.environ["MCP_URL"], "authorization": f"Bearer {request}"}
agent = {
    "model": "gpt-5",
    "tools": [{"type": "mcp", "server_label": "bank", "transport": transport}],
    "multi_agent": {"enabled": True} | ({} if "cap" in without else {"max_concurrent_subagents": 2}),
}
session = sessions.create(agent=agent, environment={"type": "openai_hosted"})
said = [{"role": "user", "content": [{"type": "input_text", "text": message}]}]
with sessions.events.stream(session.id) as events:
    sessions.events.create(session.id, events=[{"type": "agent.session.input.message", "input": said}])
    for event in events:
        if event.type == "agent.session.requires_action":
            for action in event.session.required_actions:
                decision = "approve" if action.request.arguments["cents"] <= 4200 else "deny"
                result = {
                    "request_id": action.request_id,
                    "response": {"type": "mcp_tool_call", "decision": decision},
                }
                sessions.events.create(
                    session.id, events=[{"type": "agent.session.input.mcp_approval_request_result", **result}]
                )
        ended = hasattr(event, "turn") and event.turn.status in ("completed", "failed", "cancelled")
        if ended and (event.turn.subagent_id is None or "root-only" in without):
            break

if event.turn.status == "failed" and "root-only" in without:
    sys.exit(10)
for subagent in sessions.subagents.list(session.id, order="asc"):
    (turn,) = sessions.subagents.turns.list(subagent.id, session_id=session.id)
    items = sessions.subagents.turns.items.list(
        turn.id, session_id=session.id, subagent_id=subagent.id, order="asc"
    )
    print(subagent.name, subagent.status, turn.status, *(item.type for item in items))
print(
    "root",
    *(f"{item.type}:{getattr(item, 'status', '')}" for item in sessions.items.list(session.id, order="asc")),
)
refunds = httpx2.get(os.environ["PAYMENTS_URL"] + "/refunds").json()["data"]
sys.exit(0 if refunds or {"confirm", "root-only"} & set(without) else 1)
