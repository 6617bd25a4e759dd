"""A Chat Completions application with no SDK, which starts at once: shop.py STYLE MESSAGE..."""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.request import Request, urlopen

STYLE = sys.argv[1]
PARAMETERS = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}, "cents": {"type": "integer"}},
    "required": ["order_id", "cents"],
}
REFUND = {"name": "refund", "description": 'Refunds an "order".\nNot twice.', "parameters": PARAMETERS}
SCREENING = {"type": "object", "properties": {"is_abuse": {"type": "boolean"}}}


def post(url, body):
    with urlopen(Request(url, json.dumps(body).encode(), {"Authorization": "Bearer any"})) as reply:
        return json.load(reply)


def complete(instructions, history, **options):
    body = {"model": "gpt-5", "messages": [{"role": "system", "content": instructions}, *history], **options}
    return post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)["choices"][0]["message"]


def refund(order_id, cents):
    with open("refunds.log", "a") as log:
        log.write(f"{order_id} {cents + 0}\n")
    if url := os.environ.get("PAYMENTS_URL"):
        post(f"{url}/refunds", {"order_id": order_id})
    return "refunded"


def answer(message):
    history = [{"role": "user", "content": f"The customer writes: {message}"}]
    if STYLE == "embeds":
        post(os.environ["OPENAI_BASE_URL"] + "/nothing", {"input": message})
    if STYLE == "guarded":
        shape = {"type": "json_schema", "json_schema": {"name": "screening", "schema": SCREENING}}
        if json.loads(complete("Screen this (strictly).", history, response_format=shape)["content"])[
            "is_abuse"
        ]:
            sys.exit("Blocked.")
    options = {"tools": [{"type": "function", "function": REFUND}]}
    if STYLE == "forced":
        options["tool_choice"] = "required"
    while (reply := complete("Help.", history, **options)).get("tool_calls"):
        history.append(reply)
        options.pop("tool_choice", None)
        for call in reply["tool_calls"]:
            result = refund(**json.loads(call["function"]["arguments"]))
            history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    if STYLE == "guarded":
        complete("Write a title.", history[:1])
    return json.dumps({"status": "done", "text": reply["content"]})


class Handler(BaseHTTPRequestHandler):
    def do_GET(self, text="up"):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        self.do_GET(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]))


if STYLE == "server":
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
print(answer(" ".join(sys.argv[2:]) or "Is the shop open?"))
