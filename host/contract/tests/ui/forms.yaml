messages:
  any: { payload: true }
exchanges:
  topic: {}
  fanout: { type: fanout }
  inner: { internal: true }
queues: { a: &queue { onPoison: drop }, b: *queue, c: *queue, d: *queue, e: *queue, f: *queue }
bindings:
  half: { source: topic, routingKey: a }
  mixed: { queue: a, exchange: topic, destination: fanout, routingKey: a }
  itself: { source: topic, destination: topic, routingKey: a }
  default: { queue: a, exchange: "" }
publishers:
  placed: { exchange: topic, routingKey: placed, message: any, bridgeExchange: fanout }
  order: { command: command, message: any, bridgeExchange: topic }
  toPlain: { command: plain }
  inside: { exchange: inner, routingKey: a, message: any, externalConsumers: true }
consumers:
  event: { event: placed, queue: a, message: any }
  bridged: { event: placed, queue: b, bridgeExchange: fanout }
  command: { queue: c, exchange: topic, routingKey: do, message: any, bridgeExchange: fanout }
  ofCommand: { event: order, queue: d }
  plain: { queue: e, message: any, arguments: { a: 1 } }
  bare: { queue: f }
