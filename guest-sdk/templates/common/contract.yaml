name: "{{name}}"

messages:
  order:
    summary: A customer placed an order.
    payload:
      type: object
      required: [orderId, sku, quantity]
      properties:
        orderId: { type: string, minLength: 1 }
        sku: { type: string }
        quantity: { type: integer, minimum: 1, maximum: 1000 }
  receipt:
    payload:
      type: object
      required: [orderId, totalCents]
      properties:
        orderId: { type: string }
        totalCents: { type: integer, minimum: 0, maximum: 100000000 }
  product:
    payload:
      type: object
      required: [sku]
      properties:
        sku: { type: string }
  quote:
    payload:
      type: object
      required: [priceCents]
      properties:
        priceCents: { type: integer, minimum: 0, maximum: 100000 }

exchanges:
  orders: {}
  orders-dlx: {}

queues:
  order-processing:
    deadLetter: { exchange: orders-dlx }
    retry: { mode: ttl-backoff, maxRetries: 3 }
  rpc.get-quote:
    deadLetter: { exchange: orders-dlx }
    retry: { mode: none }
  receipts: {}
  orders-dlq: {}

bindings:
  receipts: { queue: receipts, exchange: orders, routingKey: order.priced }
  deadLetters: { queue: orders-dlq, exchange: orders-dlx, routingKey: "#" }

publishers:
  orderPlaced: { exchange: orders, routingKey: order.placed, message: order }
  orderPriced: { exchange: orders, routingKey: order.priced, message: receipt }

consumers:
  processOrder: { event: orderPlaced, queue: order-processing }

rpcs:
  getQuote:
    queue: rpc.get-quote
    request: product
    response: quote
    errors:
      UNKNOWN_SKU: { message: We do not sell that. }
