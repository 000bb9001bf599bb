{{/* It leaves room for "-gateway" within a Service's 63 characters. */}}
{{- define "underspan.name" -}}
{{- $name := ternary .Release.Name (printf "%s-underspan" .Release.Name) (contains "underspan" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* These take a list of the root and "agent" or "gateway". */}}
{{- define "underspan.selector" -}}
app.kubernetes.io/name: underspan
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "underspan.labels" -}}
{{ include "underspan.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "underspan.roleName" -}}
{{ include "underspan.name" (first .) }}{{ if eq (last .) "gateway" }}-gateway{{ end }}
{{- end }}

{{- define "underspan.metadata" -}}
name: {{ include "underspan.roleName" . | quote }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "underspan.labels" . | nindent 2 }}
{{- end }}
