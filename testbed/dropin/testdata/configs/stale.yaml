# note: use the debug exporter, with verbosity
# note: Jaeger takes OTLP
# note: Loki 3 takes OTLP
# note: 'exporters::kafka/logs::topic' was removed upstream: use 'traces::topic'
# note: GOMEMLIMIT
# note: prometheus: {host: "localhost", port: 8890,
receivers:
  otlp: {protocols: {grpc: }}
exporters:
  logging: {loglevel: debug}
  jaeger: {endpoint: "localhost:14250"}
  loki: {endpoint: "http://localhost:3100/loki/api/v1/push"}
  kafka/logs: {topic: logs}
extensions:
  memory_ballast: {size_mib: 64}
service:
  extensions: [memory_ballast]
  telemetry:
    metrics:
      address: localhost:8890
  pipelines:
    traces: {receivers: [otlp], exporters: [jaeger, logging]}
    logs: {receivers: [otlp], exporters: [loki, kafka/logs]}
