// Charges a card for each order, and publishes the receipt.

import { publish } from "#contract";
import type { Order } from "#contract";
import { NonRetryableError, env, errorForStatus } from "#leveret";

export async function chargeOrder({ orderId, totalCents }: Order): Promise<void> {
  const response = await fetch(`${env("PAYMENTS_URL")}/charges`, {
    method: "POST",
    // A delivery can come twice. With this key, the second request gets the first charge.
    headers: { "content-type": "application/json", "idempotency-key": orderId },
    body: JSON.stringify({ amountCents: totalCents, reference: orderId }),
    signal: AbortSignal.timeout(5000),
  });
  if (response.status === 402) throw new NonRetryableError(`the card for ${orderId} was declined`);

  const { chargeId } = (await errorForStatus(response).json()) as { chargeId: string };
  console.info(`charged ${orderId} as ${chargeId}`);
  publish.orderCharged({ orderId, chargeId, totalCents });
}
