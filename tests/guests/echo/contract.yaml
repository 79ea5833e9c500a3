name: mirror

messages:
  awkward:
    description: "Text that would end a comment: */ \"\"\" \\N \r ``` \\"
    payload:
      type: object
      properties:
        "+1": { type: integer }
        "-1": { type: integer, minimum: -5, maximum: 5 }
        userId: { type: string }
        user_id: { type: string }
        type: { enum: ["2xx", "1.0", "", self, Self, gen, None, "true", a-b, a_b] }
        from: { type: [string, "null"] }
        self: { type: number }
        gen: { type: boolean }
        errno: { type: boolean }
        class: { type: boolean }
        async: { type: boolean }
        try: { type: boolean }
        crate: { type: boolean }
        constructor: { type: boolean }
        größe: { type: string }
        名前: { type: string }
        jsonText: true
        empty: { type: object, additionalProperties: false }
        children: { type: array, items: { $ref: "#" } }
        point: { prefixItems: [{ type: number }, { type: string }] }
        labels: { additionalProperties: { type: [integer, string, "null"] } }
        result: { title: Result, properties: { ok: { title: Option, enum: [some, none] } } }
        list: { title: List, properties: { err: { title: Vec, properties: { string: { type: string } } } } }
        open: { properties: { id: { type: string } }, additionalProperties: { type: boolean } }
        payment:
          title: Payment
          oneOf:
            - { title: PaymentCard, required: [kind], properties: { kind: { const: card }, pin: { type: string } } }
            - { required: [kind], properties: { kind: { const: self } } }

queues:
  echo: { onPoison: drop }

rpcs:
  echo: { queue: echo, request: awkward, response: awkward }
