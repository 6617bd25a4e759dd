"""The graph of one turn: the model, its tools, and back."""

from typing import Any

import tools
from database import Database
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from psycopg.rows import DictRow
from pydantic import ValidationError
from refunds import Refused
from settings import TIMEOUT

State = MessagesState
INSTRUCTIONS = "You are a shop's support agent. Look up the order and its parcel before you refund it."

model = ChatOpenAI(model="gpt-5.1", timeout=TIMEOUT, max_retries=2)


def build(db: Database, turn: DictRow) -> CompiledStateGraph[State]:
    offered = {tool.name: tool for tool in tools.for_turn(db, turn)}

    def think(state: State) -> State:
        context = [SystemMessage(INSTRUCTIONS), *answered_turns(db, turn), *state["messages"]]
        reply = model.bind_tools(list(offered.values())).invoke(context)
        # LangChain returns half an answer, or half a call, as if it were whole.
        if reply.response_metadata["finish_reason"] not in ("stop", "tool_calls"):
            raise RuntimeError("the model's reply was cut off")
        return {"messages": [reply]}

    def act(state: State) -> State:
        return {"messages": [run(call) for call in calls(state)]}

    def run(call: Any) -> ToolMessage:
        # The model is told only of final refusals. An outage is raised, so the step stays to be done.
        try:
            if call["name"] not in offered or call["type"] == "invalid_tool_call":
                raise Refused("no such tool, or its arguments are not JSON")
            result: ToolMessage = offered[call["name"]].invoke(call)
            return result
        except (Refused, ValidationError) as refusal:
            return ToolMessage(
                f"Error: {refusal}", tool_call_id=call["id"], name=call["name"], status="error"
            )

    graph = StateGraph(State).add_node(think).add_node(act)
    graph.add_edge(START, "think").add_edge("act", "think")
    graph.add_conditional_edges("think", lambda state: "act" if calls(state) else END)
    return graph.compile(PostgresSaver(db))


def calls(state: State) -> list[Any]:
    """Malformed calls need a result too, or the provider refuses the next request."""
    reply = state["messages"][-1]
    return [*reply.tool_calls, *reply.invalid_tool_calls] if isinstance(reply, AIMessage) else []


def answered_turns(db: Database, turn: DictRow) -> list[AnyMessage]:
    query = "SELECT * FROM turns WHERE customer = %s AND case_id = %s AND answer IS NOT NULL ORDER BY id"
    rows = db.execute(query, [turn["customer"], turn["case_id"]])
    return [each for row in rows for each in (HumanMessage(row["question"]), AIMessage(row["answer"]))]
