package delivery

// A Role is the part that a causal processor has in its pipeline.
type Role string

const (
	// Both explains spans, and splits what it passes on.
	Both Role = "both"
	// Explain leaves the splitting to a later step.
	Explain Role = "explain"
	// Deliver explains nothing. It splits, and keeps child spans from the connectors that count spans.
	Deliver Role = "deliver"
	// Branch lends its pipeline's exporters to a step in the role Deliver.
	Branch Role = "branch"
)
