messages:
  any: { payload: true }
exchanges:
  topic: {}
  direct: { type: direct }
  headers: { type: headers }
queues:
  a: { onPoison: drop }
  b: { onPoison: drop }
bindings:
  missing: { queue: a, exchange: topic }
  comment:
    queue: a
    exchange: topic
    routingKey: #
  partial: { queue: a, exchange: topic, routingKey: order* }
  literal: { queue: a, exchange: direct, routingKey: "#" }
  dots: { queue: a, exchange: topic, routingKey: order..placed }
  spaces: { queue: a, exchange: topic, routingKey: order placed }
  match: { queue: a, exchange: headers, arguments: { x-match: some } }
  greedy: { queue: a, exchange: topic, routingKey: a.#.b.#.c.# }
publishers:
  wild: { exchange: topic, routingKey: order.*, message: any }
  keyless: { exchange: direct, message: any }
  placed: { exchange: topic, routingKey: order.placed, message: any }
  vague: { command: takesCommands }
  astray: { command: takesCommands, routingKey: refund.card }
consumers:
  deaf: { event: placed, queue: a, routingKey: user.* }
  takesCommands: { queue: b, exchange: topic, routingKey: charge.*, message: any }
