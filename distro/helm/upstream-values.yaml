# Values for the OpenTelemetry project's opentelemetry-collector chart, in a release that has hostPID.
# Put this file before your own. --explain adds ebpf and causal to whatever traces pipeline those have.
mode: daemonset
hostPID: true

image:
  repository: underspan # where you pushed it
  tag: "0.1.0"

command:
  name: underspan
  extraArgs: [--explain]

# Kubernetes gives added capabilities to root alone.
securityContext:
  runAsUser: 0
  runAsGroup: 0
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]
    add: [BPF, PERFMON, SYS_PTRACE]

extraEnvs:
  - name: UNDERSPAN_NODE
    valueFrom:
      fieldRef: {fieldPath: spec.nodeName}

clusterRole:
  create: true
  rules:
    - {apiGroups: [""], resources: [pods], verbs: [list, watch]}

service:
  enabled: true
  internalTrafficPolicy: Local

# causal's memory follows the node's CPUs, up to half of the limit. From 16 CPUs, raise the request: 512Mi suits 64.
resources:
  requests: {memory: 256Mi}
  limits: {memory: 1Gi}

config:
  receivers:
    ebpf:
      kubernetes:
        node: ${env:UNDERSPAN_NODE}
      targets:
        pods: [{namespace: "*"}]
