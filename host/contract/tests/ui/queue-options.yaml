exchanges:
  dlx: { external: true }
  hidden: { internal: true, external: true }
  main: { alternateExchange: dlx, arguments: { alternate-exchange: hidden } }
queues:
  quorum: { durable: false, autoDelete: true, exclusive: true, maxPriority: 5 }
  priority: { type: classic, maxPriority: 256 }
  contradicted:
    type: classic
    maxPriority: 5
    deadLetter: { exchange: dlx, routingKey: dead }
    arguments:
      x-queue-type: quorum
      x-max-priority: 6
      x-dead-letter-exchange: hidden
      x-dead-letter-routing-key: gone
      x-delivery-limit: 5
  values:
    arguments:
      x-message-ttl: "60000"
      x-single-active-consumer: 1
      x-overflow: reject-publish-dlx
      x-dead-letter-routing-key: dead
  lossy:
    deadLetter: { exchange: dlx }
    arguments: { x-dead-letter-strategy: at-least-once, x-max-length: 10 }
  undecided: { deadLetter: { exchange: dlx }, onPoison: drop }
  refused: { deadLetter: { exchange: hidden } }
  keyless: { deadLetter: { exchange: "" } }
