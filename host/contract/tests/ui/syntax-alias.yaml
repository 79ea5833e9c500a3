bindings:
  all:
    routingKey: *.placed
