# docs/kubernetes.md explains these.
image:
  repository: underspan # where you pushed it
  tag: "" # the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

# The ebpf receiver's key of that name, such as {pods: [{namespace: shop, labels: {app: web}}]}.
# Left empty, every pod is watched; with wholeNode, the node's own processes too.
targets: {}
wholeNode: false

# Collector exporters by id, such as {otlp_grpc: {endpoint: "jaeger:4317", tls: {insecure: true}}}.
# They run in the gateway if there is one, and otherwise in the agents.
exporters: {}
# The ids that get each signal. Left empty, traces go to every exporter, and the rest are only counted in the log.
pipelines: {traces: [], metrics: [], logs: []}

# Adds the stock k8s_attributes processor, and the rights that it needs. The core flavour lacks it.
k8sAttributes: false

agent:
  capabilities: [BPF, PERFMON, SYS_PTRACE]
  # Also take OTLP on ports 4317 and 4318 of the node's own address.
  hostPorts: false
  # Merged over the chart's Collector configuration. A list replaces the chart's.
  config: {}
  args: []
  env: []
  volumes: []
  volumeMounts: []
  # A CPU limit would throttle the collector while clients wait for it.
  # causal's memory follows the node's CPUs, up to half of the limit. From 16 CPUs, raise the request: 512Mi suits 64.
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  # Merged over the chart's, for a seccomp, AppArmor or SELinux profile.
  securityContext: {}
  nodeSelector: {kubernetes.io/os: linux}
  # A node with no agent has nowhere to send its spans.
  tolerations: [{operator: Exists}]
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}

gateway:
  enabled: false
  replicas: 2
  config: {}
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests: {cpu: 200m, memory: 512Mi}
    limits: {memory: 1Gi}
  securityContext: {}
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
