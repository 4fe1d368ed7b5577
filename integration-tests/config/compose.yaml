# Gives the brokers of the top-level compose.yaml the policies that the tests need.
# Compose resolves these paths from that file's folder.
services:
  ferrymq:
    command:
      [broker, --listen, "0.0.0.0:5672", --data-dir, /data, --allow-anonymous, --config, /ferrymq.toml]
    volumes:
      - ./integration-tests/config/ferrymq.toml:/ferrymq.toml:ro

  artemis:
    volumes:
      - ./integration-tests/config/artemis.properties:/var/lib/artemis-instance/etc-override/broker.properties:ro
