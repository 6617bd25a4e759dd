"""What the Python clients share: their arguments and their one tool."""

import json
import os
import sys
from urllib.request import Request, urlopen

STREAMED = sys.argv[1] == "streamed"
MESSAGE = sys.argv[2]


def refund_order(order_id: str) -> str:
    """Refunds an order."""
    body = json.dumps({"order_id": order_id}).encode()
    with urlopen(Request(os.environ["PAYMENTS_URL"] + "/refunds", body)) as reply:
        return reply.read().decode()
