version: 1
name: orders
queues: {}
