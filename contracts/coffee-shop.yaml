# yaml-language-server: $schema=contract.schema.json
name: coffee-shop
description: >-
  An online coffee shop. Each order is charged, has its beans reserved, is counted and gets a receipt,
  and none of those waits for another.

# Keys that begin with `x-` are yours, which makes them a place for anchors.
x-work-queue: &work-queue
  deadLetter: { exchange: orders.dead }
  retry: { mode: ttl-backoff }

messages:
  order:
    summary: A customer checked out.
    payload:
      type: object
      required: [orderId, email, card, bags, totalCents]
      properties:
        orderId: { type: string, minLength: 1 }
        email: { type: string, format: email }
        phone: { type: string, description: Given if the receipt is to be a text message. }
        card: { type: string, description: The payment provider's token for the card. }
        totalCents: { type: integer, minimum: 0 }
        bags:
          type: array
          minItems: 1
          items:
            title: Bag
            type: object
            required: [blend, grams]
            properties:
              blend: { type: string }
              grams: { type: integer, minimum: 100, maximum: 5000 }
              grind: { enum: [whole-bean, filter, espresso], default: whole-bean }
  paymentFailure:
    summary: A card was declined.
    payload:
      type: object
      required: [orderId, reason]
      properties:
        orderId: { type: string }
        reason: { type: string }
  receipt:
    payload:
      type: object
      required: [orderId, recipient, totalCents]
      properties:
        orderId: { type: string }
        recipient: { type: string, description: An email address or a phone number. }
        totalCents: { type: integer }

exchanges:
  orders: {} # Keys are order.REGION.EVENT.
  order.events: { type: fanout, internal: true }
  receipts: { type: direct }
  orders.dead: {}

queues:
  orders.billing:
    <<: *work-queue
    retry: { mode: ttl-backoff, maxRetries: 5, initialDelayMs: 30000, maxDelayMs: 120000 }
  inventory.reserve: *work-queue
  receipts.email: *work-queue
  receipts.sms: *work-queue
  analytics.ingest: # A lost count is cheaper than a queue to look after.
    onPoison: drop
    retry: { mode: none }
  orders.audit: # Read by people, and kept for 30 days.
    arguments: { x-message-ttl: 2592000000 }
  orders.parked: {}

bindings:
  newOrders: { source: orders, destination: order.events, routingKey: order.*.placed }
  inventory: { queue: inventory.reserve, exchange: order.events }
  analytics: { queue: analytics.ingest, exchange: order.events }
  audit: { queue: orders.audit, exchange: orders, routingKey: "#" }
  deadLetters: { queue: orders.parked, exchange: orders.dead, routingKey: "#" }

publishers:
  orderPlacedUs: { exchange: orders, routingKey: order.us.placed, message: order }
  orderPlacedMx: { exchange: orders, routingKey: order.mx.placed, message: order }
  paymentFailedUs: { exchange: orders, routingKey: order.us.payment.failed, message: paymentFailure }
  paymentFailedMx: { exchange: orders, routingKey: order.mx.payment.failed, message: paymentFailure }
  requestEmailReceipt: { command: emailReceipt }
  requestTextReceipt: { command: textReceipt }

consumers:
  chargeCard: { event: orderPlacedUs, queue: orders.billing, routingKey: order.*.placed }
  reserveBeans: { queue: inventory.reserve, message: order }
  recordSale: { queue: analytics.ingest, message: order }
  emailReceipt: { queue: receipts.email, exchange: receipts, routingKey: email, message: receipt }
  textReceipt: { queue: receipts.sms, exchange: receipts, routingKey: sms, message: receipt }
