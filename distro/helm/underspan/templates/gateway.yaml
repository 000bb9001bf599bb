{{- if .Values.gateway.enabled }}
{{- $gateway := list . "gateway" -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "underspan.metadata" $gateway | nindent 2 }}
data: {{- include "underspan.files" $gateway | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "underspan.metadata" $gateway | nindent 2 }}
spec:
  replicas: {{ .Values.gateway.replicas }}
  selector:
    matchLabels: {{- include "underspan.selector" $gateway | nindent 6 }}
  template: {{- include "underspan.pod" $gateway | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "underspan.metadata" $gateway | nindent 2 }}
spec:
  # With no address of its own, each agent spreads its requests over all the replicas.
  clusterIP: None
  selector: {{- include "underspan.selector" $gateway | nindent 4 }}
  ports:
    - {name: otlp-grpc, port: 4317, targetPort: otlp-grpc}
{{- end }}
