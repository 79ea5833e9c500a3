# Every type of the type model, under names that Rust makes awkward.
name: every-type

messages:
  scalars:
    description: "Ends a comment */ \"\"\" ```\nand \\ a line"
    payload:
      type: object
      required: [flag]
      properties:
        flag: { type: boolean }
        small: { type: integer, minimum: 0, maximum: 10 }
        signed: { type: integer, minimum: -10, maximum: 10 }
        wide: { type: integer }
        huge: { type: integer, minimum: 0, maximum: 18446744073709551615 }
        ratio: { type: [number, "null"] }
        colour: { enum: [red, RED, "dark red", "+", "", self] }
  presence:
    payload:
      type: object
      required: [nullable]
      properties:
        nullable: { type: [string, "null"] }
        optional: { type: string }
        both: { type: [string, "null"] }
        retries: { type: integer, default: 3 }
        label: { type: [string, "null"], default: none }
        anything: {}
  containers:
    payload:
      type: object
      properties:
        list: { type: array, items: { type: [integer, "null"] } }
        one: { type: array, prefixItems: [{ type: string }], minItems: 1, items: false }
        pair: { type: array, prefixItems: [{ type: string }, { type: number }], minItems: 2, items: false }
        map: { type: object, additionalProperties: { type: array, items: { type: boolean } } }
        prefixed: { type: object, patternProperties: { "^x-": { type: integer } } }
        home: { $ref: schemas/address.json }
      additionalProperties: { type: integer }
  tree:
    payload:
      type: object
      properties:
        children: { type: array, items: { $ref: "#" } }
  choices:
    payload:
      type: object
      properties:
        id: { anyOf: [{ type: number }, { type: integer }, { type: string }] }
        versioned:
          oneOf:
            - { title: First, type: object, required: [v], properties: { v: { const: 1 }, old: { type: string } } }
            - { title: Second, type: object, required: [v], properties: { v: { const: 2 }, new: { type: string } } }
        contact:
          anyOf:
            - { title: Mail, type: object, required: [mail], properties: { mail: { type: string } } }
            - { title: Phone, type: object, required: [phone], properties: { phone: { type: string } } }
  client:
    payload:
      type: object
      required: [type, self]
      properties:
        type: { type: string }
        self: { type: string }
        crate: { type: string }
        new: { type: string }
        order_id: { type: string }
        orderId: { type: string }
        2fa: { type: string }
        "": { type: string }
        "a\"b\\c}": { type: string }
        größe: { type: string }
        名前: { type: string }
        d: { title: D, type: object, properties: { s: { title: S, enum: [a, b] } } }
  # One Rust type for both, since WIT cannot tell them apart.
  camel:
    payload: { type: array, items: { title: Twin, type: object, required: [twinId], properties: { twinId: { type: string } } } }
  snake:
    payload: { type: array, items: { title: Twin, type: object, required: [twin_id], properties: { twin_id: { type: string } } } }
    headers:
      type: object
      required: [x-tenant]
      properties: { x-tenant: { type: string, minLength: 2 }, weight: { type: integer } }
  blob:
    payload: bytes

exchanges:
  out: { type: fanout }

queues:
  inbox: { type: classic }
  lookups: { type: classic, onPoison: drop }
  echoes: { type: classic, onPoison: drop }

bindings:
  inbox: { queue: inbox, exchange: out }

publishers:
  camel: { exchange: out, message: camel }
  snake: { exchange: out, message: snake }
  type: { exchange: out, message: blob }

rpcs:
  lookUp:
    queue: lookups
    request: scalars
    response: presence
    errors:
      BUSY: {}
      not-found: { data: { type: array, items: { type: integer } } }
  close: { queue: echoes, request: blob, response: blob }
