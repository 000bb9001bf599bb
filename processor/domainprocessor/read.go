package domainprocessor

import (
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/model/envelope"
)

// source is a span in its batch.
type source struct {
	span     ptrace.Span
	resource pcommon.Map
}

// read returns a batch's spans for the labeller, and in the same order where each came from.
func read(traces ptrace.Traces) ([]domain.Span, []source) {
	count := traces.SpanCount()
	spans, sources := make([]domain.Span, 0, count), make([]source, 0, count)
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				if envelope.Is(span) {
					continue
				}
				sources = append(sources, source{span, resource.Resource().Attributes()})
				spans = append(spans, domain.Span{
					Key:      domain.Key{Trace: span.TraceID(), Span: span.SpanID()},
					Parent:   span.ParentSpanID(),
					Name:     span.Name(),
					Start:    timeOf(span.StartTimestamp()),
					End:      timeOf(span.EndTimestamp()),
					IsKernel: scope.Scope().Name() == attr.Scope,
					Details:  &sources[len(sources)-1],
				})
			}
		}
	}
	return spans, sources
}

func timeOf(t pcommon.Timestamp) time.Time {
	if t == 0 || t > math.MaxInt64 {
		return time.Time{}
	}
	return t.AsTime()
}

func (s *source) Attribute(key string) string {
	if text := textOf(s.span.Attributes(), key); text != "" {
		return text
	}
	return textOf(s.resource, key)
}

func (s *source) Links() (keys []domain.Key) {
	for _, link := range s.span.Links().All() {
		keys = append(keys, domain.Key{Trace: link.TraceID(), Span: link.SpanID()})
	}
	return keys
}

func (s *source) Verdict() domain.Verdict {
	from := s.span.Attributes()
	v := domain.Verdict{RootCause: textOf(from, attr.RootCause), Summary: textOf(from, attr.Summary)}
	if impact, ok := from.Get(attr.Impact); ok {
		// Some formats on the way here turn a whole double into an int.
		ms := impact.Double() + float64(impact.Int())
		if ns := math.Round(ms * float64(time.Millisecond)); ns > 0 && ns < math.MaxInt64 {
			v.Impact = time.Duration(ns)
		}
	}
	return v
}

func textOf(attributes pcommon.Map, key string) string {
	if value, ok := attributes.Get(key); ok {
		return value.AsString()
	}
	return ""
}
