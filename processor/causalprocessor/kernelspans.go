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
	"github.com/underspan/underspan/internal/timeline"
)

// kernelSpans collects the child spans of one resource.
type kernelSpans struct {
	resource ptrace.ResourceSpans
	spans    ptrace.SpanSlice // set once shown is
	// shown lists, for each span, the episodes that its descendants have.
	shown map[int][]*judge.Episode
}

func (e *explainer) addKernelSpans(i int) {
	k, limits := &e.kernel, e.config.KernelSpans
	episodes := judge.Episodes(&e.account, limits.MinDuration, limits.MaxPerSpan, func(c cause.Cause, during timeline.Interval) bool {
		return slices.ContainsFunc(k.shown[i], func(inner *judge.Episode) bool {
			return inner.Cause == c && 2*inner.Clip(during).Duration() > during.Duration()
		})
	})
	if len(episodes) > 0 && k.shown == nil {
		scope := k.resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(attr.Scope)
		k.spans, k.shown = scope.Spans(), map[int][]*judge.Episode{}
	}
	for n := range episodes {
		fillKernelSpan(k.spans.AppendEmpty(), e.spans[i], e.batch.Matches[i].Interval, &episodes[n], n)
		for ancestor := range e.batch.Ancestors(i) {
			k.shown[ancestor] = append(k.shown[ancestor], &episodes[n])
		}
	}
}

func fillKernelSpan(span, parent ptrace.Span, parentAt timeline.Interval, ep *judge.Episode, n int) {
	span.SetName(ep.Name)
	span.SetKind(ptrace.SpanKindInternal)
	span.SetTraceID(parent.TraceID())
	span.SetParentSpanID(parent.SpanID())
	span.SetSpanID(childID(parent, n))
	// A sampler that reads the trace state must treat the two alike.
	parent.TraceState().CopyTo(span.TraceState())
	span.SetFlags(parent.Flags() & 0xff)
	span.SetStartTimestamp(parent.StartTimestamp() + pcommon.Timestamp(ep.From.Sub(parentAt.From)))
	span.SetEndTimestamp(parent.StartTimestamp() + pcommon.Timestamp(ep.To.Sub(parentAt.From)))

	to := span.Attributes()
	to.EnsureCapacity(12)
	to.PutStr(attr.Cause, ep.Cause.String())
	to.PutInt(attr.WaitCount, int64(ep.Count))
	putTime(to, attr.WaitTime, ep.Time)
	if wait := ep.Longest.Wait; wait.Record != nil {
		to.PutInt(attr.PID, int64(wait.PID()))
		to.PutInt(attr.TID, int64(wait.TID()))
		to.PutInt(attr.CPU, int64(wait.CPU()))
		if ep.Syscall != "" {
			to.PutStr(attr.Syscall, ep.Syscall)
			if wait.FD() >= 0 {
				to.PutInt(attr.FD, int64(wait.FD()))
			}
		}
	}
	if ep.Block.Requests > 0 {
		to.PutStr(attr.BlockDevice, ep.Block.Device)
		to.PutInt(attr.BlockRequests, int64(ep.Block.Requests))
		to.PutInt(attr.BlockBytes, int64(ep.Block.Bytes))
	}
	putEvidence(to, &ep.Evidence)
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
