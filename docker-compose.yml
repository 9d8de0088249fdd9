# Rondo, its servers and its dashboards on one host. Every port is published on loopback only.
#
#   docker compose up --build --scale worker=4
#   docker compose run --rm -T cli send < events.jsonl
#
# The variables that have no value here come from your shell or from .env.
name: rondo

x-rondo: &rondo
  # One image for all, so that a rebuild also reaches `cli`. The consumer builds it.
  image: rondo:local
  pull_policy: never
  # A receiver on this host is http://host.docker.internal:PORT.
  extra_hosts: ["host.docker.internal:host-gateway"]
  environment:
    RONDO_KAFKA: kafka:19092
    RONDO_REDIS: redis://redis:6379
    RONDO_LISTEN: 0.0.0.0:8470
    RONDO_METRICS_LISTEN: 0.0.0.0:9464
    RONDO_LEDGER: postgresql://rondo@postgres/rondo
    PGPASSWORD: ${LEDGER_PASSWORD:-rondo}
    RONDO_NOTIFY:
    RONDO_WEBHOOK:
    RONDO_WEBHOOK_SECRET:
    RONDO_SECRET_KEY:
  depends_on:
    kafka: {condition: service_healthy}
    redis: {condition: service_healthy}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-role: &role
  <<: *rondo
  restart: unless-stopped
  # Longer than a request may take, since a clean stop finishes those in flight.
  stop_grace_period: 90s
  healthcheck:
    test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9464/readyz"]
    interval: 10s
    start_period: 30s

services:
  consumer:
    <<: *role
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command: [run, --roles, consumer]

  worker:
    <<: *role
    command: [run, --roles, worker]
    deploy:
      replicas: 2

  admin:
    <<: *role
    command: [run, --roles, admin]
    ports: ["127.0.0.1:8470:8470"]

  ledger:
    <<: *role
    command: [run, --roles, ledger]

  cli:
    <<: *rondo
    profiles: [cli]

  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # A topic made on first use would lack the settings that Rondo gives it, such as compaction.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 15s
      timeout: 15s
      start_period: 60s

  redis:
    image: redis:7.4
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]
      interval: 5s

  postgres:
    image: postgres:17.6
    restart: unless-stopped
    environment:
      POSTGRES_USER: rondo
      POSTGRES_PASSWORD: ${LEDGER_PASSWORD:-rondo}
      GRAFANA_LEDGER_PASSWORD: ${GRAFANA_LEDGER_PASSWORD:-grafana}
    shm_size: 256mb
    volumes:
      - ./deploy/postgres:/docker-entrypoint-initdb.d:ro
      - postgres:/var/lib/postgresql/data

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:-admin}
      GRAFANA_LEDGER_PASSWORD: ${GRAFANA_LEDGER_PASSWORD:-grafana}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/operations.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  kafka:
  redis:
  postgres:
  prometheus:
  grafana:
