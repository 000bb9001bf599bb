{{- $agent := list . "agent" -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "underspan.metadata" $agent | nindent 2 }}
data: {{- include "underspan.files" $agent | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "underspan.metadata" $agent | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "underspan.selector" $agent | nindent 6 }}
  {{- if not .Values.agent.hostPorts }}
  # The new agent is ready before the old one stops, since a node's spans have nowhere else to go.
  updateStrategy:
    rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}
  {{- end }}
  template: {{- include "underspan.pod" $agent | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "underspan.metadata" $agent | nindent 2 }}
spec:
  # Only the agent on a span's own node has the evidence for it.
  internalTrafficPolicy: Local
  selector: {{- include "underspan.selector" $agent | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc}
    - {name: otlp-http, port: 4318, targetPort: otlp-http}
