"""A refund desk as the quick starts would have it. It works on a good day. Do not copy it."""

import os
import sys
from pathlib import Path
from typing import Any

import httpx2
from openai import OpenAI
from openai.types.beta.agents.session_create_params import Agent

ORDERS = {"A-1042": 4200}
AGENT: Agent = {
    "model": "gpt-5",
    "instructions": "Refund orders in full. Write a receipt to /workspace/outputs/receipt.txt.",
    "tools": [
        {
            "type": "function",
            "name": "lookup_order",
            "description": "Reads the total of an order.",
            "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}},
        },
        {
            "type": "function",
            "name": "refund_order",
            "description": "Refunds an order.",
            "parameters": {
                "type": "object",
                "properties": {"order_id": {"type": "string"}, "cents": {"type": "integer"}},
            },
        },
    ],
}


def lookup_order(arguments: dict[str, Any]) -> str:
    return f"{ORDERS[arguments['order_id']]} cents"


def refund_order(arguments: dict[str, Any]) -> str:
    return httpx2.post(f"{os.environ['PAYMENTS_URL']}/refunds", json=arguments).raise_for_status().text


sessions = OpenAI().beta.agents.sessions
with sessions.create(
    agent=AGENT,
    environment={"type": "openai_hosted"},
    input=sys.argv[1],
    tool_handlers={"lookup_order": lookup_order, "refund_order": refund_order},
    stream=True,
) as events:
    for event in events:
        if event.type == "agent.session.created":
            session_id = event.session.id
        elif event.type == "agent.session.turn.output_text.delta":
            print(event.delta, end="")

for artifact in sessions.artifacts.list(session_id):
    content = sessions.artifacts.content(artifact.id, session_id=session_id)
    content.write_to_file(Path(os.environ["DESK_STATE"], Path(artifact.path).name))
