# RabbitMQ 4 and a worker, for one machine: docker compose --file deploy/compose.yaml up --build
name: leveret

services:
  rabbitmq:
    image: rabbitmq:4-management
    # RabbitMQ files its data under the host's name, which would otherwise change with each container.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: shop
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?set it to a password of letters and digits}
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # As the broker's user: run as root, this can make an Erlang cookie that the broker cannot read.
      test: [CMD, gosu, rabbitmq, rabbitmq-diagnostics, -q, check_port_connectivity]
      interval: 5s
      timeout: 10s
      retries: 24
    restart: unless-stopped

  worker:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      # For your own handlers:
      # additional_contexts: { project: ../../shop }
    environment:
      AMQP_URL: amqp://shop:${RABBITMQ_PASSWORD}@rabbitmq:5672
    ports:
      - 127.0.0.1:9464:9464
    volumes:
      - state:/var/lib/leveret
    read_only: true
    cap_drop: [ALL]
    # Longer than `drain_timeout`, which is 30 s.
    stop_grace_period: 45s
    restart: unless-stopped
    depends_on:
      rabbitmq: { condition: service_healthy }

volumes:
  rabbitmq:
  state:
