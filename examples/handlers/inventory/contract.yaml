name: inventory

messages:
  order:
    payload:
      type: object
      required: [orderId, items]
      properties:
        orderId: { type: string, minLength: 1, maxLength: 100 }
        items:
          type: array
          minItems: 1
          items:
            title: Item
            type: object
            required: [sku, quantity]
            properties:
              sku: { type: string }
              quantity: { type: integer, minimum: 1, maximum: 1000 }
  reservation:
    payload:
      type: object
      required: [orderId, heldUntil]
      properties:
        orderId: { type: string }
        heldUntil: { type: string, format: date-time }
  shortage:
    payload:
      type: object
      required: [orderId, skus]
      properties:
        orderId: { type: string }
        skus: { type: array, minItems: 1, items: { type: string } }

exchanges:
  shop: {}
  shop.dead: {}

queues:
  inventory.orders:
    deadLetter: { exchange: shop.dead }
    retry: { mode: ttl-backoff, maxRetries: 5, initialDelayMs: 200 }
  inventory.dead: {}
  inventory.news: {}

bindings:
  deadLetters: { queue: inventory.dead, exchange: shop.dead, routingKey: "#" }
  news: { queue: inventory.news, exchange: shop, routingKey: stock.* }

publishers:
  orderPlaced: { exchange: shop, routingKey: order.placed, message: order }
  stockReserved: { exchange: shop, routingKey: stock.reserved, message: reservation }
  stockShort: { exchange: shop, routingKey: stock.short, message: shortage }

consumers:
  reserveStock: { event: orderPlaced, queue: inventory.orders }
