# Behind Kafka: writes the evidence to ClickHouse and Neo4j, and serves the API.
# docs/fleet.md explains it. It needs the full flavour, and no privileges.
extensions:
  file_storage:
    directory: ${env:UNDERSPAN_QUEUE_DIR:-/var/lib/underspan/queue}
    create_directory: true
  store:
    clickhouse:
      endpoint: ${env:UNDERSPAN_CLICKHOUSE:-tcp://clickhouse:9000}
  api:
    endpoint: ${env:UNDERSPAN_API:-localhost:4320}

receivers:
  # Each database has a consumer group of its own, so one that is down holds up only itself.
  kafka/store:
    group_id: underspan-store
    <<: &consumer
      brokers: ${env:UNDERSPAN_KAFKA_BROKERS:-kafka:9092}
      initial_offset: earliest
      # A message counts as read once it is in the queue on disk. One that cannot be decoded is passed over.
      message_marking: {after: true, on_error: false, on_permanent_error: true}
      error_backoff: {enabled: true, initial_interval: 1s, max_interval: 30s, multiplier: 2, max_elapsed_time: 0s}
      # A topic is found this soon after its first message.
      metadata: {refresh_interval: 10s}
    traces: {topics: [kernel.enriched]}
    logs: {topics: [kernel.tcp, kernel.sched, kernel.syscall, kernel.fault]}
  kafka/graph:
    group_id: underspan-graph
    <<: *consumer
    traces: {topics: [kernel.enriched]}

exporters:
  # When a queue is full, the backlog stays in Kafka.
  kernel_store:
    sending_queue:
      storage: file_storage
      block_on_overflow: true
      queue_size: 268435456
      batch: {min_size: 33554432}
  neo4j:
    endpoint: ${env:UNDERSPAN_NEO4J:-neo4j://neo4j:7687}
    username: ${env:UNDERSPAN_NEO4J_USERNAME:-neo4j}
    password: ${env:UNDERSPAN_NEO4J_PASSWORD}
    sending_queue:
      storage: file_storage
      block_on_overflow: true

service:
  extensions: [file_storage, store, api]
  pipelines:
    traces/store: {receivers: [kafka/store], exporters: [kernel_store]}
    logs/store: {receivers: [kafka/store], exporters: [kernel_store]}
    traces/graph: {receivers: [kafka/graph], exporters: [neo4j]}
