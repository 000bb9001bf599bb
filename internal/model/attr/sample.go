package attr

import (
	"encoding/binary"
	"time"
)

// AlwaysSlow is the duration from which a span is slow, whatever is usual for its operation.
// By default the causal processor explains every such span.
const AlwaysSlow = 100 * time.Millisecond

// SampleEvery is the number of traces of which one is in the sample.
const SampleEvery = 64

// IsSampled reports whether a trace is in the sample. Every collector picks the same traces. It goes by
// the id's lowest bits, which are independent of a sampler's choice, since samplers go by the higher bits.
func IsSampled(trace [16]byte) bool { return trace[len(trace)-1]%SampleEvery == 0 }

// MaxSampleEvery is the number of traces of which one is in the smallest sample, which the busiest services have.
const MaxSampleEvery = 4096

// IsOneIn is IsSampled for a smaller sample, which is part of every larger one. every is a power of two
// from SampleEvery to MaxSampleEvery.
func IsOneIn(every uint16, trace [16]byte) bool {
	return binary.BigEndian.Uint16(trace[len(trace)-2:])&(every-1) == 0
}
