# Kafka, two workers, a server and a synthetic ward. See docs/kafka.md.
#
#   docker compose up --build --detach
#   docker compose exec server wardwatch token create --role clinician --kafka kafka:9092
#   open http://localhost:8000/#token=TOKEN
name: wardwatch

x-wardwatch: &wardwatch
  build: .
  init: true
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  depends_on:
    kafka: { condition: service_healthy }

x-often: &often
  interval: 10s
  timeout: 10s
  retries: 3
  start_period: 90s

services:
  kafka: # no port is published, so only these services can reach it
    image: apache/kafka:4.1.1
    user: appuser
    restart: unless-stopped
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://0.0.0.0:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      <<: *often
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/localhost/9092"]

  worker:
    <<: *wardwatch
    command: [wardwatch, worker, --kafka, "kafka:9092", --alive, /tmp/alive]
    deploy: { replicas: 2 }
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "find /tmp/alive -newermt '15 seconds ago' | grep -q ."]

  server:
    <<: *wardwatch
    command:
      [wardwatch, serve, --kafka, "kafka:9092", --host, 0.0.0.0, --port, "8000", --data-dir, /data]
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["server:/data"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://localhost:8000/readyz')"]

  simulator: # each start revokes the last token and makes a new one, which is stored nowhere
    <<: *wardwatch
    command:
      - sh
      - -ec
      - |
        wardwatch token revoke simulator --kafka kafka:9092 2>/dev/null || true
        WARDWATCH_TOKEN=$$(wardwatch token create --role ingest --name simulator --kafka kafka:9092)
        export WARDWATCH_TOKEN
        exec wardwatch demo --to http://server:8000
    depends_on:
      server: { condition: service_healthy }
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://server:8000/healthz')"]

volumes:
  kafka:
  server:
