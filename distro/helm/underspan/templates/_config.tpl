{{/* The Collector's configuration, for a list of the root and "agent" or "gateway". */}}
{{- define "underspan.config" -}}
{{- $root := first . }}
{{- $values := $root.Values }}
{{- $isAgent := eq (last .) "agent" }}
{{- $forwards := and $isAgent $values.gateway.enabled }}
{{- $attributes := and $isAgent $values.k8sAttributes }}
{{- if and $values.wholeNode $values.targets }}
{{- fail "set either wholeNode or targets" }}
{{- end -}}
extensions:
  health_check: {endpoint: "0.0.0.0:13133"}

receivers:
  otlp:
    protocols:
      grpc: {endpoint: "0.0.0.0:4317"}
      http: {endpoint: "0.0.0.0:4318"}
  {{- if $isAgent }}
  ebpf:
    kubernetes:
      node: ${env:UNDERSPAN_NODE}
    {{- if not $values.wholeNode }}
    targets: {{ $values.targets | default (dict "pods" (list (dict "namespace" "*"))) | toJson }}
    {{- end }}
  {{- end }}

processors:
  memory_limiter: {check_interval: 1s, limit_percentage: 80, spike_limit_percentage: 15}
  batch: {}
  {{- if $isAgent }}
  causal: {}
  {{- else }}
  causal/gateway: {delivery: {role: deliver}}
  {{- end }}
  {{- if $attributes }}
  k8s_attributes:
    filter: {node_from_env_var: UNDERSPAN_NODE}
  {{- end }}

exporters:
  {{- if $forwards }}
  otlp_grpc/gateway:
    endpoint: dns:///{{ include "underspan.roleName" (list $root "gateway") }}.{{ $root.Release.Namespace }}.svc:4317
    tls: {insecure: true}
  {{- else }}
  {{- merge (deepCopy $values.exporters) (dict "debug" dict) | toYaml | nindent 2 }}
  {{- end }}

service:
  extensions: [health_check]
  telemetry:
    metrics:
      readers:
        - pull:
            exporter:
              prometheus: {host: 0.0.0.0, port: 8888, without_scope_info: true, without_type_suffix: true, without_units: true}
  pipelines:
    {{- range $signal := list "traces" "metrics" "logs" }}
    {{- $explains := and $isAgent (eq $signal "traces") }}
    {{- $to := get $values.pipelines $signal | default (ternary (keys $values.exporters | sortAlpha) list (eq $signal "traces")) }}
    {{- range $to }}
    {{- if not (or (hasKey $values.exporters .) (eq . "debug")) }}
    {{- fail (printf "pipelines.%s names %q, which is not in exporters" $signal .) }}
    {{- end }}
    {{- end }}
    {{ $signal }}:
      receivers: [otlp{{ if $explains }}, ebpf{{ end }}]
      processors: [memory_limiter{{ if $explains }}, causal{{ end }}{{ if $attributes }}, k8s_attributes{{ end }}, batch{{ if and (not $isAgent) (eq $signal "traces") }}, causal/gateway{{ end }}]
      exporters: {{ ternary (list "otlp_grpc/gateway") ($to | default (list "debug")) $forwards | toJson }}
    {{- end }}
{{- end }}

{{/* The Collector merges the second file over the first. */}}
{{- define "underspan.files" -}}
chart.yaml: {{ include "underspan.config" . | toYaml }}
values.yaml: {{ (get (first .).Values (last .)).config | default dict | toYaml | quote }}
{{- end }}
