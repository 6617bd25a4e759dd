import asyncio

from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, create_sdk_mcp_server, query, tool
from shop import MESSAGE, STREAMED, refund_order


@tool("refund_order", "Refunds an order.", {"order_id": str})
async def refund(arguments):
    return {"content": [{"type": "text", "text": await asyncio.to_thread(refund_order, **arguments)}]}


async def main():
    options = ClaudeAgentOptions(
        mcp_servers={"shop": create_sdk_mcp_server("shop", tools=[refund])},
        allowed_tools=["mcp__shop__refund_order"],
        # The command streams either way. This only decides whether the pieces are passed on.
        include_partial_messages=STREAMED,
    )
    async for message in query(prompt=MESSAGE, options=options):
        if isinstance(message, ResultMessage):
            print(message.result)


asyncio.run(main())
