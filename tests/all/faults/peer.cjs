// What amqp-contract 3 puts on the wire for the puppet's contract, written with the amqplib that it is built on.
// Usage: node peer.cjs URL quorum|classic declare|call|serve
const { randomUUID } = require("node:crypto");
const amqp = require("amqplib");

const [url, kind, task] = process.argv.slice(2);
const ERROR_CODE = "x-amqp-contract-error-code";
const DIRECT_REPLY = "amq.rabbitmq.reply-to";
const bytes = (value) => Buffer.from(JSON.stringify(value));

async function declare(channel) {
  const queue = (name, more) =>
    channel.assertQueue(name, { durable: true, arguments: { "x-queue-type": kind, ...more } });
  for (const name of ["jobs", "dlx"]) await channel.assertExchange(name, "topic", { durable: true });
  for (const name of ["work", "asks"]) {
    await queue(name, { "x-dead-letter-exchange": "dlx" });
    await queue(`${name}-wait-100ms`, {
      "x-message-ttl": 150,
      "x-dead-letter-exchange": "",
      "x-dead-letter-routing-key": name,
    });
  }
  await queue("dead", {});
  await channel.bindQueue("work", "jobs", "job.new");
  await channel.bindQueue("dead", "dlx", "#");
}

async function call(channel) {
  channel.publish("jobs", "job.new", bytes({ id: "event", script: "" }), { persistent: true });
  channel.publish("", "work-wait-100ms", bytes({ id: "handed-over", script: "fail" }), {
    persistent: true,
    expiration: "100",
    headers: {
      "x-retry-count": 1,
      "x-last-error": "not yet",
      "x-first-failure-timestamp": 1700000000000,
      "x-original-routing-key": "job.new",
    },
  });

  const waiting = new Map();
  await channel.consume(DIRECT_REPLY, (reply) => waiting.get(reply.properties.correlationId)(reply), { noAck: true });
  for (const script of ["fail-until 3; answer third time lucky", "not-found cake"]) {
    const correlationId = randomUUID();
    const answered = new Promise((resolve) => waiting.set(correlationId, resolve));
    const options = { replyTo: DIRECT_REPLY, correlationId, contentType: "application/json", persistent: true };
    channel.publish("", "asks", bytes({ id: "call", script }), options);
    const { properties, content } = await answered;
    const reply = { type: properties.contentType, code: properties.headers?.[ERROR_CODE], body: JSON.parse(content) };
    console.log(JSON.stringify(reply));
  }
  await channel.waitForConfirms();
}

async function serve(channel) {
  await channel.consume("asks", (request) => {
    const { id, script } = JSON.parse(request.content);
    const { replyTo, correlationId } = request.properties;
    const [body, headers] = script
      ? [{ text: script }, {}]
      : [{ message: "Nothing by that name.", data: { name: id } }, { [ERROR_CODE]: "NOT_FOUND" }];
    const options = { correlationId, contentType: "application/json", headers };
    channel.publish("", replyTo, bytes(body), options, () => channel.ack(request));
  });
  console.error("serving");
}

async function main() {
  const connection = await amqp.connect(url);
  const channel = await connection.createConfirmChannel();
  await declare(channel);
  if (task === "serve") return serve(channel);
  if (task === "call") await call(channel);
  await connection.close();
}

main();
