package causalprocessor

import (
	"cmp"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/probed"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxProbed is how many of a span's probed calls are shown: the longest.
const maxProbed = 32

// addProbedCalls writes, as child spans, the calls of a span that live probes have timed.
func (e *explainer) addProbedCalls(i int) {
	m, owner := &e.batch.Matches[i], e.spans[i]
	if !e.local || m.Method <= join.ByProcess || m.Alike {
		return
	}
	calls, missed := e.hub.ProbedCalls.Take(m.Actor, e.lane, m.Interval)
	if missed || len(calls) > maxProbed {
		owner.Attributes().PutBool(attr.ProbeIncomplete, true)
	}
	if len(calls) == 0 {
		return
	}
	slices.SortStableFunc(calls, func(a, b probed.Call) int { return cmp.Compare(b.Duration(), a.Duration()) })
	calls = calls[:min(len(calls), maxProbed)]
	scope := e.kernel.resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(attr.ProbeScope)
	// Counting down from 255 keeps these ids apart from those of the kernel spans, which count up from 0.
	id := func(n int) pcommon.SpanID { return childID(owner, 255-n) }
	for n, c := range calls {
		span := scope.Spans().AppendEmpty()
		placeUnder(span, owner, m.Interval, c.Interval)
		span.SetName(c.Source.Name)
		span.SetSpanID(id(n))
		for outer := range n { // the last call that encloses c is the shortest
			if calls[outer].From <= c.From && c.To <= calls[outer].To {
				span.SetParentSpanID(id(outer))
			}
		}
		span.Attributes().PutStr(attr.Probe, c.Source.Spec)
		span.Attributes().PutInt(attr.PID, int64(c.Source.PID))
		span.Attributes().PutInt(attr.TID, int64(c.TID))
	}
}

// placeUnder makes span a child of owner. In the kernel's time, owner lay at ownerAt and span lies at at.
func placeUnder(span, owner ptrace.Span, ownerAt, at timeline.Interval) {
	span.SetKind(ptrace.SpanKindInternal)
	span.SetTraceID(owner.TraceID())
	span.SetParentSpanID(owner.SpanID())
	// A sampler that reads the trace state must treat both spans alike.
	owner.TraceState().CopyTo(span.TraceState())
	span.SetFlags(owner.Flags() & 0xff)
	span.SetStartTimestamp(owner.StartTimestamp() + pcommon.Timestamp(at.From.Sub(ownerAt.From)))
	span.SetEndTimestamp(owner.StartTimestamp() + pcommon.Timestamp(at.To.Sub(ownerAt.From)))
}
