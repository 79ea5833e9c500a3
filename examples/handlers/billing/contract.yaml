name: billing

messages:
  order:
    payload:
      type: object
      required: [orderId, sku, quantity, totalCents]
      properties:
        orderId: { type: string, pattern: "^[A-Za-z0-9-]+$" }
        sku: { type: string }
        quantity: { type: integer, minimum: 1, maximum: 1000 }
        totalCents: { type: integer, minimum: 1, maximum: 100000000 }
  receipt:
    payload:
      type: object
      required: [orderId, chargeId, totalCents]
      properties:
        orderId: { type: string }
        chargeId: { type: string, minLength: 1 }
        totalCents: { type: integer, minimum: 1, maximum: 100000000 }

exchanges:
  orders: {}
  orders.dead: {}

queues:
  orders.billing:
    deadLetter: { exchange: orders.dead }
    retry: { mode: ttl-backoff, maxRetries: 3, initialDelayMs: 200 }
  orders.billing.dead: {}
  orders.receipts: {}

bindings:
  deadLetters: { queue: orders.billing.dead, exchange: orders.dead, routingKey: "#" }
  receipts: { queue: orders.receipts, exchange: orders, routingKey: order.charged }

publishers:
  orderPlaced: { exchange: orders, routingKey: order.eu.placed, message: order }
  orderCharged: { exchange: orders, routingKey: order.charged, message: receipt }

consumers:
  chargeOrder: { event: orderPlaced, queue: orders.billing, routingKey: order.*.placed }
