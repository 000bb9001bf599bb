{{/* A pod's template, for a list of the root and "agent" or "gateway". */}}
{{- define "underspan.pod" -}}
{{- $root := first . }}
{{- $isAgent := eq (last .) "agent" }}
{{- $own := get $root.Values (last .) }}
{{- $image := $root.Values.image }}
{{- $security := dict "privileged" false "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true }}
{{- if $isAgent }}
{{- /* Kubernetes gives added capabilities to root alone. */}}
{{- $security = merge (dict "runAsUser" 0 "runAsGroup" 0 "capabilities" (dict "drop" (list "ALL") "add" $own.capabilities)) $security }}
{{- else }}
{{- $security = merge (dict "runAsUser" 10001 "runAsGroup" 10001 "runAsNonRoot" true "capabilities" (dict "drop" (list "ALL")) "seccompProfile" (dict "type" "RuntimeDefault")) $security }}
{{- end }}
{{- range $key, $value := $own.securityContext }}
{{- $_ := set $security $key $value }}
{{- end -}}
metadata:
  labels: {{- merge (include "underspan.labels" . | fromYaml) $own.podLabels | toYaml | nindent 4 }}
  annotations: {{- merge (dict "checksum/config" (include "underspan.files" . | sha256sum)) $own.podAnnotations | toYaml | nindent 4 }}
spec:
  {{- if $isAgent }}
  hostPID: true
  serviceAccountName: {{ include "underspan.name" $root | quote }}
  {{- else }}
  automountServiceAccountToken: false
  {{- end }}
  {{- with $image.pullSecrets }}
  imagePullSecrets: {{ toJson . }}
  {{- end }}
  {{- range $key, $value := pick $own "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $value }}
  {{ $key }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  containers:
    - name: underspan
      image: {{ printf "%s:%s" $image.repository ($image.tag | default $root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $image.pullPolicy }}
      args: {{ concat (list "--config=/etc/underspan/chart.yaml" "--config=/etc/underspan/values.yaml") $own.args | toJson }}
      env:
        - name: UNDERSPAN_NODE
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        {{- range $own.env }}
        - {{ toJson . }}
        {{- end }}
      ports:
        - {name: otlp-grpc, containerPort: 4317{{ if $own.hostPorts }}, hostPort: 4317{{ end }}}
        - {name: otlp-http, containerPort: 4318{{ if $own.hostPorts }}, hostPort: 4318{{ end }}}
        - {name: metrics, containerPort: 8888}
        - {name: health, containerPort: 13133}
      # The verifier can take a while on a busy node.
      startupProbe: {httpGet: {path: /, port: health}, periodSeconds: 2, failureThreshold: 90}
      readinessProbe: {httpGet: {path: /, port: health}, timeoutSeconds: 5}
      livenessProbe: {httpGet: {path: /, port: health}, timeoutSeconds: 5, failureThreshold: 6}
      resources: {{ toJson $own.resources }}
      securityContext: {{- toYaml $security | nindent 8 }}
      volumeMounts:
        - {name: config, mountPath: /etc/underspan, readOnly: true}
        {{- if $isAgent }}
        - {name: control, mountPath: /run/underspan}
        {{- end }}
        {{- range $own.volumeMounts }}
        - {{ toJson . }}
        {{- end }}
  volumes:
    - name: config
      configMap: {name: {{ include "underspan.roleName" . | quote }}}
    {{- if $isAgent }}
    - name: control
      emptyDir: {}
    {{- end }}
    {{- range $own.volumes }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
