package storetest

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/storage/rows"
)

// Sample is what a collector sends of some slow requests.
type Sample struct {
	Traces ptrace.Traces
	Logs   plog.Logs
}

// Request describes a request in a Sample. It has a span, two edges below the span, and some
// events.
type Request struct {
	// N seeds the request's trace id and span ids.
	N                                     int
	Start                                 time.Time
	Duration                              time.Duration
	Service, Name, Cause, Culprit, Ledger string
	// Inner gives the span a parent.
	Inner bool
	// Sampled gives the span the attribute causal.sample.
	Sampled bool
	Events  int
	// Baseline is the operation's usual duration, if known. Inherited and Missed describe the
	// business event.
	Baseline          time.Duration
	Inherited, Missed bool
}

// NewSample returns a Sample that holds the requests.
func NewSample(requests ...Request) Sample {
	s := Sample{ptrace.NewTraces(), plog.NewLogs()}
	for _, r := range requests {
		s.Add(r)
	}
	return s
}

// Batch returns the sample's rows.
func (s Sample) Batch() *rows.Batch {
	b := rows.FromTraces(s.Traces)
	b.Events = rows.FromLogs(s.Logs).Events
	return b
}

// TraceID returns the trace id of the request whose N is n.
func TraceID(n int) (id pcommon.TraceID) {
	random := rand.NewPCG(uint64(n), 1)
	binary.BigEndian.PutUint64(id[:], random.Uint64())
	binary.BigEndian.PutUint64(id[8:], random.Uint64())
	return id
}

// Usual returns a typical request whose N is n.
func Usual(n int, start time.Time) Request {
	return Request{
		N: n, Start: start, Duration: 40 * time.Millisecond, Service: "payments", Name: "write ledger",
		Cause: "disk.sync", Culprit: "backup", Ledger: fmt.Sprint(n), Events: 3,
	}
}

func put(to pcommon.Map, attributes map[string]any) {
	for key, value := range attributes {
		_ = to.PutEmpty(key).FromRaw(value) // it takes every type that is used here
	}
}

// Add appends a request.
func (s Sample) Add(r Request) {
	random := rand.New(rand.NewPCG(uint64(r.N), 2))
	trace, ms := TraceID(r.N), float64(r.Duration)/1e6
	about := map[string]any{"service.name": r.Service, attr.Host: "node-1"}
	common := map[string]any{
		attr.PID: 10, attr.TID: 11, attr.CulpritName: r.Culprit, attr.CulpritPID: 9, attr.CulpritTID: 9, attr.Resource: "/data/ledger.db",
		domain.AttrEvent: "settlement", domain.AttrID: r.Ledger, domain.AttrDescription: "settlement " + r.Ledger,
	}
	resource := s.Traces.ResourceSpans().AppendEmpty()
	put(resource.Resource().Attributes(), about)
	var parent pcommon.SpanID
	add := func(scope ptrace.ScopeSpans, name string, attributes map[string]any) pcommon.SpanID {
		span := scope.Spans().AppendEmpty()
		span.SetTraceID(trace)
		span.SetParentSpanID(parent)
		binary.BigEndian.PutUint64(parent[:], random.Uint64())
		span.SetSpanID(parent)
		span.SetName(name)
		span.SetStartTimestamp(pcommon.NewTimestampFromTime(r.Start))
		span.SetEndTimestamp(pcommon.NewTimestampFromTime(r.Start.Add(r.Duration)))
		put(span.Attributes(), common)
		put(span.Attributes(), attributes)
		return parent
	}
	if r.Inner {
		parent = pcommon.SpanID{1}
	}
	verdict := map[string]any{attr.Join: "timing", "http.response.status_code": 200}
	if r.Cause != "" {
		verdict[attr.RootCause], verdict[attr.Chain], verdict[attr.Impact] = r.Cause, []any{"lock.file", r.Cause}, ms/2
		verdict[attr.Confidence], verdict[attr.Summary] = 0.97, "held by "+r.Culprit
	}
	if r.Sampled {
		verdict[attr.Sample] = 64
	}
	if r.Baseline > 0 {
		verdict[attr.Baseline] = float64(r.Baseline) / 1e6
	}
	for key, set := range map[string]bool{domain.AttrInherited: r.Inherited, domain.AttrMissed: r.Missed} {
		if set {
			verdict[key] = true
		}
	}
	id := add(resource.ScopeSpans().AppendEmpty(), r.Name, verdict)
	kernel := resource.ScopeSpans().AppendEmpty()
	kernel.Scope().SetName(attr.Scope)
	for depth, why := range []string{"lock.file", r.Cause} {
		add(kernel, why, map[string]any{
			attr.Cause: why, attr.Graph: attr.GraphVersion, attr.Depth: depth, attr.EdgeWeight: ms / 2, attr.EdgeCritical: true, attr.EdgeEvidence: "waker",
		})
	}
	for n := range r.Events {
		e := s.Untraced(r.Start.Add(time.Duration(n)*time.Microsecond), r.Cause, about)
		e.SetTraceID(trace)
		e.SetSpanID(id)
		put(e.Attributes(), common)
	}
}

// Untraced appends an event that belongs to no trace.
func (s Sample) Untraced(start time.Time, why string, about map[string]any) plog.LogRecord {
	resource := s.Logs.ResourceLogs().AppendEmpty()
	put(resource.Resource().Attributes(), about)
	e := resource.ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	e.SetEventName("kernel.wait")
	e.SetTimestamp(pcommon.NewTimestampFromTime(start))
	put(e.Attributes(), map[string]any{
		attr.Event: attr.EventVersion, attr.EventDuration: 1.234567, attr.Cause: why, attr.Depth: 1, attr.EdgeWeight: 1.2, attr.EdgeCritical: true,
		attr.PID: 10, attr.TID: 11, attr.ThreadName: "payments", attr.CPU: 0, attr.Syscall: "fsync",
	})
	return e
}
