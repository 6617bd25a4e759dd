"""A payment service that speaks REST, JSON-RPC and GraphQL, and refuses with status 200.

payments.py PORT
"""

from plumbing import serve

refunds = {}


def refund(order, cents):
    """The reason for refusing it, if any."""
    if order != "A-1042" or order in refunds:
        return "already refunded" if order in refunds else "no such order"
    refunds[order] = cents


def answer(method, target, body):
    if method == "GET":
        return 200, {"count": len(refunds)}
    if method == "PUT":
        refunds[target] = body
        return 200, body
    if target == "/rpc" and body["method"] == "refund.find":
        return 200, {"id": body["id"], "result": list(refunds)}
    if target == "/rpc":
        why = refund(body["params"]["order_id"], body["params"]["cents"])
        return 200, {"id": body["id"], **({"error": {"message": why}} if why else {"result": "done"})}
    if target == "/graphql" and body["query"].startswith("query"):
        return 200, {"data": {"refunds": list(refunds)}}
    if target == "/graphql":
        why = refund(body["variables"]["order_id"], body["variables"]["cents"])
        return 200, {
            "data": {"refund": None if why else {"id": 1}},
            **({"errors": [{"message": why}]} if why else {}),
        }
    why = refund(body["order_id"], body["cents"])
    return 200, {"ok": not why, "why": why}


serve(answer)
