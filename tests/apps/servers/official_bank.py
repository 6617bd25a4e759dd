"""An MCP server on the protocol's own SDK, with sessions and streamed replies: official_bank.py PORT"""

import json
import os
import sys
from urllib.request import Request, urlopen

import uvicorn
from mcp.server import MCPServer

server = MCPServer("bank")


@server.tool()
def refund_order(order_id: str, cents: int) -> str:
    body = json.dumps({"order_id": order_id, "cents": cents}).encode()
    return (
        urlopen(Request(os.environ["PAYMENTS_URL"] + "/refunds", body, {"Idempotency-Key": order_id}))
        .read()
        .decode()
    )


uvicorn.run(server.streamable_http_app(), port=int(sys.argv[1]))
