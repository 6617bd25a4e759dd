"""The carrier's MCP server. Each call starts its own, so one that dies takes no later call with it."""

import asyncio

from mcp import Client, StdioServerParameters
from mcp.types import TextContent
from settings import TIMEOUT


def call(tool: str, order_id: str) -> str:
    return asyncio.run(ask(tool, order_id))


async def ask(tool: str, order_id: str) -> str:
    async with Client(StdioServerParameters(command="shipping-mcp"), read_timeout_seconds=TIMEOUT) as carrier:
        result = await carrier.call_tool(tool, {"order_id": order_id})
    text = "".join(part.text for part in result.content if isinstance(part, TextContent))
    # MCP reports a tool's failure as a result.
    if result.is_error:
        raise RuntimeError(text)
    return text
