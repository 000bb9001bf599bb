package join

import (
	"iter"
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxSearchedCalls bounds the socket calls that are searched for a span's own. An event loop reads every socket
// that is ready before it begins the first of their spans.
const maxSearchedCalls = 96

// evidence is what speaks for a candidate beside its timing.
type evidence struct {
	method Method
	// inbound is the socket on which a server span's request came, and received is when it was read.
	inbound  record.Object
	received record.Time
	request  record.Transfer
}

// outweighs prefers the stronger method. Of two actors that both read from the span's connection,
// it prefers the later: a connection that is kept alive has been through other threads before.
func (e evidence) outweighs(other evidence) bool {
	if e.inbound != 0 && other.inbound != 0 {
		return e.received > other.received
	}
	return e.method > other.method
}

func (s *search) evidenceFor(a lane.Actor) evidence {
	e := evidence{method: ByTiming}
	if a.Task == 0 && !s.runtimes.OwnThreadIDs && s.span.ThreadID != 0 && s.span.ThreadID == int64(a.Thread.OwnTID) {
		e.method = ByThread
	}
	for c := range contextsIn(a.Thread, s.view.Interval) {
		if c.Trace() == s.span.Trace && c.Span() == s.span.ID {
			e.method = ByThread
			break
		}
	}
	switch s.span.Kind {
	case Server:
		s.findRequest(a, &e)
	case Client:
		if a.Task == 0 && s.sentTraceparent(a.Thread) {
			e.method = ByTraceparent
		}
	case Internal:
	}
	return e
}

// contextsIn yields the span contexts that a thread's SDK published during an interval.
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

// mayMatchRequest reports whether a span has anything by which to recognise its request.
func (s *Span) mayMatchRequest() bool { return s.Parent != [8]byte{} || s.PeerPort != 0 }

// findRequest looks for the actor's receipt of a server span's request.
func (s *search) findRequest(a lane.Actor, e *evidence) {
	if !s.span.mayMatchRequest() {
		return
	}
	list := a.Thread.Transfers()
	end := list.Search(s.view.From.Add(s.slack + clockTolerance))
	for i := end - 1; i >= max(0, end-maxSearchedCalls); i-- {
		t := record.Transfer{Record: list.At(i)}
		if t.IsSend() || t.Bytes() <= 0 {
			continue
		}
		method := BySocket
		socket := a.Thread.Process.Timeline().Socket(t.Socket())
		onPort := socket != nil && s.span.PeerPort != 0 && socket.Remote.Port() == s.span.PeerPort
		if trace, parent, ok := t.Traceparent(); ok && trace == s.span.Trace && parent == s.span.Parent &&
			(onPort || s.span.PeerPort == 0 || i == end-1) {
			method = ByTraceparent
		} else if !onPort || ok {
			continue
		}
		if a.Task == 0 || s.madeCall(a, t) && (method == ByTraceparent || !s.isAnswered(socket, t)) {
			*e = evidence{method, t.Socket(), t.End(), t}
		}
		return
	}
}

// findRequestInProcess looks for the receipt of a server span's request by any thread, for a span whose actor is not known.
func (s *search) findRequestInProcess(m *Match) {
	if s.span.Kind != Server || m.Process.IsGo {
		return
	}
	var e evidence
	var seen []record.TID
	for run := range m.Process.Runs(timeline.Interval{From: m.From.Add(-maxReadToSpan), To: m.From.Add(s.slack)}) {
		if thread := m.Process.Thread(run.TID()); thread != nil && e.inbound == 0 && !slices.Contains(seen, run.TID()) {
			seen = append(seen, run.TID())
			s.findRequest(lane.Actor{Thread: thread}, &e)
		}
	}
	m.inbound, m.request = e.inbound, e.request
}

// madeCall reports whether a task may have been the one that made a socket call on its thread.
func (s *search) madeCall(task lane.Actor, t record.Transfer) bool {
	s.readers = lane.TasksOn(s.readers[:0], task.Thread, runtimes.After(t.Record))
	return slices.ContainsFunc(s.readers, task.Is) || lane.Caller(task.Thread, t.Record) == task && s.runtimes.Tasks == nil
}

// sentTraceparent reports whether a thread sent a client span's id.
func (s *search) sentTraceparent(thread *timeline.Thread) bool {
	list := thread.Transfers()
	first := list.Search(s.view.From)
	for i := first; i < min(list.Len(), first+maxSearchedCalls) && list.Time(i) <= s.view.To.Add(s.slack); i++ {
		t := record.Transfer{Record: list.At(i)}
		if trace, id, ok := t.Traceparent(); ok && t.IsSend() && trace == s.span.Trace && id == s.span.ID {
			return true
		}
	}
	return false
}

// lastReply returns when a thread last sent on a socket within the slack after
// the span's end, or 0.
func (s *search) lastReply(thread *timeline.Thread, socket record.Object) record.Time {
	list := thread.Transfers()
	var last record.Time
	for i := list.Search(s.view.To); i < list.Len() && list.Time(i) <= s.view.To.Add(s.slack); i++ {
		if t := (record.Transfer{Record: list.At(i)}); t.Socket() == socket {
			if !t.IsSend() {
				break // the next request
			}
			last = t.End()
		}
	}
	return last
}
