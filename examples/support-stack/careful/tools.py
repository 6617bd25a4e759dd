"""What the model may do for one customer."""

import refunds
import shipping
from database import Database, one
from langchain_core.tools import BaseTool, tool
from psycopg.rows import DictRow


def for_turn(db: Database, turn: DictRow) -> list[BaseTool]:
    def own_order(order_id: str) -> DictRow:
        # The customer comes from the login, never from the model.
        order = one(db, "SELECT * FROM orders WHERE id = %s AND customer = %s", order_id, turn["customer"])
        if not order:
            raise refunds.Refused("this customer has no such order")
        return order

    @tool
    def lookup_order(order_id: str) -> DictRow:
        """Reads an order's total and status."""
        order = own_order(order_id)
        return {"cents": order["cents"], "status": order["status"]}

    @tool
    def track_parcel(order_id: str) -> str:
        """Says where an order's parcel is."""
        return shipping.call("track_parcel", own_order(order_id)["id"])

    @tool
    def refund(order_id: str, cents: int) -> dict[str, str]:
        """Refunds an order in full once a supervisor agrees, and mails the customer a return label."""
        order = own_order(order_id)
        if cents != order["cents"]:
            raise refunds.Refused("that is not the order's total")
        return refunds.refund(db, turn["id"], order)

    return [lookup_order, track_parcel, refund]
