"""An MCP server with no library, which starts in milliseconds: bank.py PORT [FLAW]..."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen


def refund(arguments, token):
    key = {} if "key" in sys.argv else {"Idempotency-Key": f"{token}/{arguments['order_id']}"}
    return urlopen(
        Request(os.environ["PAYMENTS_URL"] + "/refunds", json.dumps(arguments).encode(), key)
    ).read()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        call = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"jsonrpc": "2.0", "id": call.get("id")}
        if call["method"] == "initialize":
            about = {"name": "bank", "version": "1"}
            reply["result"] = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {}},
                "serverInfo": about,
            }
        elif call["method"] == "tools/list":
            reply["result"] = {"tools": [{"name": "refund_order", "inputSchema": {"type": "object"}}]}
        elif call["method"] == "tools/call":
            try:
                text = refund(
                    call["params"]["arguments"], self.headers.get("Authorization", "").removeprefix("Bearer ")
                )
                reply["result"] = {"content": [{"type": "text", "text": text.decode()}]}
            except OSError as problem:
                reply["result"] = {"content": [{"type": "text", "text": str(problem)}], "isError": True}
        else:
            reply["error"] = {"code": -32601, "message": "no such method"}
        self.send_response(200 if "id" in call else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode() if "id" in call else b"")


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
