queues:
  work: { type: classic
  other: {}
