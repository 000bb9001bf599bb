package delivery

import (
	"math"

	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"
)

const (
	// A batch of manySpans or more is estimated before it is measured, which costs a fortieth of its whole way through a collector.
	manySpans = 2048
	// One span in estimateEvery is measured for an estimate. It is a prime, so as not to fall in step with the spans of a trace.
	estimateEvery = 43
	// An estimate is taken to be off by up to maxErrors standard errors.
	maxErrors = 5
)

// lazySize finds out no more about the size of a batch's protobuf than it is asked.
type lazySize struct {
	traces ptrace.Traces
	// measured, likely and most are 0 until they are needed. Only a batch of manySpans has the last two.
	measured, likely, most int
}

func (s *lazySize) exact() int {
	if s.measured == 0 {
		s.measured = sizer.TracesSize(s.traces)
	}
	return s.measured
}

func (s *lazySize) hasEstimate() bool {
	if s.most == 0 && s.traces.SpanCount() >= manySpans {
		s.likely, s.most = estimateSize(s.traces)
	}
	return s.most > 0
}

// isLikelyOver is true of every batch that is over a size, and of those that only seem to be.
func (s *lazySize) isLikelyOver(bytes int) bool {
	return s.hasEstimate() && s.likely > bytes || s.exact() > bytes
}

// isOver is true only of a batch that is over a size. It is false where the estimate rules that out.
func (s *lazySize) isOver(bytes int) bool {
	return (!s.hasEstimate() || s.most > bytes) && s.exact() > bytes
}

// estimateSize returns the likely size of a large batch's protobuf, and the most that it may be.
// Only a few spans that are far larger than all the others can make it more.
func estimateSize(traces ptrace.Traces) (likely, most int) {
	var (
		spans, next, headers   int
		measured, sum, squares float64
	)
	for _, resource := range traces.ResourceSpans().All() {
		header := ptrace.NewResourceSpans()
		for _, scope := range resource.ScopeSpans().All() {
			list := scope.Spans()
			for ; next < spans+list.Len(); next += estimateEvery {
				bytes := float64(framedSize(list.At(next - spans)))
				measured, sum, squares = measured+1, sum+bytes, squares+bytes*bytes
			}
			spans += list.Len()
			copyScopeHeader(scope, header.ScopeSpans().AppendEmpty())
		}
		copyResourceHeader(resource, header)
		headers += 1 + protowire.SizeBytes(sizer.ResourceSpansSize(header))
	}
	mean := sum / measured
	standardError := math.Sqrt(max(0, squares/measured-mean*mean) / measured)
	return headers + int(mean*float64(spans)), headers + int((mean+maxErrors*standardError)*float64(spans))
}
