package attr

// ProbeScope is the instrumentation scope of the spans that stand for probed calls.
const ProbeScope = "underspan.probe"

// Probe is an attribute of the spans of probed calls. ProbeIncomplete marks a span under which some calls may be missing.
const (
	Probe           = "kernel.probe"
	ProbeIncomplete = "kernel.probe.incomplete"
)
