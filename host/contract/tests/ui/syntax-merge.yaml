queues:
  work:
    <<: defaults
