# Explains the spans of this host's programs, and keeps the slow ones in /var/lib/underspan, for
# the API on localhost:4320, to which `sudo underspan dashboard` prints a link.
# To send them on, add an exporter and list it in the traces pipeline.
extensions:
  health_check: {endpoint: "localhost:13133"}
  store: {}
  api: {}

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "localhost:4317"}
      http: {endpoint: "localhost:4318"}
  # It watches every process. To narrow that: {targets: {executables: [java, nginx]}}
  ebpf: {}

processors:
  # causal's memory follows the host's CPUs. A lower limit here would hold it back on a large host.
  memory_limiter: {check_interval: 1s, limit_mib: 640}
  causal: {}

connectors:
  evidence: {}

exporters:
  # otlp_grpc: {endpoint: "jaeger:4317", tls: {insecure: true}}
  kernel_store: {}
  debug: {}

service:
  extensions: [health_check, store, api]
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [memory_limiter, causal], exporters: [kernel_store, evidence]}
    logs/evidence: {receivers: [evidence], exporters: [kernel_store]}
    # These are only counted, in the log.
    metrics: {receivers: [otlp], processors: [memory_limiter], exporters: [debug]}
    logs: {receivers: [otlp], processors: [memory_limiter], exporters: [debug]}
