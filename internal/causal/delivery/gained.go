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
	// fingerprint is that of the whole batch.
	fingerprint uint64
}

// traceKeys is the number of values of traceKey.
const traceKeys = 1 << 12

func traceKey(id pcommon.TraceID) uint16 {
	return (uint16(id[12])<<8 | uint16(id[13]^id[15])) % traceKeys
}

// survey is what one pass learns of a batch. A large batch does not fit the CPU's caches, so a second pass would cost as much again.
type survey struct {
	// left is the safe size less the spans that gained anything. The survey ends when it is negative.
	left        int
	fingerprint uint64
	// hasVerdicts is set if any span gained more than the sample's states.
	hasVerdicts bool
	// ids has the traces that gained anything, and hasKey their keys, which spare most other traces the look-up.
	ids    map[pcommon.TraceID]bool
	hasKey [traceKeys]bool
	// keys has the key of each span's trace.
	keys []uint16
}

func surveyOf(traces ptrace.Traces, safeBytes int, unchanged *Unchanged) *survey {
	v := &survey{left: safeBytes, ids: map[pcommon.TraceID]bool{}, keys: make([]uint16, 0, traces.SpanCount())}
	for scope := range scopesOf(traces) {
		v.read(scope, unchanged.has(scope))
	}
	return v
}

func (v *survey) read(scope ptrace.ScopeSpans, isUnchanged bool) {
	isChild, spans := isChildScope(scope), scope.Spans()
	for i := 0; i < spans.Len() && v.left >= 0; i++ {
		each := spans.At(i)
		key := traceKey(each.TraceID())
		v.keys = append(v.keys, key)
		if !isChild {
			v.fingerprint = addToFingerprint(v.fingerprint, each)
		}
		if isChild || !isUnchanged && HasGained(each) {
			v.ids[each.TraceID()], v.hasKey[key] = true, true
			v.left -= sizer.SpanSize(each)
			v.hasVerdicts = v.hasVerdicts || !isOnlySampled(each)
		}
	}
}

// findGained reports false unless the traces that gained anything fit the safe size, and the batch has others.
func (v *survey) findGained(traces ptrace.Traces, safeBytes int) (g gained, found bool) {
	if v.left < 0 {
		return g, false
	}
	g.taken, g.fingerprint = make([]bool, 0, len(v.keys)), v.fingerprint
	var spans []*span
	keys := v.keys
	for _, resourceSpans := range traces.ResourceSpans().All() {
		r := &resource{ResourceSpans: resourceSpans}
		for _, scopeSpans := range resourceSpans.ScopeSpans().All() {
			s, list := &scope{ScopeSpans: scopeSpans, resource: r, isChild: isChildScope(scopeSpans)}, scopeSpans.Spans()
			for i, key := range keys[:list.Len()] {
				isTaken := v.hasKey[key] && v.ids[list.At(i).TraceID()]
				if isTaken {
					spans = append(spans, &span{Span: list.At(i), scope: s})
				}
				if !s.isChild {
					g.taken, found = append(g.taken, isTaken), found || !isTaken
				}
			}
			keys = keys[list.Len():]
		}
	}
	if !found {
		return g, false
	}
	g.request = assemble(spans)
	return g, sizer.TracesSize(g.request) <= safeBytes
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
