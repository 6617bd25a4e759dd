#!/usr/bin/env python3
"""Stands in for a carrier's MCP server on stdio. It uses no SDK, so that it starts at once."""

import json
import sys
from typing import Any

ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS = [
    {"name": "track_parcel", "description": "Says where an order's parcel is.", "inputSchema": ORDER},
    {"name": "create_label", "description": "Buys an order's one return label.", "inputSchema": ORDER},
]


def answer(method: str, params: dict[str, Any]) -> dict[str, Any]:
    match method, params.get("name"):
        case "initialize", _:
            about = {"name": "shipping", "version": "1.0"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": about}
            return {"result": result}
        case "ping", _:
            return {"result": {}}
        case "tools/list", _:
            return {"result": {"tools": TOOLS}}
        case "tools/call", "track_parcel":
            return text("Delivered on Monday, with a damaged box.")
        case "tools/call", "create_label":
            return text(f"https://carrier.example.test/labels/{params['arguments']['order_id']}")
    return {"error": {"code": -32601, "message": "Method not found"}}


def text(content: str) -> dict[str, Any]:
    return {"result": {"content": [{"type": "text", "text": content}]}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
