{{- $agent := list . "agent" }}
{{- /* These names are the cluster's, where each namespace may have a release of the same name. */}}
{{- $role := printf "%s:%s" .Release.Namespace (include "underspan.name" .) | quote -}}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "underspan.metadata" $agent | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "underspan.labels" $agent | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- if .Values.k8sAttributes }}
  - {apiGroups: [""], resources: [pods, namespaces, nodes], verbs: [get, list, watch]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [get, list, watch]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "underspan.labels" $agent | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "underspan.name" . | quote }}, namespace: {{ .Release.Namespace | quote }}}
