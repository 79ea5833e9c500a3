messages:
  order:
    payload:
      type: object
      properties:
        id: { minLength: -1 }
  note:
    payload: true
    headers: { type: string }
