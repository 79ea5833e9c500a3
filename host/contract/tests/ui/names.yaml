messages:
  order: { payload: true }
exchanges:
  orders: { alternateExchange: elsewhere }
  circular: { alternateExchange: circular }
  amq.topic: {}
queues:
  work: { deadLetter: { exchange: dlx } }
  lookups: { onPoison: drop }
publishers:
  orderPlaced: { exchange: order, routingKey: order.placed, message: Order }
  ship: { command: shipOrder }
  direct: { exchange: "", routingKey: nowhere, message: order }
consumers:
  process: { event: orderPlace, queue: wrok }
rpcs:
  process: { queue: lookups, request: order, response: status }
  incomplete: { request: order, response: order }
