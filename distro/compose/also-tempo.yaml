# Merged over ../kafka/agent.yaml, it sends the spans to Tempo too.
exporters:
  otlp_grpc/tempo: {endpoint: "127.0.0.1:24317", tls: {insecure: true}}
service:
  pipelines:
    traces: {exporters: [otlp_grpc, otlp_grpc/tempo, evidence]}
