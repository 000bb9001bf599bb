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

resources:
  limits: {memory: 512Mi}

config:
  receivers:
    ebpf:
      kubernetes:
        node: ${env:UNDERSPAN_NODE}
      targets:
        pods: [{namespace: "*"}]
