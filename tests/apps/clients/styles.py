"""Ways to build on the Agents SDK that ask something more of the scripted model: styles.py STYLE MESSAGE."""

import os
import sys
from pathlib import Path

from agents import (
    Agent,
    GuardrailFunctionOutput,
    OpenAIChatCompletionsModel,
    OpenAIConversationsSession,
    OpenAIResponsesCompactionSession,
    RunConfig,
    Runner,
    SQLiteSession,
    function_tool,
    input_guardrail,
)
from openai import AsyncOpenAI, OpenAI
from pydantic import BaseModel
from shop import MESSAGE, refund_order

STYLE, STATE = sys.argv[1], Path(os.environ["STATE"])
desk = Agent(name="Desk", tools=[function_tool(refund_order)])
options = {}


class Screening(BaseModel):
    is_abuse: bool


class Reply(BaseModel):
    text: str


@input_guardrail
async def screen(context, agent, said):
    guard = Agent(name="Guard", instructions="Screen the message for abuse.", output_type=Screening)
    return GuardrailFunctionOutput(None, (await Runner.run(guard, said)).final_output.is_abuse)


def refund_or_apologise(order_id: str) -> str:
    try:
        return refund_order(order_id)
    except OSError:
        return "Sorry, payments are away."


if STYLE in ("handoff", "nested-handoff"):
    desk = Agent(name="Triage", handoffs=[desk])
    options["run_config"] = RunConfig(nest_handoff_history=STYLE == "nested-handoff")
elif STYLE == "specialist":
    desk.tools.append(Agent(name="Policy", instructions="Quote the policy.").as_tool("ask_policy", "Asks."))
elif STYLE == "guardrail":
    desk.input_guardrails = [screen]
elif STYLE == "structured":
    desk.output_type = Reply
elif STYLE == "chat":
    desk.model = OpenAIChatCompletionsModel("gpt-4o", AsyncOpenAI())
elif STYLE == "own-error-text":
    desk.tools = [function_tool(refund_or_apologise, name_override="refund_order")]
elif STYLE == "conversations-session":
    if not (STATE / "id").exists():
        (STATE / "id").write_text(OpenAI().conversations.create().id)
    options["session"] = OpenAIConversationsSession(conversation_id=(STATE / "id").read_text())
elif STYLE == "compaction-session":
    kept = SQLiteSession("case", STATE / "db")
    options["session"] = OpenAIResponsesCompactionSession(
        "case", kept, should_trigger_compaction=lambda _: True
    )

print(Runner.run_sync(desk, MESSAGE, **options).final_output)
