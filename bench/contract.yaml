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

exchanges:
  dlx: { type: fanout }

queues:
  orders:
    type: quorum
    deadLetter: { exchange: dlx }
    retry: { mode: immediate-requeue }
  dead: {}

bindings:
  dead: { queue: dead, exchange: dlx }

consumers:
  sumOrder: { queue: orders, message: order }
