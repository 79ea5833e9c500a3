messages:
  order: { payload: { type: object } }
  note: { payload: { type: string } }
exchanges:
  events: { alternateExchange: rest }
  rest: { type: fanout }
  by-header: { type: headers }
queues:
  work: { deadLetter: { exchange: "", routingKey: parked } }
  parked: { deadLetter: { exchange: "", routingKey: work }, arguments: { x-mesage-ttl: 5000 } }
  calls: { deadLetter: { exchange: by-header }, retry: { mode: ttl-backoff, initialDelayMs: 60000 } }
  dlq: { arguments: { x-delivery-limit: -1 } }
bindings:
  some: { queue: dlq, exchange: by-header, arguments: { tenant: a } }
  calls: { queue: calls, exchange: events, routingKey: ask }
publishers:
  noted: { exchange: events, routingKey: order.noted, message: note }
  asked: { exchange: events, routingKey: ask, message: order }
  unheard: { exchange: events, routingKey: other, message: note }
consumers:
  work: { queue: work, exchange: events, routingKey: order.*, message: order }
rpcs:
  ask: { queue: calls, request: order, response: note }
