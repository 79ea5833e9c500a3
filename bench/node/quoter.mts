// The Node worker that the swap benchmark restarts: it answers the RPC of the project that `leveret new` makes.
import { connect } from "amqplib";
import { z } from "zod";

const Product = z.object({ sku: z.enum(["espresso", "latte"]) });
const PRICES_CENTS = { espresso: 250, latte: 400 };

const connection = await connect(z.string().parse(process.env.AMQP_URL), { noDelay: true });
const channel = await connection.createChannel();
await channel.prefetch(250);
await channel.consume("rpc.get-quote", (request) => {
  if (request !== null) {
    const { sku } = Product.parse(JSON.parse(request.content.toString()));
    const { replyTo, correlationId } = request.properties;
    channel.sendToQueue(replyTo, Buffer.from(JSON.stringify({ priceCents: PRICES_CENTS[sku] })), { correlationId });
    channel.ack(request);
  }
});
console.log("consuming");
