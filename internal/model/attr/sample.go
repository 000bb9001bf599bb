package attr

import "time"

// AlwaysSlow is the duration from which a span is slow, whatever is usual for its operation.
// By default the causal processor explains every such span.
const AlwaysSlow = 100 * time.Millisecond

// SampleEvery is the number of traces of which one is in the sample.
const SampleEvery = 64

// IsSampled reports whether a trace is in the sample. Every collector picks the same traces. It goes by
// the id's lowest bits, which are independent of a sampler's choice, since samplers go by the higher bits.
func IsSampled(trace [16]byte) bool { return trace[len(trace)-1]%SampleEvery == 0 }
