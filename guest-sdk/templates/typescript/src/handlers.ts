// One function for each consumer and RPC that `leveret.toml` gives this component.

import { GetQuoteError, publish } from "#contract";
import type { Order, Product, Quote } from "#contract";
import { NonRetryableError } from "#leveret";

const PRICES_CENTS = new Map([
  ["espresso", 250],
  ["latte", 400],
]);

export async function processOrder(order: Order): Promise<void> {
  const price = PRICES_CENTS.get(order.sku);
  // `RetryableError` would give the message another run instead.
  if (price === undefined) throw new NonRetryableError(`unknown SKU ${order.sku}`);
  const totalCents = price * order.quantity;
  console.info(`order ${order.orderId} comes to ${totalCents} cents`);
  publish.orderPriced({ orderId: order.orderId, totalCents });
}

export async function getQuote(product: Product): Promise<Quote> {
  const priceCents = PRICES_CENTS.get(product.sku);
  if (priceCents === undefined) throw GetQuoteError.unknownSku();
  return { priceCents };
}
