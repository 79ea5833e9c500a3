// The Node contender: parse, validate, add up, do the queue's work, and ack each message.
// Usage: node worker.mjs QUEUE PREFETCH
import { randomUUID } from "node:crypto";
import { Agent, request } from "node:http";
import { gunzipSync } from "node:zlib";
import { connect } from "amqplib";
import type { ConsumeMessage, Options } from "amqplib";
import type { Pool } from "pg";
import { z } from "zod";

const Order = z.object({
  orderId: z.string().min(1),
  note: z.string().optional(),
  totalCents: z.int(),
  items: z.array(z.object({ sku: z.string(), quantity: z.int().min(1).max(1000), priceCents: z.int() })).min(1),
});
type Order = z.infer<typeof Order>;
const Total = z.object({ orderId: z.string().min(1), totalCents: z.int() });

/** Gives a promise only where there is something to wait for. */
type Work = (order: Order, message: ConsumeMessage) => Promise<void> | undefined;

const [queue, prefetch] = z.tuple([z.string(), z.coerce.number()]).parse(process.argv.slice(2));
const connection = await connect(z.string().parse(process.env.AMQP_URL), { noDelay: true });
const channel = await connection.createConfirmChannel();
const agent = new Agent({ keepAlive: true, maxFreeSockets: Infinity });

function checkTotal(order: Order): void {
  const total = order.items.reduce((sum, item) => sum + item.quantity * item.priceCents, 0);
  if (total !== order.totalCents) {
    throw new Error(`the items add up to ${total}`);
  }
}

function publish(exchange: string, key: string, body: Buffer, options: Options.Publish): Promise<void> {
  return new Promise((resolve, reject) => {
    const confirmed = (error: unknown): void => (error ? reject(error) : resolve());
    channel.publish(exchange, key, body, { ...options, persistent: true, mandatory: true }, confirmed);
  });
}

function forward({ orderId, totalCents }: Order): Promise<void> {
  const body = Buffer.from(JSON.stringify(Total.parse({ orderId, totalCents })));
  return publish("totals", "", body, { contentType: "application/json", messageId: randomUUID() });
}

function retryOneInTen(order: Order, message: ConsumeMessage): Promise<void> | undefined {
  if (Math.floor(order.totalCents / 10) % 10 !== 0) {
    return undefined;
  }
  const headers = {
    "x-retry-count": 1,
    "x-last-error": "the warehouse is busy",
    "x-first-failure-timestamp": Date.now(),
    "x-original-routing-key": message.fields.routingKey,
  };
  console.error(JSON.stringify({ message: "retrying", queue, ...headers }));
  return publish("", "flaky-wait-3600000ms", message.content, { headers, expiration: "3600000" });
}

function charge(order: Order): Promise<void> {
  return new Promise((resolve, reject) => {
    const sent = request(process.env.PAYMENTS_URL ?? "", { method: "POST", agent }, (response) => {
      response.resume().on("end", () => (response.statusCode === 200 ? resolve() : reject(new Error("not charged"))));
    });
    sent.on("error", reject).end(String(order.totalCents));
  });
}

/** Loaded only where it is used, so that it adds to no other scenario's memory. The pool is as large as Leveret's. */
async function storing(): Promise<Work> {
  const pool: Pool = new (await import("pg")).Pool({ connectionString: process.env.DATABASE_URL, max: 16 });
  const text = "INSERT INTO orders VALUES ($1, $2)";
  if (process.env.BENCH_TRANSACTION === undefined) {
    return async ({ orderId, totalCents }) => void (await pool.query(text, [orderId, totalCents]));
  }
  return async ({ orderId, totalCents }) => {
    const client = await pool.connect();
    await client.query("BEGIN");
    await client.query(text, [orderId, totalCents]);
    await client.query("COMMIT");
    client.release();
  };
}

const works: Record<string, Work> = { forwards: forward, flaky: retryOneInTen, charges: charge };
const work = queue === "stores" ? await storing() : works[queue];

await channel.prefetch(prefetch);
await channel.consume(queue, (message) => {
  if (message === null) {
    throw new Error("the consumer was cancelled");
  }
  const refuse = (error: unknown): void => {
    console.error(error);
    channel.reject(message, false);
  };
  try {
    const body = message.properties.contentEncoding === "gzip" ? gunzipSync(message.content) : message.content;
    const order = Order.parse(JSON.parse(body.toString()));
    checkTotal(order);
    const pending = work?.(order, message);
    if (pending === undefined) {
      channel.ack(message);
    } else {
      pending.then(() => channel.ack(message), refuse);
    }
  } catch (error) {
    refuse(error);
  }
});
