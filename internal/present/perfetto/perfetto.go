// Package perfetto writes a trace's timeline in the JSON Trace Event Format, which Perfetto opens.
package perfetto

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/storage/rows"
)

// event is an event of the Trace Event Format. Times are microseconds from the trace's start. They are whole,
// since a reader's rounding of fractions makes slices overlap that only touch.
type event struct {
	Phase    string         `json:"ph"`
	Name     string         `json:"name"`
	Category string         `json:"cat,omitempty"`
	PID      uint32         `json:"pid"`
	TID      uint32         `json:"tid"`
	Time     int64          `json:"ts"`
	Duration int64          `json:"dur,omitempty"`
	Scope    string         `json:"s,omitempty"`
	ID       int            `json:"id,omitempty"`
	Binding  string         `json:"bp,omitempty"`
	Args     map[string]any `json:"args,omitempty"`
}

func (e *event) end() int64 { return e.Time + e.Duration }

type timeline struct {
	origin int64
	tracks map[track][]*event
	names  map[process]string
}

// Write writes the spans, edges and events of one trace. Of the attributes it takes only the kernel's and the verdict's.
func Write(w io.Writer, b *rows.Batch) error {
	t := timeline{origin: min(earliest(b.Spans), earliest(b.Edges), earliest(b.Events)), tracks: map[track][]*event{}, names: map[process]string{}}
	byID := map[string]*event{}
	pids := pidsOf(b.Spans)
	for _, s := range b.Spans {
		p := process{host: s.Host, pid: cmp.Or(s.Task.GetPid(), pids[process{host: s.Host, service: s.Service}])}
		if p.pid == 0 {
			p.service = s.Service
		}
		t.names[p] = cmp.Or(t.names[p], s.Service)
		args := ours(s.Attributes)
		args["span_id"], args["service"] = s.SpanId, s.Service
		byID[s.SpanId] = t.add(track{process: p, kind: spans}, s.Name, s.StartTimeUnixNano, s.DurationNano, args)
	}
	for _, e := range b.Edges {
		byID[e.Id] = t.add(t.trackOf(e.Host, e.Service, e.Task, waits), e.Name, e.StartTimeUnixNano, e.DurationNano, ours(e.Attributes))
	}
	t.addEvents(b.Events)

	list := t.layOut()
	for n, e := range b.Edges {
		list = append(list, arrow(n+1, byID[e.ParentId], byID[e.Id])...)
	}
	about := map[string]string{}
	if len(b.Spans) > 0 {
		about["trace_id"], about["start_time"] = b.Spans[0].TraceId, time.Unix(0, t.origin).UTC().Format(time.RFC3339Nano)
	}
	// Perfetto knows the format by how the file begins.
	return json.NewEncoder(w).Encode(struct {
		Events []*event          `json:"traceEvents"`
		About  map[string]string `json:"otherData"`
	}{list, about})
}

// pidsOf gives each service on a node its pid, or 0 if it has several. That places the healthy spans and brief verdicts, which have no pid.
func pidsOf(list []*pb.Span) map[process]uint32 {
	pids := map[process]uint32{}
	for _, s := range list {
		service, pid := process{host: s.Host, service: s.Service}, s.Task.GetPid()
		if known, seen := pids[service]; pid != 0 && !seen {
			pids[service] = pid
		} else if pid != 0 && known != pid {
			pids[service] = 0
		}
	}
	return pids
}

func earliest[R rows.Row](list []R) int64 {
	first := int64(math.MaxInt64)
	for _, r := range list {
		first = min(first, r.GetStartTimeUnixNano())
	}
	return first
}

func ours(attributes *structpb.Struct) map[string]any {
	args := map[string]any{}
	for key, value := range attributes.GetFields() {
		if strings.HasPrefix(key, "kernel.") || strings.HasPrefix(key, "causal.") {
			args[key] = value.AsInterface()
		}
	}
	return args
}

func (t *timeline) trackOf(host, service string, task *pb.Task, k kind) track {
	p := process{host: host, pid: task.GetPid()}
	if p.pid == 0 {
		p.service = service
	}
	t.names[p] = cmp.Or(t.names[p], task.GetName(), p.service)
	return track{process: p, tid: task.GetTid(), thread: task.GetName(), kind: k}
}

func (t *timeline) add(on track, name string, start, duration int64, args map[string]any) *event {
	from := start - t.origin
	e := &event{Phase: "X", Name: name, Category: on.kind.String(), Time: from / 1000, Args: args}
	e.Duration = (from%1000 + duration) / 1000
	if e.Duration <= 0 {
		e.Phase, e.Scope, e.Duration = "i", "t", 0
	}
	t.tracks[on] = append(t.tracks[on], e)
	return e
}

func (t *timeline) addEvents(events []*pb.Event) {
	type identity struct {
		track
		name            string
		start, duration int64
	}
	seen := map[identity]bool{} // a slice is among the events of each span that it lies in
	for _, e := range events {
		on, name := t.trackOf(e.Host, e.Service, e.Task, states), strings.TrimSpace(e.Cause+" "+e.Syscall)
		if e.Kind == profile.SampleKind { // a sum over the span, with no time of its own
			continue
		} else if e.Kind != "wait" && e.Kind != "run" {
			on.kind, name = transfers, e.Kind+" "+e.Detail
		}
		id := identity{on, name, e.StartTimeUnixNano, e.DurationNano}
		if seen[id] {
			continue
		}
		seen[id] = true
		args := map[string]any{"span_id": e.SpanId, attr.Cause: e.Cause, attr.EdgeWeight: e.WeightMs, attr.EdgeCritical: e.Critical}
		for key, value := range map[string]any{
			attr.Resource: e.Resource, attr.CulpritName: e.Culprit.GetName(), attr.CulpritPID: e.Culprit.GetPid(),
			attr.CulpritTID: e.Culprit.GetTid(), attr.BlockBytes: e.Bytes, attr.EventsOmitted: e.Omitted,
		} {
			if value != "" && value != uint32(0) {
				args[key] = value
			}
		}
		if e.Cpu != nil {
			args[attr.CPU] = *e.Cpu
		}
		t.add(on, name, e.StartTimeUnixNano, e.DurationNano, args)
	}
}

// arrow leads from a wait to what was waited for. Each end binds to the slice that is open
// on its track, so it must lie inside both and at the edge of neither.
func arrow(id int, from, to *event) []*event {
	if from == nil || from.TID == to.TID {
		return nil
	}
	at := max(from.Time, to.Time) + 1
	if at+1 >= min(from.end(), to.end()) {
		return nil
	}
	return []*event{
		{Phase: "s", Name: "waits for", Category: "cause", ID: id, PID: from.PID, TID: from.TID, Time: at},
		{Phase: "f", Name: "waits for", Category: "cause", ID: id, PID: to.PID, TID: to.TID, Time: at + 1, Binding: "e"},
	}
}

func label(parts ...any) string { return strings.Join(strings.Fields(fmt.Sprintln(parts...)), " ") }
