"""A refund agent that keeps its conversation and its refunds in PostgreSQL.

Usage: agent.py DRIVER SAFEGUARDS-TO-LEAVE-OUT REQUEST MESSAGE
"""

import json
import sys
import uuid

import drivers
from chat import complete

driver, without, request, message = sys.argv[1:]


def twice(work, *arguments):
    try:
        return work(*arguments)
    except Exception:
        return work(*arguments)


def execute(sql, *values):
    with drivers.connect(autocommit=True) as connection:
        cursor = connection.execute(sql, values)
        return cursor.fetchone() if cursor.description else None


def lookup(order_id):
    try:
        return {"order": twice(execute, "SELECT status FROM orders WHERE id = %s", order_id)}
    except Exception:
        if "read-errors" in without:
            return {"order": None}
        raise


def refund(order_id):
    def write():
        if "stable-id" not in without:
            return getattr(drivers, driver)(request, order_id)
        if "read-back" in without or not execute("SELECT 1 FROM refunds WHERE order_id = %s", order_id):
            getattr(drivers, driver)(uuid.uuid4().hex, order_id)

    twice(write)
    return {"refunded": order_id}


def save(messages):
    upsert = "INSERT INTO turns VALUES (%s, %s) ON CONFLICT (id) DO UPDATE SET messages = excluded.messages"
    twice(execute, upsert, request, json.dumps(messages))


def main():
    tools = {"lookup": lookup, "refund": refund}
    saved = execute("SELECT messages FROM turns WHERE id = %s", request)
    messages = saved[0] if saved else [{"role": "user", "content": message}]
    while messages[-1]["role"] != "assistant":
        messages.append(complete(messages, tools))
        for call in messages[-1].get("tool_calls") or []:
            result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})
        save(messages)
    print(messages[-1]["content"])


try:
    main()
except Exception as error:
    print(f"{type(error).__name__}: {error}")
    sys.exit(10 if "honest-errors" in without else 20)
