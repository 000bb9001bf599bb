package rows

import (
	"encoding/hex"
	"math"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
)

// remoteParent is the pair of OTLP span flags that marks a span's parent as remote.
const remoteParent = 0x300

// FromTraces makes an edge of each kernel child span, and a span of any other.
func FromTraces(traces ptrace.Traces) *Batch {
	b, values := &Batch{}, recent{}
	for _, resource := range traces.ResourceSpans().All() {
		service, host := origin(resource.Resource())
		about := values.structOf(resource.Resource().Attributes())
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				b.addSpan(span, scope.Scope().Name() == attr.Scope, service, host, about, values)
			}
		}
	}
	return b
}

func (b *Batch) addSpan(span ptrace.Span, isKernel bool, service, host string, about *structpb.Struct, values recent) {
	start, end := span.StartTimestamp(), span.EndTimestamp()
	host = hostOf(span.Attributes(), host)
	switch {
	case span.TraceID().IsEmpty() || span.SpanID().IsEmpty():
		b.Refuse(NoID)
	case start == 0 || end < start || end > math.MaxInt64:
		b.Refuse(BadTime)
	case isKernel:
		b.Edges = append(b.Edges, RestateEdge(&pb.Edge{
			TraceId: span.TraceID().String(), Id: span.SpanID().String(), ParentId: span.ParentSpanID().String(),
			StartTimeUnixNano: int64(start), DurationNano: int64(end - start),
			Service: service, Host: host, Name: text(span.Name()), Attributes: values.structOf(span.Attributes()),
		}))
	default:
		b.Spans = append(b.Spans, RestateSpan(&pb.Span{
			TraceId: span.TraceID().String(), SpanId: span.SpanID().String(), ParentSpanId: span.ParentSpanID().String(),
			StartTimeUnixNano: int64(start), DurationNano: int64(end - start),
			Service: service, Host: host, Name: text(span.Name()), Kind: span.Kind().String(),
			Entry:      IsEntry(span),
			Failed:     span.Status().Code() == ptrace.StatusCodeError,
			Attributes: values.structOf(span.Attributes()), ResourceAttributes: about,
		}))
	}
}

// IsEntry reports whether work came into its service with a span.
func IsEntry(span ptrace.Span) bool {
	return span.ParentSpanID().IsEmpty() || span.Flags()&remoteParent == remoteParent ||
		span.Kind() == ptrace.SpanKindServer || span.Kind() == ptrace.SpanKindConsumer
}

// RestateSpan fills in the fields that restate a span's attributes, and returns it.
func RestateSpan(s *pb.Span) *pb.Span {
	f := fields(s.GetAttributes().GetFields())
	s.Task, s.Business = f.task(), f.business()
	if root := f.text(attr.RootCause); root != "" {
		s.Verdict = &pb.Verdict{
			RootCause: root, ImpactMs: f.number(attr.Impact), Confidence: f.number(attr.Confidence),
			Culprit: f.culprit(), Resource: f.text(attr.Resource), Summary: f.text(attr.Summary),
		}
		for _, link := range f[attr.Chain].GetListValue().GetValues() {
			s.Verdict.Chain = append(s.Verdict.Chain, link.GetStringValue())
		}
		if s.Verdict.Summary == "" && f.flag(attr.Brief) {
			s.Verdict.Summary = retell(s)
		}
	}
	return s
}

// retell words a brief verdict that came without a summary.
func retell(s *pb.Span) string {
	v := s.Verdict
	b := judge.Brief{
		Impact: time.Duration(v.ImpactMs * 1e6), Duration: time.Duration(s.DurationNano) + time.Duration(QueuedMs(s)*1e6), Chain: v.Chain,
		Resource: v.Resource, Culprit: v.Culprit.GetName(), CulpritPID: v.Culprit.GetPid(),
	}
	if len(b.Chain) == 0 {
		b.Chain = []string{v.RootCause}
	}
	return text(b.Summary())
}

