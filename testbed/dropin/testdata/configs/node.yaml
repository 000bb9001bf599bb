# A Kubernetes node's agent, in the older spellings. Only ever validated.
receivers:
  otlp:
    protocols:
      grpc:
        endpoint: ${env:POD_HOST}:4317
      http:
  hostmetrics:
    collection_interval: 30s
    scrapers: {cpu: , memory: , load: }
  kubeletstats:
    auth_type: none
    endpoint: http://localhost:10255
  filelog:
    include: [/var/log/pods/*/*/*.log]
    operators:
      - type: container
  journald:
    units: [kubelet]
  tcplog: {listen_address: "localhost:5140"}
processors:
  k8sattributes:
    extract:
      metadata: [k8s.pod.name, k8s.namespace.name]
  memory_limiter: {check_interval: 1s, limit_mib: 400}
  resourcedetection: {detectors: [env, system]}
  deltatocumulative:
  batch:
exporters:
  loadbalancing:
    protocol: {otlp: {tls: {insecure: true}}}
    resolver: {static: {hostnames: ["localhost:4317"]}}
  otlphttp: {endpoint: "${env:GATEWAY_ENDPOINT}"}
  prometheusremotewrite: {endpoint: "http://localhost:9090/api/v1/write"}
extensions:
  health_check:
service:
  extensions: [health_check]
  pipelines:
    traces:
      receivers: [otlp]
      processors: [k8sattributes, memory_limiter, resourcedetection, batch]
      exporters: [loadbalancing]
    metrics:
      receivers: [otlp, hostmetrics, kubeletstats]
      processors: [memory_limiter, deltatocumulative, batch]
      exporters: [prometheusremotewrite]
    logs:
      receivers: [filelog, journald, tcplog]
      processors: [memory_limiter, k8sattributes, batch]
      exporters: [otlphttp]
