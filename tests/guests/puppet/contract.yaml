# Tests patch this contract. Queues that few tests look at are classic, since those are quicker to declare.
name: jobs

messages:
  job:
    payload: &job
      type: object
      required: [id, script]
      properties:
        id: { type: string, minLength: 1 }
        script: { type: string }
  stampedJob:
    payload: *job
    headers:
      type: object
      required: [tenant]
      properties:
        tenant: { type: string, minLength: 2 }
        weight: { type: integer }
  blob:
    payload: bytes
  note:
    payload:
      type: object
      required: [text]
      properties:
        text: { type: string, minLength: 1 }

exchanges:
  jobs: {}
  notes: {}
  dlx: {}

queues:
  work: { deadLetter: { exchange: dlx } }
  others: { type: classic, deadLetter: { exchange: dlx } }
  stamps: { type: classic, deadLetter: { exchange: dlx } }
  blobs: { type: classic, deadLetter: { exchange: dlx } }
  asks: { type: classic, deadLetter: { exchange: dlx } }
  replies: { type: classic }
  notes: { type: classic }
  dead: { type: classic }

bindings:
  dead: { queue: dead, exchange: dlx, routingKey: "#" }
  notes: { queue: notes, exchange: notes, routingKey: note.new }

publishers:
  sendJob: { exchange: jobs, routingKey: job.new, message: job }
  sendNote: { exchange: notes, routingKey: note.new, message: note }

consumers:
  work: { event: sendJob, queue: work }
  other: { queue: others, exchange: jobs, routingKey: other.new, message: job }
  stamped: { queue: stamps, message: stampedJob }
  raw: { queue: blobs, message: blob }

rpcs:
  ask:
    queue: asks
    request: job
    response: note
    errors:
      NOT_FOUND:
        message: Nothing by that name.
        data:
          type: object
          required: [name]
          properties:
            name: { type: string, minLength: 1 }
      BUSY: {}
