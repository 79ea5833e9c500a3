messages:
  order:
    payload: !include order.yaml
