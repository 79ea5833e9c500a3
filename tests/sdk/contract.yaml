# What the same probe is built against in each language: awkward names, and every kind of type in every position.
name: record

messages:
  action:
    payload:
      type: object
      required: [name]
      properties:
        name: { type: string }
        url: { type: string, default: "" }
    headers:
      type: object
      properties:
        tenant: { type: string }
  awkward:
    description: "Text stays text: */ \"\"\" ''' \\ {x} ${y} @ts-nocheck\n# type: ignore"
    payload:
      type: object
      properties:
        "+1": { type: integer }
        "-1": { type: integer, minimum: 0, maximum: 18446744073709551615 }
        userId: { type: string }
        user_id: { type: string }
        type: { enum: ["2xx", "1.0", "", "self", "None"] }
        from: { type: boolean }
        self: { type: number }
        gen: { type: string }
        errno: { type: integer, minimum: -5, maximum: 5 }
        größe: { type: integer, minimum: 0, maximum: 9007199254740991 }
        名前: { type: string }
        str: { type: string }
        list: { type: array, items: { type: integer } }
        __proto__: { type: string }
        constructor: { type: string }
        tag: { type: string }
        "a\"b\\c": { type: string }
        floats: { type: array, items: { type: number } }
        nullable: { type: [string, "null"] }
        holes: { type: array, items: { type: [integer, "null"] } }
        anything: true
        empty: { type: object }
        pair: { type: array, prefixItems: [{ type: string }, { type: integer }], items: false, minItems: 2 }
        counts: { type: object, additionalProperties: { type: integer } }
        open:
          type: object
          properties: { id: { type: string } }
          additionalProperties: { type: boolean }
        scalar: { type: [string, integer, boolean, array], items: { type: string } }
        shape:
          oneOf:
            - { required: [kind, radius], properties: { kind: { const: circle }, radius: { type: number } } }
            - { required: [kind, side], properties: { kind: { const: square }, side: { type: number } } }
        lists:
          anyOf:
            - { type: array, items: { type: string } }
            - { type: array, items: { type: boolean } }
        error: { title: EchoError, type: object, properties: { code: { type: string } } }
        record: { title: Record, type: object, properties: { of: { title: Literal, enum: [a] } } }
        children: { type: array, items: { $ref: "#" } }
  anything: { payload: true }
  text: { payload: { type: string, minLength: 1 } }
  list: { payload: { type: array, items: { type: string } } }
  pair:
    payload: { type: array, prefixItems: [{ type: string }, { type: boolean }], items: false, minItems: 2 }
  maybe: { payload: { type: [string, "null"] } }
  map: { payload: { type: object, additionalProperties: { type: string } } }
  count: { payload: { type: integer, minimum: 0, maximum: 4294967295 } }
  point:
    payload: { type: object, required: [x], properties: { x: { type: number } } }
  blob: { payload: bytes }

exchanges:
  probe: {}

queues:
  actions: { onPoison: drop, retry: { mode: none } }
  echo: { onPoison: drop, retry: { mode: none } }
  relay: { onPoison: drop, retry: { mode: none } }
  delete: { onPoison: drop, retry: { mode: none } }
  out: {}

bindings:
  out: { queue: out, exchange: probe, routingKey: out }

publishers:
  report: { exchange: probe, routingKey: out, message: anything }
  forbidden: { exchange: probe, routingKey: out, message: anything }
  text: { exchange: probe, routingKey: out, message: text }
  list: { exchange: probe, routingKey: out, message: list }
  pair: { exchange: probe, routingKey: out, message: pair }
  maybe: { exchange: probe, routingKey: out, message: maybe }
  map: { exchange: probe, routingKey: out, message: map }
  count: { exchange: probe, routingKey: out, message: count }
  point: { exchange: probe, routingKey: out, message: point }
  blob: { exchange: probe, routingKey: out, message: blob }

consumers:
  act: { queue: actions, message: action }

rpcs:
  # Answers with its request, or with the error that `tag` names.
  echo:
    queue: echo
    request: awkward
    response: awkward
    errors:
      WITH_DATA:
        data: { type: object, required: [why], properties: { why: { type: string } } }
      NAME: { message: It has no data. }
  # Calls `echo` with its request as `tag`, and says what came back.
  relay: { queue: relay, request: text, response: text }
  # Answers with its request.
  delete: { queue: delete, request: blob, response: blob }
