// Package explained reads spans that the causal processor has explained, from a batch or a file of
// OTLP JSON. Files are streamed a batch at a time, and errors name the line.
package explained

import (
	"iter"
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
)

// Span is a span with the facts that its resource and scope give.
type Span struct {
	ptrace.Span
	Service string
	// IsKernel is set for a kernel child span.
	IsKernel bool
}

// Spans yields the spans of a batch, except the envelope spans that carry a timeline.
func Spans(traces ptrace.Traces) iter.Seq[Span] {
	return func(yield func(Span) bool) {
		for _, resource := range traces.ResourceSpans().All() {
			var service string
			if name, ok := resource.Resource().Attributes().Get("service.name"); ok {
				service = name.AsString()
			}
			for _, scope := range resource.ScopeSpans().All() {
				for _, span := range scope.Spans().All() {
					if !envelope.Is(span) && !yield(Span{span, service, scope.Scope().Name() == attr.Scope}) {
						return
					}
				}
			}
		}
	}
}

// Clone returns a copy that does not keep its batch alive.
func (s Span) Clone() Span {
	clone := ptrace.NewSpan()
	s.CopyTo(clone)
	s.Span = clone
	return s
}

// Duration is 0 for a span whose times are missing or reversed.
func (s Span) Duration() time.Duration {
	if s.StartTimestamp() == 0 {
		return 0
	}
	return max(0, s.EndTimestamp().AsTime().Sub(s.StartTimestamp().AsTime()))
}

// Queued is how long a server span's request waited before the span began. It is 0 for a value that is no duration.
func (s Span) Queued() time.Duration {
	if ns := s.Number(attr.Queued) * 1e6; ns > 0 && ns < float64(math.MaxInt64-s.Duration()) {
		return time.Duration(ns)
	}
	return 0
}

// Text is an attribute as text, or "".
func (s Span) Text(key string) string {
	if value, ok := s.Attributes().Get(key); ok {
		return value.AsString()
	}
	return ""
}

// Number is a numeric attribute, or 0.
func (s Span) Number(key string) float64 {
	value, ok := s.Attributes().Get(key)
	if !ok {
		return 0
	}
	if value.Type() == pcommon.ValueTypeInt {
		return float64(value.Int())
	}
	return value.Double()
}

// List is an array attribute as texts.
func (s Span) List(key string) (list []string) {
	if value, ok := s.Attributes().Get(key); ok && value.Type() == pcommon.ValueTypeSlice {
		for _, item := range value.Slice().All() {
			list = append(list, item.AsString())
		}
	}
	return list
}

// HasVerdict reports whether the span has a root cause, even an unknown one.
func (s Span) HasVerdict() bool { return s.Text(attr.RootCause) != "" }

// Outranks reports whether s deserves attention before other: a span with a verdict comes first,
// and then the longer span, with the time that it was queued.
func (s Span) Outranks(other Span) bool {
	if s.HasVerdict() != other.HasVerdict() {
		return s.HasVerdict()
	}
	return s.Duration()+s.Queued() > other.Duration()+other.Queued()
}