// Summary is a span's causal.summary, or for a brief verdict without one a sentence from its other attributes.
func Summary(span ptrace.Span) string {
	duration := max(0, span.EndTimestamp().AsTime().Sub(span.StartTimestamp().AsTime()))
	return RestateSpan(&pb.Span{DurationNano: int64(duration), Attributes: recent{}.structOf(span.Attributes())}).Verdict.GetSummary()
}

// RestateEdge fills in the fields that restate an edge's attributes, and returns it.
func RestateEdge(e *pb.Edge) *pb.Edge {
	f := fields(e.GetAttributes().GetFields())
	e.Cause, e.Depth, e.WeightMs = f.text(attr.Cause), f.count(attr.Depth), f.number(attr.EdgeWeight)
	e.Evidence, e.Critical, e.Resource = f.text(attr.EdgeEvidence), f.flag(attr.EdgeCritical), f.text(attr.Resource)
	e.Task, e.Culprit, e.Business = f.task(), f.culprit(), f.business()
	return e
}

func (f fields) task() *pb.Task {
	pid, name := f.count(attr.PID), f.text(attr.ThreadName)
	if pid == 0 && name == "" {
		return nil
	}
	return &pb.Task{Pid: pid, Tid: f.count(attr.TID), Name: name, Container: f.text(attr.Container)}
}

func (f fields) culprit() *pb.Task {
	pid, name, trace := f.count(attr.CulpritPID), f.text(attr.CulpritName), f.text(attr.CulpritTraceID)
	if pid == 0 && name == "" && trace == "" {
		return nil
	}
	return &pb.Task{Pid: pid, Tid: f.count(attr.CulpritTID), Name: name, Container: f.text(attr.CulpritContainer), TraceId: trace}
}

// Known returns a task, or nil if nothing is known of it.
func Known(t *pb.Task) *pb.Task {
	if t.Pid == 0 && t.Name == "" && t.TraceId == "" {
		return nil
	}
	return t
}

func (f fields) business() *pb.Business {
	if f.text(domain.AttrEvent) == "" {
		return nil
	}
	return &pb.Business{
		Event: f.text(domain.AttrEvent), Id: f.text(domain.AttrID),
		Description: f.text(domain.AttrDescription), Inherited: f.flag(domain.AttrInherited),
	}
}

// spanRow is what spans and edges have alike.
type spanRow interface {
	Row
	GetTraceId() string
	GetDurationNano() int64
	GetService() string
	GetName() string
	GetAttributes() *structpb.Struct
}

// Traces returns the spans and edges as OTLP, with what a report needs of them.
func (b *Batch) Traces() ptrace.Traces {
	traces := ptrace.NewTraces()
	add := func(r spanRow, scopeName, id, parent string) ptrace.Span {
		resource := traces.ResourceSpans().AppendEmpty()
		resource.Resource().Attributes().PutStr("service.name", r.GetService())
		scope := resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(scopeName)
		span := scope.Spans().AppendEmpty()
		trace, _ := ParseTraceID(r.GetTraceId())
		span.SetTraceID(trace)
		span.SetSpanID(spanID(id))
		span.SetParentSpanID(spanID(parent))
		span.SetName(r.GetName())
		span.SetStartTimestamp(pcommon.Timestamp(r.GetStartTimeUnixNano()))
		span.SetEndTimestamp(pcommon.Timestamp(r.GetStartTimeUnixNano() + r.GetDurationNano()))
		_ = span.Attributes().FromRaw(r.GetAttributes().AsMap()) // it takes every type of a struct's
		return span
	}
	for _, s := range b.Spans {
		span := add(s, "", s.SpanId, s.ParentSpanId)
		for kind := range ptrace.SpanKindConsumer + 1 {
			if kind.String() == s.Kind {
				span.SetKind(kind)
			}
		}
		if s.Entry {
			span.SetFlags(remoteParent)
		}
	}
	for _, e := range b.Edges {
		add(e, attr.Scope, e.Id, e.ParentId)
	}
	return traces
}

func spanID(digits string) (id pcommon.SpanID) {
	raw, _ := hex.DecodeString(digits)
	copy(id[:], raw)
	return id
}
