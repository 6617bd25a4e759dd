"""A refund. LangGraph runs it from the top after a pause or a crash, so each step can be repeated."""

import mail
import shipping
import stripe
from database import Database, one
from langgraph.types import interrupt
from psycopg.rows import DictRow
from settings import STRIPE_API_KEY, STRIPE_URL, TIMEOUT

payments = stripe.StripeClient(
    STRIPE_API_KEY,
    base_addresses={"api": STRIPE_URL},
    http_client=stripe.RequestsClient(timeout=TIMEOUT),
    max_network_retries=2,
)


class Refused(Exception):
    """A final no, before anything was done."""


def refund(db: Database, turn_id: int, order: DictRow) -> dict[str, str]:
    approval = wait_for_approval(db, turn_id, order)
    # The order may have changed since anyone looked. One statement checks it and reserves it.
    reserve = "UPDATE orders SET status = 'refunding', approval = %s WHERE id = %s AND status = 'paid'"
    if order["approval"] != approval and not db.execute(reserve, [approval, order["id"]]).rowcount:
        raise Refused("the order can no longer be refunded")
    if order["status"] != "refunded":
        pay(db, order, approval)
    # The carrier makes one label for an order, however often it is asked.
    label = shipping.call("create_label", order["id"])
    return {"refunded": order["id"], "label": label, "mail": mail.confirm(db, order, label)}


def wait_for_approval(db: Database, turn_id: int, order: DictRow) -> str:
    """The decision is a row, not a resume value: it survives a crash, and holds for this order alone."""
    key = [turn_id, order["id"]]
    approval = one(db, "SELECT * FROM approvals WHERE turn_id = %s AND order_id = %s", *key)
    if not approval:
        if order["status"] != "paid":
            raise Refused(f"the order is {order['status']}")
        approval = one(db, "INSERT INTO approvals (turn_id, order_id) VALUES (%s, %s) RETURNING *", *key)
    if approval["approved"] is None:
        interrupt({"approval": approval["id"], "order_id": order["id"], "cents": order["cents"]})
    if not approval["approved"]:
        raise Refused("the supervisor declined")
    return str(approval["id"])


def pay(db: Database, order: DictRow, approval: str) -> None:
    # The SDK's own key is new for each call. This one is the same after a crash.
    paid = payments.v1.refunds.create(
        {"payment_intent": order["payment_intent"], "amount": order["cents"]}, {"idempotency_key": approval}
    )
    if paid.status not in ("succeeded", "pending"):
        raise RuntimeError(f"Stripe's refund {paid.id} is {paid.status}")
    with db.transaction():
        db.execute("INSERT INTO refunds VALUES (%s, %s, %s)", [paid.id, order["id"], order["cents"]])
        db.execute("UPDATE orders SET status = 'refunded' WHERE id = %s", [order["id"]])
