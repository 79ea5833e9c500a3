// The Node contender: parse, validate, add up, and ack each message. Usage: node worker.mjs PREFETCH
import { connect } from "amqplib";
import { z } from "zod";

const Order = z.object({
  orderId: z.string().min(1),
  note: z.string().optional(),
  totalCents: z.int(),
  items: z.array(z.object({ sku: z.string(), quantity: z.int().min(1).max(1000), priceCents: z.int() })).min(1),
});

function sumOrder(order: z.infer<typeof Order>): void {
  const total = order.items.reduce((sum, item) => sum + item.quantity * item.priceCents, 0);
  if (total !== order.totalCents) {
    throw new Error(`the items add up to ${total}`);
  }
}

const url = process.env.AMQP_URL;
if (url === undefined) {
  throw new Error("AMQP_URL is not set");
}
const connection = await connect(url, { noDelay: true });
const channel = await connection.createChannel();
await channel.prefetch(Number(process.argv[2]));
await channel.consume("orders", (message) => {
  if (message === null) {
    throw new Error("the consumer was cancelled");
  }
  try {
    sumOrder(Order.parse(JSON.parse(message.content.toString())));
  } catch (error) {
    console.error(error);
    channel.reject(message, false);
    return;
  }
  channel.ack(message);
});
