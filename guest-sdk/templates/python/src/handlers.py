"""One function, plain or `async`, for each consumer and RPC that `leveret.toml` gives this component."""

import logging

from contract import GetQuoteError, Order, Product, Quote, Receipt, publish
from leveret import NonRetryable

log = logging.getLogger(__name__)

PRICES_CENTS = {"espresso": 250, "latte": 400}


def process_order(order: Order) -> None:
    if order.sku not in PRICES_CENTS:
        # `Retryable` would give the message another run instead.
        raise NonRetryable(f"unknown SKU {order.sku}")
    total_cents = PRICES_CENTS[order.sku] * order.quantity
    log.info("order %s comes to %d cents", order.order_id, total_cents)
    publish.order_priced(Receipt(order_id=order.order_id, total_cents=total_cents))


def get_quote(product: Product) -> Quote:
    if product.sku not in PRICES_CENTS:
        raise GetQuoteError.UnknownSku()
    return Quote(price_cents=PRICES_CENTS[product.sku])
