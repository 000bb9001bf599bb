package causalprocessor

import (
	"encoding/binary"
	"hash/fnv"
	"slices"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/judge"
	"github.com/underspan/underspan/internal/otlpform"
	"github.com/underspan/underspan/internal/timeline"
)

// kernelSpans collects the child spans of one resource.
type kernelSpans struct {
	resource ptrace.ResourceSpans
	spans    ptrace.SpanSlice // set once shown is
	// shown lists, for each span, the waits that its descendants have.
	shown map[int][]*judge.Node
}

// addKernelSpans writes a span's causal graph, as docs/graph.md describes it.
func (e *explainer) addKernelSpans(i int, verdict *judge.Verdict) {
	k, config := &e.kernel, e.config.KernelSpans
	nodes := judge.Graph(&e.path, verdict, judge.Limits{
		Least: config.MinDuration, Nodes: config.MaxPerSpan,
		Shown: func(c cause.Cause, during timeline.Interval) bool {
			return slices.ContainsFunc(k.shown[i], func(inner *judge.Node) bool {
				return inner.Cause == c && 2*inner.Clip(during).Duration() > during.Duration()
			})
		},
	})
	if len(nodes) > 0 && k.shown == nil {
		scope := k.resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(attr.Scope)
		k.spans, k.shown = scope.Spans(), map[int][]*judge.Node{}
	}
	e.batch.Charge(kernelSpanWork * len(nodes))
	for n := range nodes {
		span := k.spans.AppendEmpty()
		fillKernelSpan(span, e.spans[i], e.batch.Matches[i].Interval, &nodes[n], n)
		putHost(span.Attributes(), e.account.Timeline)
		if nodes[n].Depth > 0 {
			continue
		}
		for ancestor := range e.batch.Ancestors(i) {
			k.shown[ancestor] = append(k.shown[ancestor], &nodes[n])
		}
	}
}

func fillKernelSpan(span, owner ptrace.Span, ownerAt timeline.Interval, node *judge.Node, n int) {
	span.SetName(node.Name())
	span.SetSpanID(childID(owner, n))
	if placeUnder(span, owner, ownerAt, node.Interval); node.Parent >= 0 {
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
