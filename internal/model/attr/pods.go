package attr

// The attributes that spans gain when the ebpf receiver has its kubernetes key set.
const (
	CulpritPod           = "causal.culprit.pod"
	CulpritNamespace     = "causal.culprit.namespace"
	CulpritContainerName = "causal.culprit.container_name"
	// PodWatch is "down" while the API server does not answer.
	PodWatch = "causal.pod_watch"
)
