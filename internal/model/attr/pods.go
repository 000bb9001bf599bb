package attr

// The attributes that a receiver with the key kubernetes brings.
const (
	CulpritPod           = "causal.culprit.pod"
	CulpritNamespace     = "causal.culprit.namespace"
	CulpritContainerName = "causal.culprit.container_name"
	// PodWatch is "down" while the API server is not heard.
	PodWatch = "causal.pod_watch"
)
