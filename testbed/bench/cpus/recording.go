package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
	"github.com/underspan/underspan/internal/model/timeline"
)

// trace is all that was recorded.
type trace struct {
	records    []record.Record
	wallOffset time.Duration
	answers    map[pcommon.TraceID]string
	spans      []ptrace.Span
}

// recording is one process for one period, ready to be repeated. Its tasks are numbered from 0, and
// the goroutines and sockets that need a new id in each period have the bit shortLived.
type recording struct {
	timeline.Interval
	// records are in the order in which they were written.
	records  []byte
	switches int
	// spans are those of the slow requests, in kernel time.
	spans   []ptrace.Span
	answers map[pcommon.TraceID]string
}

// announcement is the key of a task, name or endpoints record.
type announcement struct {
	record.Type
	id uint64
}

func announces(r record.Record) (announcement, bool) {
	switch r.Type() {
	case record.TypeTask:
		return announcement{r.Type(), uint64(r.TID())}, true
	case record.TypeName, record.TypeEndpoints:
		return announcement{r.Type(), le.Uint64(r[layout.AtNameObject:])}, true
	default:
		return announcement{}, false
	}
}

// announcements has the latest of each. The probes send them again every few seconds.
type announcements map[announcement]record.Record

func (a announcements) note(r record.Record) {
	if key, is := announces(r); is {
		a[key] = r
	}
}

// at returns copies with a new time, names first.
func (a announcements) at(now record.Time) (records []record.Record) {
	for _, r := range a {
		r = bytes.Clone(r)
		setTimes(r, now, now)
		records = append(records, r)
	}
	slices.SortFunc(records, func(a, b record.Record) int { return int(b.Type()) - int(a.Type()) })
	return records
}

var le = binary.LittleEndian

func setTimes(r record.Record, start, end record.Time) {
	le.PutUint64(r[layout.AtHeaderTime:], uint64(end))
	le.PutUint64(r[layout.AtHeaderDuration:], uint64(end-start))
}

// cut returns the period of a process that begins at a moment.
func (t *trace) cut(pid record.PID, began time.Time, withSpans bool) *recording {
	from := record.Time(began.UnixNano()).Add(-t.wallOffset)
	out := &recording{Interval: timeline.Interval{From: from, To: from.Add(period)}, answers: map[pcommon.TraceID]string{}}
	owned := t.ownedBy(pid)
	known := announcements{}
	var records []record.Record
	for _, r := range owned {
		if r.End() < out.From {
			known.note(r)
		} else if r.End() < out.To {
			records = append(records, bytes.Clone(r))
		}
	}
	out.switches = joinEnds(records)
	records = append(known.at(from), records...)
	renumber(records, pid, shortLivedIn(owned, from))
	for _, r := range records {
		out.records = append(out.records, r...)
	}
	for _, span := range t.spans {
		start, end := record.Time(span.StartTimestamp()).Add(-t.wallOffset), record.Time(span.EndTimestamp()).Add(-t.wallOffset)
		if withSpans && out.Contains(start) {
			out.spans = append(out.spans, moved(span, start, end))
			out.answers[span.TraceID()] = t.answers[span.TraceID()]
		}
	}
	return out
}

func moved(span ptrace.Span, start, end record.Time) ptrace.Span {
	out := ptrace.NewSpan()
	span.CopyTo(out)
	out.SetStartTimestamp(pcommon.Timestamp(start))
	out.SetEndTimestamp(pcommon.Timestamp(end))
	return out
}

// ownedBy returns the records of a process and of its sockets, and all names.
func (t *trace) ownedBy(pid record.PID) (owned []record.Record) {
	sockets := map[uint64]bool{}
	for _, r := range t.records {
		if at := socketField(r); at != 0 && r.PID() == pid {
			sockets[le.Uint64(r[at:])] = true
		}
	}
	for _, r := range t.records {
		at := socketField(r)
		if r.PID() == pid || r.Type() == record.TypeName || r.PID() == 0 && at != 0 && sockets[le.Uint64(r[at:])] {
			owned = append(owned, r)
		}
	}
	return owned
}

