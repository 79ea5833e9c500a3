messages:
  order: { payload: { type: object } }
  note: { payload: { type: string } }
exchanges:
  events: {}
queues: { overlap: &queue { onPoison: drop }, keyless: *queue, gap: *queue, calls: *queue }
bindings:
  everything: { queue: gap, exchange: events, routingKey: "#" }
publishers:
  stray: { exchange: events, routingKey: c, message: note }
consumers:
  orders: { queue: overlap, exchange: events, routingKey: order.*, message: order }
  european: { queue: overlap, exchange: events, routingKey: "#.eu", message: order }
  first: { queue: keyless, message: order }
  second: { queue: keyless, message: note }
  a: { queue: gap, routingKey: a, message: note }
  b: { queue: gap, routingKey: b, message: note }
rpcs:
  one: { queue: calls, request: order, response: note }
  two: { queue: calls, request: order, response: note }
