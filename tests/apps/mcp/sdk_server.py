"""An MCP server on the protocol's own SDK: sdk_server.py FOLDER TRANSPORT [PORT]"""

import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from pydantic import BaseModel

FOLDER, TRANSPORT, *PORT = sys.argv[1:]
BOOKINGS = Path(FOLDER) / "bookings"
server = MCPServer("shipping")


class Confirmation(BaseModel):
    sure: bool


@server.tool()
def track(order: str) -> dict[str, str]:
    return {"order": order, "state": "packed"}


@server.tool()
async def book(order: str, parcels: int, context: Context, request_id: str = "", asks: bool = False) -> str:
    await context.report_progress(1, 2)
    if asks:
        await context.elicit("Sure?", Confirmation)
    BOOKINGS.touch()
    if not request_id or request_id not in BOOKINGS.read_text():
        with BOOKINGS.open("a") as file:
            print(order, parcels, request_id, file=file)
    return '{"pickup": "P-1"}'


server.run(TRANSPORT, **({"port": int(PORT[0])} if PORT else {}))
