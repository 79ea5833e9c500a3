name: sums

messages:
  division:
    payload:
      type: object
      required: [dividend, divisor]
      properties: { dividend: { type: integer }, divisor: { type: integer } }
  quotient:
    payload:
      type: object
      required: [value]
      properties: { value: { type: integer } }

exchanges:
  results: { type: fanout }
  dlx: { type: fanout }

queues:
  divisions: { deadLetter: { exchange: dlx }, retry: { mode: immediate-requeue } }
  rpc.divide: { deadLetter: { exchange: dlx } }
  quotients: {}
  dead: {}

bindings:
  quotients: { queue: quotients, exchange: results }
  dead: { queue: dead, exchange: dlx }

publishers:
  sendQuotient: { exchange: results, message: quotient }

consumers:
  divideLater: { queue: divisions, message: division }

rpcs:
  divide: { queue: rpc.divide, request: division, response: quotient, errors: { BY_ZERO: {} } }
