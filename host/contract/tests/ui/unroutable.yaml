messages:
  any: { payload: true }
exchanges:
  orders: {}
  onward: {}
  broadcast: { type: fanout }
queues:
  audit: {}
bindings:
  forward: { source: orders, destination: onward, routingKey: order.# }
  back: { source: onward, destination: orders, routingKey: "#" }
  audit: { queue: audit, exchange: onward, routingKey: order.placed }
publishers:
  placed: { exchange: orders, routingKey: order.placed, message: any }
  shipped: { exchange: orders, routingKey: order.shipped, message: any }
  elsewhere: { exchange: orders, routingKey: order.paid, message: any, externalConsumers: true }
  shout: { exchange: broadcast, message: any }
