# On every node: explains spans for the tracing back end, and sends the evidence to Kafka.
# docs/fleet.md explains it. It needs the full flavour.
extensions:
  file_storage:
    directory: ${env:UNDERSPAN_QUEUE_DIR:-/var/lib/underspan/queue}
    create_directory: true

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "${env:UNDERSPAN_OTLP_GRPC:-localhost:4317}"}
      http: {endpoint: "${env:UNDERSPAN_OTLP_HTTP:-localhost:4318}"}
  ebpf: {}

processors:
  causal: {}

connectors:
  # It never passes a failure back, so Kafka cannot hold up the tracing back end.
  evidence: {}

exporters:
  otlp_grpc:
    endpoint: ${env:UNDERSPAN_TRACES_ENDPOINT:-jaeger:4317}
    tls: {insecure: true}
  # Two exporters, so that no application's resource can choose a topic.
  kafka/spans:
    traces: {topic: kernel.enriched}
    brokers: ${env:UNDERSPAN_KAFKA_BROKERS:-kafka:9092}
    producer: &producer {required_acks: -1, compression: zstd}
    retry_on_failure: &retry {initial_interval: 1s, max_elapsed_time: 0s}
    sending_queue: &queue
      storage: file_storage
      sizer: bytes
      queue_size: 268435456
      # A batch is one message, and a broker takes a million bytes by default.
      batch: {sizer: bytes, flush_timeout: 1s, min_size: 500000, max_size: 900000}
  kafka/events:
    topic_from_attribute: kernel.stream
    brokers: ${env:UNDERSPAN_KAFKA_BROKERS:-kafka:9092}
    producer: *producer
    retry_on_failure: *retry
    sending_queue: *queue

service:
  extensions: [file_storage]
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [otlp_grpc, evidence]}
    traces/evidence: {receivers: [evidence], exporters: [kafka/spans]}
    logs/evidence: {receivers: [evidence], exporters: [kafka/events]}
