receivers:
  otlp:
    protocols:
      grpc: &server
        include_metadata: true
      http: *server
  zipkin:
  k8s_cluster:
  k8s_objects:
    objects: [{name: events, mode: watch}]
  prometheus:
    config:
      scrape_configs:
        - job_name: self
          static_configs: [{targets: ["localhost:8888"]}]
          relabel_configs:
            - {source_labels: [__address__], regex: "(.*):.*", target_label: host, replacement: "$$1"}
processors:
  batch:
  memory_limiter: {check_interval: 1s, limit_percentage: 75}
  transform:
    trace_statements:
      - >-
        set(span.attributes["région"], "nord")
        where span.kind == SPAN_KIND_SERVER
      - |
        delete_key(span.attributes, "password")
  tail_sampling:
    decision_wait: ${env:DECISION_WAIT}
    policies: [{name: slow, type: latency, latency: {threshold_ms: 500}}]
connectors:
  span_metrics:
  forward:
exporters:
  otlp_grpc/tempo: {endpoint: "localhost:4317", tls: {insecure: true}}
  prometheus: {endpoint: "localhost:8889"}
  debug:
service:
  pipelines:
    traces:
      receivers: [otlp, zipkin]
      processors: [batch, memory_limiter, transform]
      exporters: [span_metrics, forward]
    traces/sampled:
      receivers: [forward]
      processors: [tail_sampling]
      exporters: [otlp_grpc/tempo]
    metrics:
      receivers: [span_metrics, prometheus, k8s_cluster]
      exporters: [prometheus]
    logs:
      receivers: [k8s_objects]
      exporters: [debug]
