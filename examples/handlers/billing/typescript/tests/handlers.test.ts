import assert from "node:assert/strict";
import { test } from "node:test";

import { RetryableError } from "#leveret";
import { TestHost } from "#leveret/testing";

import { chargeOrder } from "../src/handlers.ts";

const order = { orderId: "A-1", sku: "MUG", quantity: 1, totalCents: 450 };
const env = { PAYMENTS_URL: "https://payments.example" };

test("a charge gives a receipt", async () => {
  using host = new TestHost({ env, fetch: () => Response.json({ chargeId: "ch_1" }) });
  await chargeOrder(order);
  assert.equal(host.requests[0].headers.get("idempotency-key"), "A-1");
  assert.deepEqual(host.published[0].payload, { orderId: "A-1", chargeId: "ch_1", totalCents: 450 });
  assert.deepEqual(host.logs, [{ level: "info", message: "charged A-1 as ch_1" }]);
});

test("a failed connection is retried", async () => {
  using host = new TestHost({ env, fetch: () => Promise.reject(new TypeError("refused")) });
  await assert.rejects(chargeOrder(order), RetryableError);
  assert.deepEqual(host.published, []);
});
