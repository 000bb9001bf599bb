package clickhouse

import (
	"encoding/json"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// table maps rows of type R to the columns of a table.
type table[R rows.Row] struct {
	name    string
	columns []column[R]
}

type column[R any] struct {
	name   string
	values func([]R) any
}

func col[R, V any](name string, value func(R) V) column[R] {
	return column[R]{name, func(list []R) any {
		values := make([]V, len(list))
		for i, r := range list {
			values[i] = value(r)
		}
		return values
	}}
}

func start[R rows.Row](r R) time.Time { return time.Unix(0, r.GetStartTimeUnixNano()) }

func asJSON(attributes *structpb.Struct) string {
	text, _ := json.Marshal(attributes.AsMap()) // a batch's numbers are finite
	return string(text)
}

func orMinusOne(n *uint32) int64 {
	if n == nil {
		return -1
	}
	return int64(*n)
}

// resources encodes each resource once, since spans share them.
func resources(spans []*pb.Span) any {
	values := make([]string, len(spans))
	for i, s := range spans {
		if i > 0 && s.ResourceAttributes == spans[i-1].ResourceAttributes {
			values[i] = values[i-1]
		} else {
			values[i] = asJSON(s.ResourceAttributes)
		}
	}
	return values
}

var tracesTable = table[*pb.Span]{"traces", []column[*pb.Span]{col("TraceId", (*pb.Span).GetTraceId), col("Timestamp", start[*pb.Span])}}

var spansTable = table[*pb.Span]{"spans", []column[*pb.Span]{
	col("Timestamp", start[*pb.Span]),
	col("TraceId", (*pb.Span).GetTraceId),
	col("SpanId", (*pb.Span).GetSpanId),
	col("ParentSpanId", (*pb.Span).GetParentSpanId),
	col("Duration", (*pb.Span).GetDurationNano),
	col("ServiceName", (*pb.Span).GetService),
	col("Host", (*pb.Span).GetHost),
	col("SpanName", (*pb.Span).GetName),
	col("SpanKind", (*pb.Span).GetKind),
	col("Entry", (*pb.Span).GetEntry),
	col("Failed", (*pb.Span).GetFailed),
	col("RootCause", func(s *pb.Span) string { return s.Verdict.GetRootCause() }),
	col("Chain", func(s *pb.Span) []string { return s.Verdict.GetChain() }),
	col("ImpactMs", func(s *pb.Span) float64 { return s.Verdict.GetImpactMs() }),
	col("Confidence", func(s *pb.Span) float64 { return s.Verdict.GetConfidence() }),
	col("CulpritName", func(s *pb.Span) string { return s.Verdict.GetCulprit().GetName() }),
	col("CulpritPid", func(s *pb.Span) uint32 { return s.Verdict.GetCulprit().GetPid() }),
	col("Resource", func(s *pb.Span) string { return s.Verdict.GetResource() }),
	col("Summary", func(s *pb.Span) string { return s.Verdict.GetSummary() }),
	col("BusinessEvent", func(s *pb.Span) string { return s.Business.GetEvent() }),
	col("BusinessId", func(s *pb.Span) string { return s.Business.GetId() }),
	col("OwnEvent", func(s *pb.Span) bool { return store.OwnEvent(s) != "" }),
	col("Missed", store.Missed),
	col("LostMs", store.LostMs),
	col("Attributes", func(s *pb.Span) string { return asJSON(s.Attributes) }),
	{"ResourceAttributes", resources},
}}

var edgesTable = table[*pb.Edge]{"edges", []column[*pb.Edge]{
	col("TraceId", (*pb.Edge).GetTraceId),
	col("Id", (*pb.Edge).GetId),
	col("ParentId", (*pb.Edge).GetParentId),
	col("Timestamp", start[*pb.Edge]),
	col("Duration", (*pb.Edge).GetDurationNano),
	col("ServiceName", (*pb.Edge).GetService),
	col("Host", (*pb.Edge).GetHost),
	col("Name", (*pb.Edge).GetName),
	col("Cause", (*pb.Edge).GetCause),
	col("Depth", (*pb.Edge).GetDepth),
	col("WeightMs", (*pb.Edge).GetWeightMs),
	col("Evidence", (*pb.Edge).GetEvidence),
	col("Critical", (*pb.Edge).GetCritical),
	col("Pid", func(e *pb.Edge) uint32 { return e.Task.GetPid() }),
	col("ThreadName", func(e *pb.Edge) string { return e.Task.GetName() }),
	col("CulpritName", func(e *pb.Edge) string { return e.Culprit.GetName() }),
	col("CulpritPid", func(e *pb.Edge) uint32 { return e.Culprit.GetPid() }),
	col("Resource", (*pb.Edge).GetResource),
	col("BusinessEvent", func(e *pb.Edge) string { return e.Business.GetEvent() }),
	col("BusinessId", func(e *pb.Edge) string { return e.Business.GetId() }),
	col("Attributes", func(e *pb.Edge) string { return asJSON(e.Attributes) }),
}}

var eventsTable = table[*pb.Event]{"events", []column[*pb.Event]{
	col("TraceId", (*pb.Event).GetTraceId),
	col("SpanId", (*pb.Event).GetSpanId),
	col("Timestamp", start[*pb.Event]),
	col("Duration", (*pb.Event).GetDurationNano),
	col("ServiceName", (*pb.Event).GetService),
	col("Host", (*pb.Event).GetHost),
	col("Kind", (*pb.Event).GetKind),
	col("Cause", (*pb.Event).GetCause),
	col("Depth", (*pb.Event).GetDepth),
	col("WeightMs", (*pb.Event).GetWeightMs),
	col("Critical", (*pb.Event).GetCritical),
	col("Pid", func(e *pb.Event) uint32 { return e.Task.GetPid() }),
	col("Tid", func(e *pb.Event) uint32 { return e.Task.GetTid() }),
	col("ThreadName", func(e *pb.Event) string { return e.Task.GetName() }),
	col("CulpritPid", func(e *pb.Event) uint32 { return e.Culprit.GetPid() }),
	col("CulpritTid", func(e *pb.Event) uint32 { return e.Culprit.GetTid() }),
	col("CulpritName", func(e *pb.Event) string { return e.Culprit.GetName() }),
	col("Resource", (*pb.Event).GetResource),
	col("Cpu", func(e *pb.Event) int64 { return orMinusOne(e.Cpu) }),
	col("Syscall", (*pb.Event).GetSyscall),
	col("Fd", func(e *pb.Event) int64 { return orMinusOne(e.Fd) }),
	col("Detail", (*pb.Event).GetDetail),
	col("Bytes", (*pb.Event).GetBytes),
	col("Omitted", (*pb.Event).GetOmitted),
	col("BusinessEvent", func(e *pb.Event) string { return e.Business.GetEvent() }),
	col("BusinessId", func(e *pb.Event) string { return e.Business.GetId() }),
	col("BusinessDescription", func(e *pb.Event) string { return e.Business.GetDescription() }),
	col("Stack", (*pb.Event).GetStack),
	col("WakerStack", (*pb.Event).GetWakerStack),
}}
