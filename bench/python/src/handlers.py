"""The benchmark's handler in Python."""

from contract import Order
from leveret import NonRetryable


def sum_order(order: Order) -> None:
    total = sum(item.quantity * item.price_cents for item in order.items)
    if total != order.total_cents:
        raise NonRetryable(f"the items add up to {total}")
