# yaml-language-server: $schema=contract.schema.json
name: orders
description: Takes orders, mails their receipts, and answers questions about them.

messages:
  order:
    summary: A customer placed an order.
    payload:
      type: object
      required: [orderId, items]
      properties:
        orderId: { type: string, minLength: 1 }
        note: { type: string }
        items:
          type: array
          minItems: 1
          items:
            title: LineItem
            type: object
            required: [sku, quantity, priceCents]
            properties:
              sku: { type: string }
              quantity: { type: integer, minimum: 1, maximum: 1000 }
              priceCents: { type: integer }
  receipt:
    payload:
      type: object
      required: [orderId, totalCents]
      properties:
        orderId: { type: string }
        totalCents: { type: integer }
    headers:
      type: object
      properties:
        tenant: { type: string }
  orderQuery:
    payload: &order-reference
      type: object
      required: [orderId]
      properties:
        orderId: { type: string }

# An exchange is a durable topic exchange unless it says otherwise.
exchanges:
  orders: {}
  receipts: { type: direct }
  orders-dlx: {}

# A queue is a quorum queue unless it says otherwise.
queues:
  order-processing:
    deadLetter: { exchange: orders-dlx }
    retry: { mode: ttl-backoff, maxRetries: 3, initialDelayMs: 200, jitter: false }
  receipt-mail:
    deadLetter: { exchange: orders-dlx }
    retry: { mode: immediate-requeue }
  rpc.get-receipt:
    deadLetter: { exchange: orders-dlx }
    retry: { mode: none } # The caller is waiting, and can ask again.
  orders-dlq: {}

bindings:
  deadLetters: { queue: orders-dlq, exchange: orders-dlx, routingKey: "#" }

publishers:
  # An event: the publisher owns the exchange, the key and the message.
  orderPlaced: { exchange: orders, routingKey: order.placed, message: order }
  # A command: its consumer owns them.
  requestReceipt: { command: mailReceipt }

consumers:
  processOrder: { event: orderPlaced, queue: order-processing }
  mailReceipt: { queue: receipt-mail, exchange: receipts, routingKey: mail, message: receipt }

rpcs:
  getReceipt:
    queue: rpc.get-receipt
    request: orderQuery
    response: receipt
    errors:
      ORDER_NOT_FOUND:
        message: No such order.
        data: *order-reference
