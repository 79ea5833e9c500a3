messages:
  any: { payload: true }
exchanges:
  orders: {}
  broadcast: { type: fanout }
  dlx: {}
  direct-dlx: { type: direct }
  empty-dlx: { type: fanout }
queues:
  unguarded: {}
  sound: { deadLetter: { exchange: dlx }, retry: { mode: immediate-requeue } }
  delayed: { deadLetter: { exchange: dlx }, retry: { mode: ttl-backoff } }
  classic: { type: classic, deadLetter: { exchange: direct-dlx }, retry: { mode: immediate-requeue } }
  wide: { deadLetter: { exchange: dlx } }
  fanned: { deadLetter: { exchange: direct-dlx } }
  rekeyed: { deadLetter: { exchange: dlx, routingKey: dead } }
  requests: { deadLetter: { exchange: dlx } }
  nowhere: { deadLetter: { exchange: empty-dlx } }
  by-name: { deadLetter: { exchange: "", routingKey: missing } }
  loops: { deadLetter: { exchange: orders } }
  dlq: {}
bindings:
  dead: { queue: dlq, exchange: dlx, routingKey: order.* }
  direct: { queue: dlq, exchange: direct-dlx, routingKey: order.placed }
publishers:
  placed: { exchange: orders, routingKey: order.placed, message: any }
consumers:
  unguarded: { event: placed, queue: unguarded }
  sound: { event: placed, queue: sound }
  delayed: { event: placed, queue: delayed }
  classic: { event: placed, queue: classic }
  wide: { event: placed, queue: wide, routingKey: order.# }
  fanned: { exchange: broadcast, queue: fanned, message: any }
  loops: { event: placed, queue: loops }
rpcs:
  ask: { queue: requests, request: any, response: any }
