package profile

import (
	"math"
	"time"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

// FromTrace returns the samples of some spans. A span's samples include those of the descendants
// that ran inside it on the same thread, so such descendants are skipped.
func FromTrace(spans []*pb.Span, events []*pb.Event) *Profile {
	byID, sampled := map[string]*pb.Span{}, map[string]bool{}
	for _, s := range spans {
		byID[s.SpanId] = s
	}
	for _, e := range events {
		sampled[e.SpanId] = sampled[e.SpanId] || e.Kind == SampleKind
	}
	const maxAncestors = 128 // the parents in a forged trace can form a cycle
	counted := map[string]bool{}
	for _, s := range spans {
		counted[s.SpanId] = true
		for up, n := byID[s.ParentSpanId], 0; up != nil && n < maxAncestors; up, n = byID[up.ParentSpanId], n+1 {
			if sampled[up.SpanId] && ranInside(s, up) {
				counted[s.SpanId] = false
			}
		}
	}
	p := &Profile{}
	for _, e := range events {
		if e.Kind != SampleKind || !counted[e.SpanId] {
			continue
		}
		s := Sample{Kind: OffCPU, Thread: e.GetTask().GetName(), Stack: e.Stack, Waker: e.WakerStack, Count: 1, Value: int64(1e6 * e.WeightMs)}
		s.Cause, _ = cause.Named(e.Cause) // a cause of a later release is Unknown
		if e.Detail == CPU.String() {
			s.Kind = CPU
		}
		span := byID[e.SpanId]
		if start := time.Unix(0, span.StartTimeUnixNano); p.Start.IsZero() || start.Before(p.Start) {
			p.Start = start
		}
		p.Duration = max(p.Duration, time.Duration(span.DurationNano))
		p.Add(s, math.MaxInt)
	}
	return p
}

// ranInside reports whether one thread or goroutine ran both spans, the first during the second.
func ranInside(inner, outer *pb.Span) bool {
	goroutine := func(s *pb.Span) float64 { return s.GetAttributes().GetFields()[attr.Goroutine].GetNumberValue() }
	return inner.Host == outer.Host && inner.GetTask().GetPid() == outer.GetTask().GetPid() && goroutine(inner) == goroutine(outer) &&
		(goroutine(inner) != 0 || inner.GetTask().GetTid() == outer.GetTask().GetTid()) &&
		inner.StartTimeUnixNano+inner.DurationNano/2 < outer.StartTimeUnixNano+outer.DurationNano
}
