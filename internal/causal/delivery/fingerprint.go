package delivery

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"go.opentelemetry.io/collector/pdata/ptrace"
)

// The seed and the keys are random, so that a sender cannot make its batch pass for another's.
var (
	seed = maphash.MakeSeed()
	keys = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64(), rand.Uint64()}
)

// fingerprint is the same when a client sends a batch again, whatever it gains that time.
func fingerprint(traces ptrace.Traces) (sum uint64) {
	for scope := range scopesOf(traces) {
		if isChildScope(scope) {
			continue
		}
		for _, s := range scope.Spans().All() {
			sum = addToFingerprint(sum, s)
		}
	}
	return sum
}

func addToFingerprint(sum uint64, s ptrace.Span) uint64 {
	mix := func(key int, a, b uint64) uint64 {
		high, low := bits.Mul64(a^keys[key], b^keys[key+1])
		return high ^ low
	}
	trace, id := s.TraceID(), s.SpanID()
	own := mix(0, binary.LittleEndian.Uint64(trace[:]), binary.LittleEndian.Uint64(trace[8:])) ^
		mix(2, uint64(s.StartTimestamp()), uint64(s.EndTimestamp())) ^
		mix(4, binary.LittleEndian.Uint64(id[:]), maphash.String(seed, s.Name()))
	return mix(6, sum, own)
}
