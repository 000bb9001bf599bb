# The back ends on one machine, for trying things out: nothing here has TLS, and every port is on loopback.
#   NEO4J_PASSWORD=… docker compose up                    the five servers, and a gateway from Kafka to the databases
#   NEO4J_PASSWORD=… docker compose --profile agent up    also an agent that watches this whole machine
name: underspan

x-underspan: &underspan
  image: underspan:0.1.0
  build: {context: ../..}
  pull_policy: build
  restart: on-failure
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    environment: {CLICKHOUSE_USER: underspan, CLICKHOUSE_PASSWORD: underspan, CLICKHOUSE_DB: otel}
    ports: ["127.0.0.1:8123:8123", "127.0.0.1:9000:9000"]
    volumes: ["clickhouse:/var/lib/clickhouse"]

  neo4j:
    image: neo4j:5.26
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set NEO4J_PASSWORD to eight characters or more}
    ports: ["127.0.0.1:7474:7474", "127.0.0.1:7687:7687"]
    volumes: ["neo4j:/data"]

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      # A broker tells its clients where to connect, so those outside the containers' network have a listener of their own.
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  # Ports 4317 and 4318 are left to the agent.
  jaeger:
    image: jaegertracing/all-in-one:1.75.0
    environment: {COLLECTOR_OTLP_GRPC_HOST_PORT: "0.0.0.0:4317"}
    ports: ["127.0.0.1:16686:16686", "127.0.0.1:14317:4317"]

  tempo:
    image: grafana/tempo:2.8.2
    command: [-config.file=/etc/tempo.yaml]
    ports: ["127.0.0.1:3200:3200", "127.0.0.1:24317:4317"]
    volumes: ["./tempo.yaml:/etc/tempo.yaml:ro", "tempo:/var/tempo"]

  # On the host's network its API stays on loopback, where it needs no 'auth'.
  # `underspan dashboard`, run in this container, prints a link to it.
  gateway:
    <<: *underspan
    network_mode: host
    command: [--config=/etc/underspan/gateway.yaml, --set=service.telemetry.metrics.level=none]
    environment:
      UNDERSPAN_KAFKA_BROKERS: 127.0.0.1:9092
      UNDERSPAN_CLICKHOUSE: tcp://underspan:underspan@127.0.0.1:9000/otel
      UNDERSPAN_NEO4J: bolt://127.0.0.1:7687
      UNDERSPAN_NEO4J_PASSWORD: ${NEO4J_PASSWORD}
    volumes: ["../kafka/gateway.yaml:/etc/underspan/gateway.yaml:ro", "gateway:/var/lib/underspan"]
    depends_on: [clickhouse, neo4j, kafka]

  agent:
    <<: *underspan
    profiles: [agent]
    network_mode: host
    pid: host
    user: "0:0"
    cap_add: [BPF, PERFMON, SYS_PTRACE]
    command: [--config=/etc/underspan/agent.yaml, --config=/etc/underspan/also-tempo.yaml]
    environment:
      UNDERSPAN_KAFKA_BROKERS: 127.0.0.1:9092
      UNDERSPAN_TRACES_ENDPOINT: 127.0.0.1:14317
    volumes:
      - ../kafka/agent.yaml:/etc/underspan/agent.yaml:ro
      - ./also-tempo.yaml:/etc/underspan/also-tempo.yaml:ro
      - agent:/var/lib/underspan
    depends_on: [kafka, jaeger, tempo]

volumes: {clickhouse: {}, neo4j: {}, kafka: {}, tempo: {}, gateway: {}, agent: {}}
