package causalprocessor

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/otlpform"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxReported bounds how many of a trace's reported waits a span's own are compared with.
const maxReported = 256

// kernelSpans collects the child spans of one resource.
type kernelSpans struct {
	resource ptrace.ResourceSpans
	spans    ptrace.SpanSlice
	begun    bool // spans is set
	// reported lists, for each trace, the waits that its spans have reported.
	reported map[[16]byte][]reportedWait
	// inner are the waits reported by the spans inside the span that is being written.
	inner []reportedWait
}

// reportedWait is the first link of a span's verdict, or one of its kernel spans.
type reportedWait struct {
	timeline.Interval
	cause cause.Cause
	span  int
}

// recordWait gathers the waits that the spans inside a span have reported, and records the first link of the span's
// own verdict. It reports whether that link repeats one of those waits.
func (e *explainer) recordWait(i int, verdict *judge.Verdict) (repeats bool) {
	k, trace := &e.kernel, e.batch.Spans[i].Trace
	k.inner = k.inner[:0]
	reported := k.reported[trace]
	for _, wait := range reported[max(0, len(reported)-maxReported):] {
		if e.batch.Encloses(i, wait.span) {
			k.inner = append(k.inner, wait)
		}
	}
	for link := range e.path.ChildLinks(e.batch.Matches[i].Process.PID) { // those of earlier batches too
		k.inner = append(k.inner, reportedWait{Interval: link.Interval, cause: link.Cause})
	}
	if len(verdict.Chain) == 0 {
		return false
	}
	first := &verdict.Chain[0]
	var shared time.Duration
	for _, wait := range k.inner {
		if wait.cause == first.Cause {
			shared = max(shared, wait.Clip(first.Interval).Duration())
		}
	}
	if !e.choices[i].isEntry { // no span of this service encloses an entry span
		k.report(trace, reportedWait{first.Interval, first.Cause, i})
	}
	return 5*shared > 4*first.Time
}

func (k *kernelSpans) report(trace [16]byte, wait reportedWait) {
	if k.reported == nil {
		k.reported = map[[16]byte][]reportedWait{}
	}
	k.reported[trace] = append(k.reported[trace], wait)
}

// isReported reports whether an inner span has already reported most of a wait.
func (k *kernelSpans) isReported(c cause.Cause, during timeline.Interval) bool {
	return slices.ContainsFunc(k.inner, func(wait reportedWait) bool {
		return wait.cause == c && 2*wait.Clip(during).Duration() > during.Duration()
	})
}

// addKernelSpans writes a span's causal graph, as docs/graph.md describes it.
func (e *explainer) addKernelSpans(i int, verdict *judge.Verdict) {
	k, config := &e.kernel, e.config.KernelSpans
	nodes := judge.Graph(&e.path, verdict, judge.Limits{MinTime: config.MinDuration, MaxNodes: config.MaxPerSpan, Shown: k.isReported})
	if len(nodes) > 0 && !k.begun {
		scope := k.resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(attr.Scope)
		k.spans, k.begun = scope.Spans(), true
	}
	for n := range nodes {
		span := k.spans.AppendEmpty()
		fillKernelSpan(span, e.spans[i], e.batch.Matches[i].Interval, &nodes[n], n)
		putHost(span.Attributes(), e.account.Timeline)
		e.bytes.spend(e.bytes.sizeOf(span))
		if nodes[n].Depth == 0 {
			k.report(e.batch.Spans[i].Trace, reportedWait{nodes[n].Interval, nodes[n].Cause, i})
		}
	}
}

func fillKernelSpan(span, owner ptrace.Span, ownerAt timeline.Interval, node *judge.Node, n int) {
	span.SetName(node.Name())
	span.SetSpanID(childID(owner, n))
	placeUnder(span, owner, ownerAt, node.Interval)
	if node.Parent >= 0 {
		span.SetParentSpanID(childID(owner, node.Parent))
	}

	to := span.Attributes()
	to.EnsureCapacity(19)
	to.PutStr(attr.Cause, node.Cause.String())
	to.PutInt(attr.Graph, attr.GraphVersion)
	to.PutInt(attr.Depth, int64(node.Depth))
	otlpform.PutTime(to, attr.EdgeWeight, node.Time)
	to.PutStr(attr.EdgeEvidence, node.Edge.String())
	to.PutBool(attr.EdgeCritical, node.Critical)
	if node.Count > 0 {
		to.PutInt(attr.WaitCount, int64(node.Count))
		otlpform.PutTime(to, attr.WaitTime, node.Time)
	}
	otlpform.PutSite(to, &node.Site)
	if node.Block.Requests > 0 {
		to.PutStr(attr.BlockDevice, node.Block.Device)
		to.PutInt(attr.BlockRequests, int64(node.Block.Requests))
		to.PutInt(attr.BlockBytes, int64(node.Block.Bytes))
	}
	otlpform.PutEvidence(to, node.Resource, node.Culprit)
}

// childID is the same each time that a span is explained, so that a back end can
// tell a batch that was sent again.
func childID(parent ptrace.Span, n int) (id pcommon.SpanID) {
	trace, span := parent.TraceID(), parent.SpanID()
	hash := fnv.New64a()
	hash.Write(slices.Concat([]byte{byte(n)}, trace[:], span[:]))
	binary.BigEndian.PutUint64(id[:], max(1, hash.Sum64()))
	return id
}
