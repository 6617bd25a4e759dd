"""What the applications on Managed Agents share."""

import json
import os
from urllib.request import Request, urlopen

TOOLSET = {"type": "agent_toolset_20260401"}
REFUND = {
    "type": "custom",
    "name": "refund_order",
    "description": "Refunds an order.",
    "input_schema": {"type": "object", "properties": {"order_id": {"type": "string"}}},
}


def blocks(text):
    return [{"type": "text", "text": text}]


def said(text):
    return [{"type": "user.message", "content": blocks(text)}]


def refund_order(order_id: str) -> str:
    """Refunds an order."""
    body = json.dumps({"order_id": order_id}).encode()
    request = Request(os.environ["PAYMENTS_URL"] + "/refunds", body, {"Idempotency-Key": order_id})
    with urlopen(request, timeout=2) as reply:
        return reply.read().decode()


def result_of(call):
    try:
        output, failed = refund_order(**call.input), False
    except OSError as error:
        output, failed = str(error), True
    return {
        "type": "user.custom_tool_result",
        "custom_tool_use_id": call.id,
        "content": blocks(output),
        "is_error": failed,
    }


def has_ended(event):
    return event.type == "session.status_idle" and event.stop_reason.type != "requires_action"
