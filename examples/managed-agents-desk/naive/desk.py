"""A refund desk as the quick start would have it. It works on a good day. Do not copy it."""

import os
import sys
from pathlib import Path

import httpx2
from anthropic import Anthropic

ORDERS = {"A-1042": 4200}


def call_tool(name: str, arguments: dict[str, object]) -> str:
    if name == "lookup_order":
        return f"{ORDERS[str(arguments['order_id'])]} cents"
    return httpx2.post(f"{os.environ['PAYMENTS_URL']}/refunds", json=arguments).raise_for_status().text


beta = Anthropic().beta
agent = beta.agents.create(
    name="Refund desk",
    model="claude-sonnet-5-5",
    system="Refund orders in full. Write a receipt to /mnt/session/outputs/receipt.txt.",
    tools=[
        {"type": "agent_toolset_20260401"},
        {
            "type": "custom",
            "name": "lookup_order",
            "description": "Reads the total of an order.",
            "input_schema": {"type": "object", "properties": {"order_id": {"type": "string"}}},
        },
        {
            "type": "custom",
            "name": "refund_order",
            "description": "Refunds an order.",
            "input_schema": {
                "type": "object",
                "properties": {"order_id": {"type": "string"}, "cents": {"type": "integer"}},
            },
        },
    ],
)
environment = beta.environments.create(name="Refund desk")
session = beta.sessions.create(agent=agent.id, environment_id=environment.id)

with beta.sessions.events.stream(session.id) as events:
    beta.sessions.events.send(
        session.id, events=[{"type": "user.message", "content": [{"type": "text", "text": sys.argv[1]}]}]
    )
    for event in events:
        if event.type == "agent.custom_tool_use":
            output = call_tool(event.name, event.input)
            beta.sessions.events.send(
                session.id,
                events=[
                    {
                        "type": "user.custom_tool_result",
                        "custom_tool_use_id": event.id,
                        "content": [{"type": "text", "text": output}],
                    }
                ],
            )
        elif event.type == "agent.message":
            print(*(block.text for block in event.content if block.type == "text"))
        elif event.type == "session.status_idle" and event.stop_reason.type != "requires_action":
            break

for file in beta.files.list(scope_id=session.id):
    beta.files.download(file.id).write_to_file(Path(os.environ["DESK_STATE"], Path(file.filename).name))
