import assert from "node:assert/strict";
import { test } from "node:test";

import { GetQuoteError } from "#contract";
import { TestHost } from "#leveret/testing";

import { getQuote, processOrder } from "../src/handlers.ts";

test("an order is priced", async () => {
  using host = new TestHost();
  await processOrder({ orderId: "A-1", sku: "latte", quantity: 2 });
  assert.deepEqual(host.published, [{ publisher: "orderPriced", payload: { orderId: "A-1", totalCents: 800 } }]);
});

test("an unknown product has no quote", async () => {
  await assert.rejects(getQuote({ sku: "soup" }), GetQuoteError.unknownSku());
});
