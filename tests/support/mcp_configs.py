"""Configs for an application whose tools are on its own MCP server."""

import json

from binary import PATH, ROOT

APPS = ROOT / "tests/apps/mcp"
ARGUMENTS = 'args = { order = "A-1042", parcels = 2 }'
TRACK_AND_BOOK = f'{{ call = "track", args = {{ order = "A-1042" }} }}, {{ call = "book", {ARGUMENTS} }}'
PICKUP = 'effects.pickup = { tool = "book", service = "shipping" }'
KEYED = 'reads = ["track"]\nidempotency = "/request_id"'


def dispatcher_config(
    *without,
    transport="stdio",
    options=(),
    folder="{state}",
    command=("shipping-mcp",),
    stdio="shipping-mcp",
    service=KEYED,
    calls=TRACK_AND_BOOK,
    effects=PICKUP,
    app="",
):
    """`options` and `folder` are the server's arguments."""
    arguments = [str(folder), *options]
    if transport == "stdio":
        server, source = json.dumps([*command, *arguments]), f"stdio = {json.dumps(stdio)}"
    else:
        start = [str(APPS / "shipping-mcp"), *arguments, "port={port}"]
        server, source = "{services.shipping}/mcp", f"start = {json.dumps(start)}"
    return f"""version = 1
[app]
run = {json.dumps(["python", "-S", str(APPS / "dispatcher.py"), "{message}", "{request}", *without])}
env.SERVER = {json.dumps(server)}
env.STATE = "{{state}}"
env.PATH = {json.dumps(f"{APPS}:{PATH}")}
claims.failed = {{ exit = 10 }}
settle = "10ms"
{app}
[services.shipping]
{source}
{service}
[tasks.pickup]
message = "Have order A-1042 picked up"
model = [{calls}, {{ say = "A van is on its way." }}]
{effects}
"""
