"""The confirmation. SMTP has no idempotency key, so a mail that may have gone out is never sent again."""

from contextlib import closing
from email.message import EmailMessage
from smtplib import SMTP, SMTPRecipientsRefused, SMTPResponseException

from database import Database, one
from psycopg.rows import DictRow
from settings import SMTP_URL, TIMEOUT


def confirm(db: Database, order: DictRow, label: str) -> str:
    """Returns `sent`, or `unconfirmed` if an earlier attempt broke off while sending."""

    def mark(state: str) -> None:
        db.execute("UPDATE refunds SET mail = %s WHERE order_id = %s", [state, order["id"]])

    state = one(db, "SELECT mail FROM refunds WHERE order_id = %s", order["id"])["mail"]
    if state != "unsent":
        return "sent" if state == "sent" else "unconfirmed"
    message = EmailMessage()
    message["From"] = "support@shop.example.test"
    message["To"] = one(db, "SELECT email FROM users WHERE name = %s", order["customer"])["email"]
    message["Subject"] = f"Your refund for order {order['id']}"
    message.set_content(f"We have refunded {order['cents'] / 100:.2f}. Your return label: {label}")
    with closing(SMTP(SMTP_URL.hostname or "", SMTP_URL.port or 25, timeout=TIMEOUT)) as smtp:
        # Saved first, so that a crash or a lost reply leaves a trace.
        mark("sending")
        try:
            smtp.send_message(message)
        except (SMTPResponseException, SMTPRecipientsRefused):
            mark("unsent")  # The server said no, so another attempt is safe.
            raise
        mark("sent")
    return "sent"
