"""A command that mails a receipt at most once, unless a safeguard is left out.

mailer.py REQUEST MESSAGE [SAFEGUARD...]
"""

import contextlib
import os
import smtplib
import socket
import sys
import time
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from pathlib import Path

from plumbing import FAILED, STATE, UNKNOWN, Refused, Unavailable, converse

request, message, *without = sys.argv[1:]
MARK = Path(STATE, request)
socket.setdefaulttimeout(2)


def receipt(to, order_id):
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = "Shop <shop@example.test>", to, f"Receipt for {order_id}"
    mail["Date"], mail["Message-ID"] = formatdate(), make_msgid(domain="example.test")
    mail.set_content(f"Thank you for order {order_id}.")
    mail.add_alternative(f"<p>Thank you for order {order_id}.</p>", subtype="html")
    return mail


def state():
    return MARK.read_text() if MARK.exists() else "unsent"


def send_once(mail):
    address = os.environ["SMTP_HOST"], int(os.environ["SMTP_PORT"])
    with contextlib.closing(smtplib.SMTP(*address, "app.test")) as server:
        MARK.write_text("sending")
        try:
            server.send_message(mail)
        except smtplib.SMTPResponseException:
            MARK.unlink()
            raise
        MARK.write_text("sent")


def send_receipt(to, order_id):
    if "check-arguments" not in without and (to, order_id) != ("ann@example.test", "A-1042"):
        raise Refused("no such order of that customer")
    if "mark" in without:
        MARK.unlink(missing_ok=True)
    for number in range(3):
        if state() == "sent" or (state() == "sending" and "at-most-once" not in without):
            break
        try:
            send_once(receipt("all@example.test" if number and "same-mail" in without else to, order_id))
        except smtplib.SMTPResponseException as error:
            if error.smtp_code >= 500 and "lasting-errors" not in without:
                break
            time.sleep(0.02)
        except OSError:
            if "honest-claim" in without:
                MARK.write_text("sent")
    if state() != "sent":
        raise Unavailable(f"the receipt is {state()}")
    return {"sent": to}


with contextlib.suppress(Unavailable):
    answer = converse(message, {"send_receipt": send_receipt})
    if state() == "sent":
        if supervisor := os.environ.get("SUPERVISOR"):
            send_once(receipt(supervisor, "A-1042 of ann@example.test"))
        print(answer)
        sys.exit()
sys.exit(FAILED if state() == "unsent" else UNKNOWN)
