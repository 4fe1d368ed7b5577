# docker compose up --wait                      ferrymq on amqp://127.0.0.1:5672
# docker compose --profile artemis up --wait    and Artemis on amqp://127.0.0.1:5673
#
# Neither broker asks for a login, so both are published on loopback only.
name: ferrymq

services:
  ferrymq:
    image: ${IMAGE_FERRYMQ:-ferrymq:local}
    build: .
    command: [broker, --listen, "0.0.0.0:5672", --data-dir, /data, --allow-anonymous]
    ports:
      - 127.0.0.1:5672:5672
    volumes:
      - ferrymq-data:/data

  artemis:
    image: ${IMAGE_ARTEMIS:-apache/artemis:2.57.0-alpine}
    profiles: [artemis]
    environment:
      ANONYMOUS_LOGIN: "true"
    ports:
      - 127.0.0.1:5673:5672
    volumes:
      - artemis-data:/var/lib/artemis-instance
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "5672"]
      interval: 2s
      start_period: 2m

volumes:
  ferrymq-data:
  artemis-data:
