# The image's own configuration, which needs no privilege. Mount yours over it; --explain adds the probes.
extensions:
  health_check: {endpoint: "0.0.0.0:13133"}

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}

exporters:
  debug: {verbosity: detailed}

service:
  extensions: [health_check]
  pipelines:
    traces: {receivers: [otlp], exporters: [debug]}
    metrics: {receivers: [otlp], exporters: [debug]}
    logs: {receivers: [otlp], exporters: [debug]}
