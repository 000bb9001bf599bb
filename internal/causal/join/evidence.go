package join

import (
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// reach is how many socket calls are searched. An event loop reads every socket
// that is ready before it begins the first of their spans.
const reach = 96

// evidence is what speaks for a candidate beside its timing.
type evidence struct {
	method Method
	// inbound is the socket on which a server span's request came, at received.
	inbound  record.Object
	received record.Time
	// unread is how long the request had lain in that socket.
	unread time.Duration
}

// outweighs prefers the later request: a connection that is kept alive has been
// through other threads before.
func (e evidence) outweighs(other evidence) bool {
	if e.inbound != 0 && other.inbound != 0 {
		return e.received > other.received
	}
	return e.method > other.method
}

func (f *fit) evidenceFor(a lane.Actor) evidence {
	e := evidence{method: ByTiming}
	// The JVM numbers its threads from 1, as a container does.
	if a.Goroutine == 0 && f.language != "java" && f.span.ThreadID != 0 && f.span.ThreadID == int64(a.Thread.OwnTID) {
		e.method = ByThread
	}
	for c := range contextsIn(a.Thread, f.during) {
		if c.Trace() == f.span.Trace && c.Span() == f.span.ID {
			e.method = ByThread
			break
		}
	}
	switch f.span.Kind {
	case Server:
		f.findRequest(a, &e)
	case Client:
		if a.Goroutine == 0 && f.sentTraceparent(a.Thread) {
			e.method = ByTraceparent
		}
	case Internal:
	}
	return e
}

// contextsIn yields the spans that a thread's SDK put it in during an interval.
func contextsIn(thread *timeline.Thread, during timeline.Interval) iter.Seq[record.Context] {
	return func(yield func(record.Context) bool) {
		list := thread.Contexts()
		first := list.Search(during.From)
		for i := first; i < min(list.Len(), first+maxNeighbours) && list.Time(i) <= during.To; i++ {
			if c := (record.Context{Record: list.At(i)}); c.Trace() != [16]byte{} && !yield(c) {
				return
			}
		}
	}
}

// findRequest looks for the actor's receipt of a server span's request.
func (f *fit) findRequest(a lane.Actor, e *evidence) {
	if f.span.Parent == [8]byte{} && f.span.PeerPort == 0 {
		return
	}
	list := a.Thread.Transfers()
	end := list.Search(f.during.From.Add(f.slack + tolerance))
	for i := end - 1; i >= max(0, end-reach); i-- {
		t := record.Transfer{Record: list.At(i)}
		if t.IsSend() || t.Bytes() <= 0 {
			continue
		}
		method := BySocket
		socket := a.Thread.Process.Timeline().Socket(t.Socket())
		onPort := socket != nil && f.span.PeerPort != 0 && socket.Remote.Port() == f.span.PeerPort
		if trace, parent, ok := t.Traceparent(); ok && trace == f.span.Trace && parent == f.span.Parent &&
			(onPort || f.span.PeerPort == 0 || i == end-1) {
			method = ByTraceparent
		} else if !onPort || ok {
			continue
		}
		var room [4]lane.Actor
		if a.Goroutine == 0 || slices.ContainsFunc(lane.GoroutinesAt(room[:0], a.Thread, lane.After(t.Record)), a.Is) {
			*e = evidence{method, t.Socket(), t.End(), t.Duration()}
		}
		return
	}
}

// sentTraceparent reports whether a thread sent a client span's id.
func (f *fit) sentTraceparent(thread *timeline.Thread) bool {
	list := thread.Transfers()
	first := list.Search(f.during.From)
	for i := first; i < min(list.Len(), first+reach) && list.Time(i) <= f.during.To.Add(f.slack); i++ {
		t := record.Transfer{Record: list.At(i)}
		if trace, id, ok := t.Traceparent(); ok && t.IsSend() && trace == f.span.Trace && id == f.span.ID {
			return true
		}
	}
	return false
}

// lastAnswer returns when a thread last sent on a socket within the slack after
// the span's end, or 0. A Node server span ends after its response is written.
func (f *fit) lastAnswer(thread *timeline.Thread, socket record.Object) record.Time {
	list := thread.Transfers()
	var last record.Time
	for i := list.Search(f.during.To); i < list.Len() && list.Time(i) <= f.during.To.Add(f.slack); i++ {
		if t := (record.Transfer{Record: list.At(i)}); t.Socket() == socket {
			if !t.IsSend() {
				break // the next request
			}
			last = t.End()
		}
	}
	if f.language != "nodejs" {
		return 0
	}
	return last
}
