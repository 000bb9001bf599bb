package graph

import (
	"encoding/binary"
	"fmt"
	"maps"
	"strconv"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
)

type attributes = map[string]any

// scene writes OTLP as the processors and the evidence connector do, with a resource
// for each row, so that a test can send the rows one by one.
type scene struct {
	traces ptrace.Traces
	logs   plog.Logs
	at     time.Time
}

func newScene(at time.Time) *scene { return &scene{ptrace.NewTraces(), plog.NewLogs(), at} }

// place is where a row goes: under a span or a cause, or at the top of a new trace.
type place struct {
	*scene
	trace         pcommon.TraceID
	parent        pcommon.SpanID
	service, host string
	depth         int
}

var lastID atomic.Uint64

// newID scatters its ids over an index, as random ones are.
func newID() (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], lastID.Add(1)*0x9e3779b97f4a7c15)
	return id
}

func (s *scene) newTrace() place {
	p, id := place{scene: s, service: "payments", host: "node-1"}, newID()
	copy(p.trace[:], id[:])
	return p
}

func (p place) on(service, host string) place {
	p.service, p.host = service, host
	return p
}

func fill(to pcommon.Map, parts ...attributes) {
	all := attributes{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	if err := to.FromRaw(all); err != nil {
		panic(err)
	}
}

func (p place) origin() attributes { return attributes{"service.name": p.service, "host.name": p.host} }

func (p place) add(scopeName, name string, ms float64, parts ...attributes) place {
	resource := p.traces.ResourceSpans().AppendEmpty()
	fill(resource.Resource().Attributes(), p.origin())
	scope := resource.ScopeSpans().AppendEmpty()
	scope.Scope().SetName(scopeName)
	span := scope.Spans().AppendEmpty()
	span.SetName(name)
	span.SetTraceID(p.trace)
	span.SetSpanID(newID())
	span.SetParentSpanID(p.parent)
	span.SetStartTimestamp(pcommon.NewTimestampFromTime(p.at))
	span.SetEndTimestamp(span.StartTimestamp() + pcommon.Timestamp(ms*1e6))
	fill(span.Attributes(), parts...)
	p.parent, p.at = span.SpanID(), p.at.Add(time.Microsecond)
	return p
}

func (p place) span(name string, ms float64, parts ...attributes) place {
	return p.add("app", name, ms, parts...)
}

func (p place) cause(cause string, ms float64, parts ...attributes) place {
	own := attributes{attr.Cause: cause, attr.Depth: p.depth, attr.EdgeWeight: ms, attr.EdgeCritical: true, attr.EdgeEvidence: "waker"}
	p.depth++
	return p.add(attr.Scope, cause, ms, append([]attributes{own}, parts...)...)
}

func (p place) event(cause string, ms float64, parts ...attributes) {
	resource := p.logs.ResourceLogs().AppendEmpty()
	fill(resource.Resource().Attributes(), p.origin())
	r := resource.ScopeLogs().AppendEmpty().LogRecords().AppendEmpty()
	r.SetEventName("kernel.wait")
	r.SetTraceID(p.trace)
	r.SetSpanID(p.parent)
	r.SetTimestamp(pcommon.NewTimestampFromTime(p.at))
	fill(r.Attributes(), append(parts, attributes{attr.Event: 1, attr.Cause: cause, attr.EventDuration: ms, attr.EdgeWeight: ms})...)
	p.at = p.at.Add(time.Microsecond)
}

func verdict(ms float64, chain ...any) attributes {
	return attributes{attr.RootCause: chain[len(chain)-1], attr.Chain: chain, attr.Impact: ms, attr.Confidence: 0.9}
}

func culprit(name string, pid int) attributes {
	return attributes{attr.CulpritName: name, attr.CulpritPID: pid}
}

func thread(name string, pid int) attributes { return attributes{attr.ThreadName: name, attr.PID: pid} }
func resource(name string) attributes        { return attributes{attr.Resource: name} }

func business(event, id string) attributes {
	return attributes{domain.AttrEvent: event, domain.AttrID: id}
}

// The rows of a payment.
const spansOfPayment, causesOfPayment, eventsOfPayment = 2, 4, 2

// payment adds a payment whose ledger write waited for ledgerdb, which waited for a lock that backup held through
// an fsync.
func (s *scene) payment(id int, host string) place {
	slow := []attributes{verdict(90, "net.peer", "lock.file", "disk.sync"), culprit("backup", 9), resource("/data/ledger")}
	top := s.newTrace().on("payments", host).span("POST /payments", 120, append(slow, business("payment", strconv.Itoa(id)))...)
	top.cause("cpu.contention", 8, attributes{attr.EdgeCritical: false}, thread("payments", 5), culprit("cron", 3))
	write := top.span("write ledger", 100, append(slow, business("ledger_write", fmt.Sprint("L", id)),
		attributes{domain.AttrTriggerEvent: "payment", domain.AttrTriggerID: strconv.Itoa(id)})...)
	write.cause("net.peer", 98, thread("payments", 5), culprit("ledgerdb", 7), resource("127.0.0.1:5432")).
		cause("lock.file", 95, thread("ledgerdb", 7), culprit("backup", 9), resource("/data/ledger")).
		cause("disk.sync", 90, thread("backup", 9), resource("/data/ledger"))
	write.event("net.peer", 98, thread("payments", 5), culprit("ledgerdb", 7))
	write.event("disk.sync", 90, thread("backup", 9), resource("/data/ledger"))
	return top
}

func payments(at time.Time, first, count int) *scene {
	s := newScene(at)
	for id := first; id < first+count; id++ {
		s.payment(id, "node-1")
	}
	return s
}
