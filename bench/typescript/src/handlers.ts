// The benchmark's handler in TypeScript.
import type { Order } from "#contract";
import { NonRetryableError } from "#leveret";

export function sumOrder(order: Order): void {
  const total = order.items.reduce((sum, item) => sum + BigInt(item.quantity) * item.priceCents, 0n);
  if (total !== order.totalCents) {
    throw new NonRetryableError(`the items add up to ${total}`);
  }
}
