package clickhouse

import (
	"errors"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/storage/rows"
)

// The columns that are read back. The other columns of these tables only repeat attributes.
const (
	spanColumns = "Timestamp, TraceId, SpanId, ParentSpanId, Duration, ServiceName, Host, SpanName, SpanKind, Entry, Failed, Attributes, ResourceAttributes"
	edgeColumns = "Timestamp, TraceId, Id, ParentId, Duration, ServiceName, Host, Name, Attributes"
)

func scanSpan(r driver.Rows) (*pb.Span, error) {
	s := &pb.Span{Attributes: &structpb.Struct{}, ResourceAttributes: &structpb.Struct{}}
	var at time.Time
	var attributes, resource string
	if err := r.Scan(&at, &s.TraceId, &s.SpanId, &s.ParentSpanId, &s.DurationNano, &s.Service, &s.Host, &s.Name, &s.Kind, &s.Entry, &s.Failed, &attributes, &resource); err != nil {
		return nil, err
	}
	s.StartTimeUnixNano = at.UnixNano()
	err := errors.Join(s.Attributes.UnmarshalJSON([]byte(attributes)), s.ResourceAttributes.UnmarshalJSON([]byte(resource)))
	return rows.RestateSpan(s), err
}

func scanEdge(r driver.Rows) (*pb.Edge, error) {
	e := &pb.Edge{Attributes: &structpb.Struct{}}
	var at time.Time
	var attributes string
	if err := r.Scan(&at, &e.TraceId, &e.Id, &e.ParentId, &e.DurationNano, &e.Service, &e.Host, &e.Name, &attributes); err != nil {
		return nil, err
	}
	e.StartTimeUnixNano = at.UnixNano()
	err := e.Attributes.UnmarshalJSON([]byte(attributes))
	return rows.RestateEdge(e), err
}

// scanEvent scans the columns of eventsTable, in their order.
func scanEvent(r driver.Rows) (*pb.Event, error) {
	e, task, culprit, business := &pb.Event{}, &pb.Task{}, &pb.Task{}, &pb.Business{Inherited: true}
	var at time.Time
	var cpu, fd int64
	err := r.Scan(&e.TraceId, &e.SpanId, &at, &e.DurationNano, &e.Service, &e.Host, &e.Kind, &e.Cause, &e.Depth, &e.WeightMs, &e.Critical,
		&task.Pid, &task.Tid, &task.Name, &culprit.Pid, &culprit.Tid, &culprit.Name, &e.Resource, &cpu, &e.Syscall, &fd,
		&e.Detail, &e.Bytes, &e.Omitted, &business.Event, &business.Id, &business.Description, &e.Stack, &e.WakerStack)
	e.StartTimeUnixNano, e.Task, e.Culprit, e.Cpu, e.Fd = at.UnixNano(), rows.Known(task), rows.Known(culprit), unlessNegative(cpu), unlessNegative(fd)
	if business.Event != "" {
		e.Business = business
	}
	return e, err
}

func unlessNegative(n int64) *uint32 {
	if n < 0 {
		return nil
	}
	return new(uint32(n))
}
