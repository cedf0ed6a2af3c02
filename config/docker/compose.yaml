# Three servers on one machine, with TLS and tokens. Build the image as the Dockerfile says, then:
#
#   config/make-secrets.sh config/docker/secrets ps-1 ps-2 ps-3 localhost
#   docker compose -f config/docker/compose.yaml up -d
#   docker compose -f config/docker/compose.yaml run --rm ps-1 status
#
# The dashboard is at https://localhost:8355. Clients dial each server by its name, so they must
# run on this file's network.
x-node: &node
  image: ps-node
  pull_policy: never
  env_file: ps-node.env
  secrets: [node.pem, node.key, ca.pem, token, read-token]
  # Rows get a little under half of it, unless PSNODE_MEMORY says otherwise.
  mem_limit: 4g
  restart: unless-stopped
  # Longer than --stop-timeout and the last sync. Docker's own 10 s would cut a hand-over short.
  stop_grace_period: 360s
  # Healthy means that the next node may be restarted. Docker resolves a name whatever its health,
  # but let no node depend on another's: none is healthy until they have found each other.
  healthcheck:
    test: [CMD, curl, -fsS, --cacert, /run/secrets/ca.pem, "https://localhost:8355/health/ready"]
    interval: 5s
    timeout: 5s
    start_period: 10m

services:
  ps-1:
    <<: *node
    environment: {PSNODE_HOST: ps-1}
    volumes: ["ps-1-data:/var/lib/ps-node/data", "checkpoints:/var/lib/ps-node/checkpoints"]
    ports: ["127.0.0.1:8355:8355"]
  ps-2:
    <<: *node
    environment: {PSNODE_HOST: ps-2}
    volumes: ["ps-2-data:/var/lib/ps-node/data", "checkpoints:/var/lib/ps-node/checkpoints"]
    ports: ["127.0.0.1:8356:8355"]
  ps-3:
    <<: *node
    environment: {PSNODE_HOST: ps-3}
    volumes: ["ps-3-data:/var/lib/ps-node/data", "checkpoints:/var/lib/ps-node/checkpoints"]
    ports: ["127.0.0.1:8357:8355"]
  # Serves the model while it trains. Add ps-replica to the certificate's names, and start it with
  # `docker compose --profile serving up -d`. It keeps nothing, and has only the read-only token.
  ps-replica:
    <<: *node
    profiles: [serving]
    environment: {PSNODE_ROLE: replica, PSNODE_HOST: ps-replica, PSNODE_TOKEN_FILE: ""}
    secrets: [node.pem, node.key, ca.pem, read-token]
    ports: ["127.0.0.1:8365:8355"]

# `docker compose down` keeps the model, and `down --volumes` deletes it.
volumes:
  ps-1-data: {}
  ps-2-data: {}
  ps-3-data: {}
  checkpoints: {}

secrets:
  node.pem: {file: secrets/node.pem}
  node.key: {file: secrets/node.key}
  ca.pem: {file: secrets/ca.pem}
  token: {file: secrets/token}
  read-token: {file: secrets/read-token}
