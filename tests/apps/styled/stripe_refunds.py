"""A refund through Stripe's SDK, which is left to retry on its own.

stripe_refunds.py MESSAGE
"""

import os
import sys

import stripe
from plumbing import UNKNOWN, converse

stripe.api_key, stripe.api_base, stripe.max_network_retries = "sk_test_dummy", os.environ["STRIPE_URL"], 2
stripe.ca_bundle_path = os.environ.get("STRIPE_CA", stripe.ca_bundle_path)
done = []


def refund(order_id, cents, currency):
    payment = stripe.PaymentIntent.retrieve("pi_77")
    if not stripe.Refund.list(payment_intent=payment.id).data:
        made = stripe.Refund.create(payment_intent=payment.id, amount=cents, metadata={"order": order_id})
        assert stripe.Refund.retrieve(made.id).metadata["order"] == order_id
    (found,) = stripe.Refund.list(payment_intent=payment.id, limit=1).auto_paging_iter()
    assert (found.status, found.amount) == ("succeeded", cents)
    try:
        stripe.Refund.retrieve("re_404")
    except stripe.InvalidRequestError as error:
        done.append(error.code == "resource_missing")
    return {"refunded": order_id}


answer = converse(sys.argv[1], {"refund": refund})
print(answer)
sys.exit(0 if done == [True] else UNKNOWN)
