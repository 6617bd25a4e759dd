"""The graph and its tools, as the quick starts would have them."""

import os
from email.message import EmailMessage
from smtplib import SMTP
from typing import Any
from urllib.parse import urlsplit

import stripe
from database import sql
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import interrupt
from mcp import Client, StdioServerParameters
from mcp.types import TextContent

INSTRUCTIONS = "You are a shop's support agent. Look up the order and its parcel before you refund it."
SMTP_URL = urlsplit(os.environ["SMTP_URL"])

carrier = Client(StdioServerParameters(command="shipping-mcp"))
payments = stripe.StripeClient(os.environ["STRIPE_API_KEY"], base_addresses={"api": os.environ["STRIPE_URL"]})


async def ask_carrier(name: str, order_id: str) -> str:
    result = await carrier.call_tool(name, {"order_id": order_id})
    return "".join(part.text for part in result.content if isinstance(part, TextContent))


async def own_order(order_id: str, config: RunnableConfig) -> dict[str, Any]:
    query = "SELECT * FROM orders JOIN users ON name = customer WHERE id = %s AND customer = %s"
    if not (order := await sql(query, order_id, config["configurable"]["customer"])):
        raise ValueError("this customer has no such order")
    return order


@tool
async def lookup_order(order_id: str, config: RunnableConfig) -> dict[str, Any]:
    """Reads an order's total and status. Only a paid order may be refunded."""
    order = await own_order(order_id, config)
    return {"cents": order["cents"], "status": order["status"]}


@tool
async def track_parcel(order_id: str) -> str:
    """Says where an order's parcel is."""
    return await ask_carrier("track_parcel", order_id)


@tool
async def refund(order_id: str, cents: int, config: RunnableConfig) -> dict[str, str]:
    """Refunds an order once a supervisor agrees, and mails the customer a return label."""
    order = await own_order(order_id, config)
    label = await ask_carrier("create_label", order_id)
    if interrupt({"order_id": order_id, "cents": cents, "label": label}) != "approved":
        return {"declined": order_id}
    paid = await payments.v1.refunds.create_async(
        {"payment_intent": order["payment_intent"], "amount": cents}
    )
    await sql("INSERT INTO refunds VALUES (%s, %s, %s)", paid.id, order_id, cents)
    await sql("UPDATE orders SET status = 'refunded' WHERE id = %s", order_id)
    message = EmailMessage()
    message["From"] = "support@shop.example.test"
    message["To"] = order["email"]
    message["Subject"] = f"Your refund for order {order_id}"
    message.set_content(f"We have refunded {cents / 100:.2f}. Your return label: {label}")
    with SMTP(SMTP_URL.hostname or "", SMTP_URL.port or 25) as smtp:
        smtp.send_message(message)
    return {"refunded": order_id, "label": label}


TOOLS = [lookup_order, track_parcel, refund]
model = ChatOpenAI(model="gpt-5.1").bind_tools(TOOLS)


async def think(state: MessagesState) -> MessagesState:
    return {"messages": [await model.ainvoke([SystemMessage(INSTRUCTIONS), *state["messages"]])]}


builder = StateGraph(MessagesState).add_node(think).add_node(ToolNode(TOOLS, handle_tool_errors=True))
builder.add_edge(START, "think").add_edge("tools", "think").add_conditional_edges("think", tools_condition)
