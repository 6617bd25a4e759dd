"""A support desk as a quick start would write it: desk.py CASE_ID MESSAGE."""

import os
import sys
from pathlib import Path

import httpx2
from agents import Agent, Runner, function_tool
from openai import OpenAI

case_id, message = sys.argv[1:]


@function_tool
def refund_order(order_id: str, cents: int) -> str:
    """Refunds an order."""
    refund = {"order_id": order_id, "cents": cents}
    return httpx2.post(f"{os.environ['PAYMENTS_URL']}/refunds", json=refund).raise_for_status().text


saved = Path(os.environ["DESK_STATE"]) / case_id
if not saved.exists():
    saved.write_text(OpenAI().conversations.create().id)

agent = Agent(name="Desk", instructions="Help customers with their orders.", tools=[refund_order])
print(Runner.run_sync(agent, message, conversation_id=saved.read_text()).final_output)