// joinEnds makes each thread's first slice begin where its last one of the period before ends. A
// run is never made longer. It returns the number of switches: each ends one wait.
func joinEnds(records []record.Record) (switches int) {
	first, last := map[record.TID]record.Record{}, map[record.TID]record.Time{}
	for _, r := range records {
		if r.Type() != record.TypeRun && r.Type() != record.TypeWait {
			continue
		}
		if r.Type() == record.TypeWait {
			switches++
		}
		if first[r.TID()] == nil {
			first[r.TID()] = r
		}
		last[r.TID()] = r.End()
	}
	for tid, r := range first {
		start := last[tid].Add(-period)
		if r.Type() == record.TypeRun {
			start = max(start, r.Start())
		}
		setTimes(r, start, r.End())
	}
	return switches
}

// object is a goroutine or a socket.
type object struct {
	isSocket bool
	id       uint64
}

func eachObject(r record.Record, visit func(o object, field []byte)) {
	if at := socketField(r); at != 0 {
		visit(object{true, le.Uint64(r[at:])}, r[at:])
	}
	for _, at := range goroutineFields(r) {
		visit(object{false, le.Uint64(r[at:])}, r[at:])
	}
}

// maxIDLag is how far a new goroutine's id may be under the highest so far: each P takes 16 ids at once.
const maxIDLag = 64

// shortLivedIn tells the goroutines and sockets that come and go within a period. The runtime's own goroutines
// may be seen just as briefly, but their ids are old.
func shortLivedIn(records []record.Record, from record.Time) func(object) bool {
	lives := map[object]timeline.Interval{}
	var newest uint64
	for _, r := range records {
		eachObject(r, func(o object, _ []byte) {
			lives[o] = timeline.Interval{From: cmp.Or(lives[o].From, r.End()), To: r.End()}
			if !o.isSocket && r.End() < from {
				newest = max(newest, o.id)
			}
		})
	}
	return func(o object) bool {
		return o.id != 0 && lives[o].Duration() < period/2 && (o.isSocket || o.id+maxIDLag > newest)
	}
}

func renumber(records []record.Record, pid record.PID, isShortLived func(object) bool) {
	tasks := map[uint32]uint32{uint32(pid): 0}
	for _, r := range records {
		if _, known := tasks[uint32(r.TID())]; !known && r.PID() == pid {
			tasks[uint32(r.TID())] = uint32(len(tasks))
		}
	}
	for _, r := range records {
		for _, at := range taskFields(r) {
			for _, field := range [][]byte{r[at:], r[at+4:]} {
				id, isOwn := tasks[le.Uint32(field)]
				if !isOwn {
					id = le.Uint32(field) | foreign
				}
				le.PutUint32(field, id)
			}
		}
		eachObject(r, func(o object, field []byte) {
			if isShortLived(o) {
				le.PutUint64(field, o.id|shortLived)
			}
		})
	}
}

// stretched returns a recording that stands still in its middle, until its slow requests last a given time.
func (r *recording) stretched(lasts time.Duration) *recording {
	middle := r.From.Add(period / 2)
	later := func(t record.Time) record.Time {
		if t > middle {
			return t.Add(lasts - slowFor)
		}
		return t
	}
	out := &recording{Interval: timeline.Interval{From: r.From, To: later(r.To)}, answers: maps.Clone(r.answers)}
	known, resumed := announcements{}, false
	for each, rest, err := record.Next(bytes.Clone(r.records)); err == nil; each, rest, err = record.Next(rest) {
		if each.End() > middle && !resumed {
			resumed = true
			for _, again := range known.at(later(each.End())) {
				out.records = append(out.records, again...)
			}
		}
		known.note(each)
		setTimes(each, later(each.Start()), later(each.End()))
		moveDue(each, later)
		out.records = append(out.records, each...)
	}
	for _, span := range r.spans {
		out.spans = append(out.spans, moved(span, later(record.Time(span.StartTimestamp())), later(record.Time(span.EndTimestamp()))))
	}
	return out
}
