name: bench

messages:
  order:
    payload:
      type: object
      required: [orderId, items, totalCents]
      properties:
        orderId: { type: string, minLength: 1 }
        note: { type: string }
        totalCents: { type: integer }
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
  total:
    payload:
      type: object
      required: [orderId, totalCents]
      properties:
        orderId: { type: string, minLength: 1 }
        totalCents: { type: integer }

exchanges:
  placed: { type: fanout }
  dlx: { type: fanout }
  totals: { type: fanout }

queues:
  orders: &work
    type: quorum
    deadLetter: { exchange: dlx }
    retry: { mode: immediate-requeue }
  forwards: *work
  charges: *work
  stores: *work
  flaky:
    <<: *work
    # Retries stay parked, so that the backlog only ever shrinks.
    retry: { mode: ttl-backoff, maxRetries: 1, initialDelayMs: 3600000, maxDelayMs: 3600000, jitter: false }
  totals: {}
  dead: {}

bindings:
  totals: { queue: totals, exchange: totals }
  dead: { queue: dead, exchange: dlx }

publishers:
  orderPlaced: { exchange: placed, message: order }
  orderSummed: { exchange: totals, message: total }

consumers:
  sumOrder: { queue: orders, event: orderPlaced }
  forwardOrder: { queue: forwards, message: order }
  retryOrder: { queue: flaky, message: order }
  storeOrder: { queue: stores, message: order }
  chargeOrder: { queue: charges, message: order }
