name: shop
compatibility: amqp
consumer: {}
messages:
  order: { payload: schemas/order.json, formats: ignore }
  receipt: { summary: No payload. }
  order: { payload: true }
exchanges:
  orders: { type: topik, durable: yes, colour: red }
  "": {}
queues:
  work: { dead_letter: { exchange: orders, externalConsumers: true }, x-message-ttl: 5 }
  stream: { type: stream, onPoison: [drop] }
bindings:
  - { queue: work, exchange: orders }
