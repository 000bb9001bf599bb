package attr

// ProbeScope is the instrumentation scope of the spans that stand for probed calls.
const ProbeScope = "underspan.probe"

// Probe is an attribute of those spans, and ProbeIncomplete of one that may lack some.
const (
	Probe           = "kernel.probe"
	ProbeIncomplete = "kernel.probe.incomplete"
)
