package rows

import (
	"math"
	"strings"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
)

// NoEvent is the reason for which a log record from any other source is refused.
const NoEvent = "not_a_kernel_event"

// FromLogs makes an event of each record of the evidence connector's, and a piece of each of the flight recorder's.
func FromLogs(logs plog.Logs) *Batch {
	b := &Batch{Events: make([]*pb.Event, 0, logs.LogRecordCount())}
	var last ids
	for _, resource := range logs.ResourceLogs().All() {
		service, host := origin(resource.Resource())
		for _, scope := range resource.ScopeLogs().All() {
			for _, r := range scope.LogRecords().All() {
				if r.EventName() == pieceEvent {
					b.addPiece(r)
				} else {
					b.addEvent(r, service, host, &last)
				}
			}
		}
	}
	return b
}

// ids spells a span's ids once for all of its events, which come together.
type ids struct {
	trace               pcommon.TraceID
	span                pcommon.SpanID
	traceText, spanText string
}

func (last *ids) of(r plog.LogRecord) (trace, span string) {
	if t, s := r.TraceID(), r.SpanID(); t != last.trace || s != last.span {
		*last = ids{t, s, t.String(), s.String()}
	}
	return last.traceText, last.spanText
}

// eventParts holds an event and the parts that it points to, so that they take one allocation.
type eventParts struct {
	event         pb.Event
	task, culprit pb.Task
	business      pb.Business
	cpu, fd       uint32
}

func (b *Batch) addEvent(r plog.LogRecord, service, host string, last *ids) {
	w, version := &eventParts{}, uint32(0)
	e := &w.event
	for key, v := range r.Attributes().All() {
		if key == attr.Event {
			version = count(v)
		} else {
			w.set(key, v)
		}
	}
	switch {
	case version == 0:
		b.Refuse(NoEvent)
	case version > attr.EventVersion:
		b.Refuse(Newer)
	case r.Timestamp() == 0 || r.Timestamp() > math.MaxInt64:
		b.Refuse(BadTime)
	default:
		e.TraceId, e.SpanId = last.of(r)
		e.StartTimeUnixNano = int64(r.Timestamp())
		e.Service, e.Host, e.Kind = service, host, text(strings.TrimPrefix(r.EventName(), "kernel."))
		e.Task, e.Culprit = Known(&w.task), Known(&w.culprit)
		if w.business.Event != "" {
			e.Business, w.business.Inherited = &w.business, true
		}
		b.Events = append(b.Events, e)
	}
}

func (w *eventParts) set(key string, v pcommon.Value) {
	switch e := &w.event; key {
	case attr.EventDuration:
		e.DurationNano = int64(math.Round(1e6 * number(v)))
	case attr.Cause:
		e.Cause = text(v.Str())
	case attr.Depth:
		e.Depth = count(v)
	case attr.EdgeWeight:
		e.WeightMs = number(v)
	case attr.EdgeCritical:
		e.Critical = v.Bool()
	case attr.PID:
		w.task.Pid = count(v)
	case attr.TID:
		w.task.Tid = count(v)
	case attr.ThreadName:
		w.task.Name = text(v.Str())
	case attr.CulpritPID:
		w.culprit.Pid = count(v)
	case attr.CulpritTID:
		w.culprit.Tid = count(v)
	case attr.CulpritName:
		w.culprit.Name = text(v.Str())
	case attr.Resource:
		e.Resource = text(v.Str())
	case attr.CPU:
		e.Cpu, w.cpu = &w.cpu, count(v)
	case attr.Syscall:
		e.Syscall = text(v.Str())
	case attr.FD:
		e.Fd, w.fd = &w.fd, count(v)
	case attr.BlockDevice, attr.ConnectionEvent, attr.TransferWay, attr.SampleType:
		e.Detail = text(v.Str())
	case attr.BlockBytes, attr.TransferBytes:
		e.Bytes = count(v)
	case attr.SampleStack:
		e.Stack = frames(v)
	case attr.WakerStack:
		e.WakerStack = frames(v)
	case attr.EventsOmitted:
		e.Omitted = count(v)
	case domain.AttrEvent:
		w.business.Event = text(v.Str())
	case domain.AttrID:
		w.business.Id = text(v.Str())
	case domain.AttrDescription:
		w.business.Description = text(v.Str())
	}
}

const maxFrames, maxFrameBytes = 512, 512

// frames reads a stack. Of a stack that is too deep, it keeps the innermost frames.
func frames(v pcommon.Value) (names []string) {
	if v.Type() != pcommon.ValueTypeSlice {
		return nil
	}
	list := v.Slice()
	for i := max(0, list.Len()-maxFrames); i < list.Len(); i++ {
		name := list.At(i).Str()
		names = append(names, text(name[:min(len(name), maxFrameBytes)]))
	}
	return names
}

func number(v pcommon.Value) float64 { return bounded(v.Double() + float64(v.Int())) }
func count(v pcommon.Value) uint32   { return uint32(number(v)) }
