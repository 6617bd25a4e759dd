"""A turn is one message and its answer.

Each has its own LangGraph thread, so one that waits for a supervisor, or broke off, blocks no other.
"""

import agent
from database import Database, one
from langchain_core.messages import AnyMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from psycopg.rows import DictRow

Reply = dict[str, str | int]
MOST_STEPS = 20


def find_or_add(db: Database, customer: str, case: str, request: str, question: str) -> DictRow:
    # A case is named together with its customer, so nobody can reach another's.
    key = [customer, case, request]
    insert = "INSERT INTO turns (customer, case_id, request_id, question) VALUES (%s, %s, %s, %s)"
    db.execute(f"{insert} ON CONFLICT DO NOTHING", [*key, question])
    return one(db, "SELECT * FROM turns WHERE (customer, case_id, request_id) = (%s, %s, %s)", *key)


def advance(db: Database, turn: DictRow) -> Reply:
    """Runs the turn until it ends or waits. One that has ended gives the same reply again."""
    # One request at a time in a case. All writes use this connection, so none can outlive the lock.
    db.execute("SELECT pg_advisory_lock(hashtext(%s), hashtext(%s))", [turn["customer"], turn["case_id"]])
    graph = agent.build(db, turn)
    config: RunnableConfig = {"configurable": {"thread_id": str(turn["id"])}, "recursion_limit": MOST_STEPS}
    begun = graph.get_state(config).values
    question: agent.State = {"messages": [HumanMessage(turn["question"])]}
    # Every step is safe to repeat, so one checkpoint at the end is enough.
    state = graph.invoke(None if begun else question, config, durability="exit")
    if pauses := state.get("__interrupt__"):
        return {"status": "waiting", **pauses[0].value}
    answer = state["messages"][-1].text
    db.execute("UPDATE turns SET answer = %s WHERE id = %s AND answer IS NULL", [answer, turn["id"]])
    return {"status": outcome(db, turn, state["messages"]), "answer": answer}


def outcome(db: Database, turn: DictRow, messages: list[AnyMessage]) -> str:
    """The model's word proves nothing: the status comes from the tools' results and our records."""
    last_results = {each.name: each.status for each in messages if isinstance(each, ToolMessage)}
    query = """SELECT r.mail FROM approvals a JOIN orders o ON o.approval = a.id
               JOIN refunds r ON r.order_id = o.id WHERE a.turn_id = %s"""
    refunds = db.execute(query, [turn["id"]]).fetchall()
    if "error" not in last_results.values() and all(refund["mail"] == "sent" for refund in refunds):
        return "done"
    return "partly_done" if refunds else "refused"
