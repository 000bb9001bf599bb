# note: confmap/provider/secretsmanagerprovider v0.165.0
receivers:
  otlp: {protocols: {grpc: }}
exporters:
  otlp_grpc:
    endpoint: localhost:4317
    headers: {authorization: "${secretsmanager:token}"}
service:
  pipelines:
    traces: {receivers: [otlp], exporters: [otlp_grpc]}
