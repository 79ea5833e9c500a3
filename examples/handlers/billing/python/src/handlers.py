"""Charges a card for each order, and publishes the receipt."""

import logging

from contract import Order, Receipt, publish
from leveret import NonRetryable, env, http

log = logging.getLogger(__name__)


def charge_order(order: Order) -> None:
    response = http.post(
        f"{env('PAYMENTS_URL')}/charges",
        # A delivery can come twice. With this key, the second request gets the first charge.
        headers={"idempotency-key": order.order_id},
        json={"amountCents": order.total_cents, "reference": order.order_id},
        timeout=5,
    )
    if response.status == 402:
        raise NonRetryable(f"the card for {order.order_id} was declined")

    charge_id = response.raise_for_status().json()["chargeId"]
    log.info("charged %s as %s", order.order_id, charge_id)
    publish.order_charged(Receipt(order_id=order.order_id, charge_id=charge_id, total_cents=order.total_cents))
