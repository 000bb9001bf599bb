package delivery

import (
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
)

// gained is the part of a batch whose traces gained anything.
type gained struct {
	// request has a copy of those traces' spans.
	request ptrace.Traces
	// taken says, by their ordinals, which of the application's spans those are.
	taken []bool
}

// traceSet is a set of few traces. Its bits spare most other traces the look-up in its map.
type traceSet struct {
	bits [1 << 12]bool
	ids  map[pcommon.TraceID]bool
}

func (s *traceSet) bit(id pcommon.TraceID) *bool {
	return &s.bits[(int(id[13])<<8|int(id[14]))%len(s.bits)]
}
func (s *traceSet) add(id pcommon.TraceID)      { *s.bit(id), s.ids[id] = true, true }
func (s *traceSet) has(id pcommon.TraceID) bool { return *s.bit(id) && s.ids[id] }

// findGained reports false unless the traces that gained anything fit in some bytes, and the batch has others.
func findGained(traces ptrace.Traces, bytes int) (g gained, found bool) {
	ids, left := traceSet{ids: map[pcommon.TraceID]bool{}}, bytes
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			isChild := isChildScope(scope)
			for _, each := range scope.Spans().All() {
				if !isChild && !hasGained(each) {
					continue
				}
				ids.add(each.TraceID())
				left -= sizer.SpanSize(each)
				if left < 0 {
					return g, false
				}
			}
		}
	}
	g.taken = make([]bool, 0, traces.SpanCount())
	var spans []*span
	for _, resourceSpans := range traces.ResourceSpans().All() {
		r := &resource{ResourceSpans: resourceSpans}
		for _, scopeSpans := range resourceSpans.ScopeSpans().All() {
			s := &scope{ScopeSpans: scopeSpans, resource: r, isChild: isChildScope(scopeSpans)}
			for _, each := range scopeSpans.Spans().All() {
				isTaken := ids.has(each.TraceID())
				if isTaken {
					spans = append(spans, &span{Span: each, scope: s})
				}
				if !s.isChild {
					g.taken, found = append(g.taken, isTaken), found || !isTaken
				}
			}
		}
	}
	if !found {
		return g, false
	}
	g.request = assemble(spans)
	return g, sizer.TracesSize(g.request) <= bytes
}

// removeFrom removes the spans from their batch, with the scopes and resources that then have none.
func (g gained) removeFrom(traces ptrace.Traces) {
	ordinal := -1
	traces.ResourceSpans().RemoveIf(func(resource ptrace.ResourceSpans) bool {
		resource.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			if isChildScope(scope) {
				return true
			}
			scope.Spans().RemoveIf(func(ptrace.Span) bool {
				ordinal++
				return g.taken[ordinal]
			})
			return scope.Spans().Len() == 0
		})
		return resource.ScopeSpans().Len() == 0
	})
}
