package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Bytes can reach a local socket this long after the call that sent them has returned.
const delivery = 200 * time.Microsecond

// mostTransfers bounds a search among those of a socket or a thread.
const mostTransfers = 256

// peer returns whoever has the other end of the socket of a wait, if it is watched.
// If it is not, it names it as the culprit where the kernel did.
func (p *Path) peer(s *Step) far {
	socket := p.Account.Timeline.Socket(s.Object)
	if socket == nil || s.Kind != record.Socket {
		return far{}
	}
	var to far
	switch mate := socket.Mate(); {
	case s.Cause != cause.NetAcceptQueue && s.Culprit != record.Party{} && p.Account.Timeline.Lacks(timeline.Untraced|timeline.Sockets, s.Interval):
		// Its socket calls may not all be on record, and the wake-up is.
	case s.Cause == cause.NetAcceptQueue:
		to = p.acceptor(s, socket, mate)
	case mate != nil && s.Cause == cause.NetPeer:
		to = p.answerer(s, mate)
	case mate != nil:
		to = p.reader(s, mate)
	}
	switch {
	case to.Thread != nil:
	case s.Culprit != record.Party{}:
		to = p.waker(s)
	default:
		s.Culprit = socket.Outsider
	}
	return to
}

// find returns the first send or receive from a position on, in a direction.
func find(transfers timeline.Records, from, direction int, send bool) (record.Transfer, bool) {
	for i, n := from, 0; i >= 0 && i < transfers.Len() && n < mostTransfers; i, n = i+direction, n+1 {
		if t := (record.Transfer{Record: transfers.At(i)}); t.IsSend() == send {
			return t, true
		}
	}
	return record.Transfer{}, false
}

func (p *Path) authorOf(r record.Record) far {
	if thread := p.Account.Timeline.Thread(r.PID(), r.TID(), r.End()); thread != nil {
		return actorAt(thread, lane.After(r), Socket)
	}
	return far{}
}

// answerer is whoever sent what a wait was for. If nothing has been sent, as when
// the wait timed out, whoever read the request is named, and not followed.
func (p *Path) answerer(s *Step, mate *timeline.Socket) far {
	transfers := mate.Transfers()
	next := transfers.Search(max(s.From, s.To.Add(-delivery)))
	answer, answered := find(transfers, next, 1, true)
	if !answered && next > 0 && transfers.Time(next-1) > s.From { // a wait whose end is known only roughly
		answer = record.Transfer{Record: transfers.At(next - 1)}
		answered = answer.IsSend()
	}
	if answered {
		next = transfers.Search(answer.End())
	}
	request, asked := find(transfers, next-1, -1, false)
	var to far
	switch {
	case answered:
		to = p.authorOf(answer.Record)
		to.answered = answer.End()
	case asked:
		if own := p.Account.Timeline.Socket(s.Object).Transfers(); own.Search(request.End()) == own.Search(s.To) || request.End() >= s.From {
			to = p.authorOf(request.Record)
		}
		to.opaque = true // it may have handed the request on
	}
	if to.serving = mate.Object; asked {
		to.asked = request.End()
	}
	return to
}

// reader is whoever made room for a send.
func (p *Path) reader(s *Step, mate *timeline.Socket) far {
	transfers := mate.Transfers()
	next := transfers.Search(max(s.From, s.To.Add(-delivery)))
	read, ok := find(transfers, next, 1, false)
	if !ok {
		if read, ok = find(transfers, next-1, -1, false); !ok {
			return far{}
		}
	}
	return p.authorOf(read.Record)
}

// acceptor is whoever took a connection from the accept queue. After an overflow
// the wait is for TCP's own timer, so the listener is named and not followed.
func (p *Path) acceptor(s *Step, socket, mate *timeline.Socket) far {
	if s.Wait.Record != nil && s.Wait.Is(record.HasWaker) && !socket.Local.IsValid() && s.Culprit != (record.Party{}) {
		return p.waker(s)
	}
	var full record.Object
	for i := range min(socket.Events().Len(), mostTransfers) {
		if event := (record.Connection{Record: socket.Events().At(i)}); event.Event() == record.Overflowed {
			full = event.Listener()
		}
	}
	to := p.firstUser(mate)
	for _, sibling := range socket.Siblings() {
		if to.Thread != nil || sibling.Events().Len() == 0 {
			continue
		}
		// Another listener may have had the port before.
		if event := (record.Connection{Record: sibling.Events().At(0)}); event.Event() == record.Accepted && event.Listener() == full {
			to = p.authorOf(event.Record)
		}
	}
	to.opaque = to.opaque || full != 0 || mate == nil
	return to
}

func (p *Path) firstUser(s *timeline.Socket) far {
	switch {
	case s == nil:
	case s.Events().Len() > 0 && record.Connection{Record: s.Events().At(0)}.Event() == record.Accepted:
		return p.authorOf(s.Events().At(0))
	case s.Transfers().Len() > 0:
		return p.authorOf(s.Transfers().At(0))
	}
	return far{}
}

// traceOf returns the trace that an actor was serving for most of an interval, if
// that is another than the span's own: by its joined spans, or else by the
// traceparent of the one request that it had read and not yet answered.
func (p *Path) traceOf(actor lane.Actor, during timeline.Interval) (trace [16]byte) {
	trace, known := p.spans.traceOf(actor, during)
	if !known {
		trace = requestOf(actor, during.From.Add(during.Duration()/2))
	}
	if trace == p.trace {
		return [16]byte{}
	}
	return trace
}

func requestOf(actor lane.Actor, at record.Time) (none [16]byte) {
	thread := actor.Thread
	transfers := thread.Transfers()
	for i := transfers.Search(at) - 1; i >= max(0, transfers.Search(at)-mostTransfers); i-- {
		t := record.Transfer{Record: transfers.At(i)}
		socket := thread.Process.Timeline().Socket(t.Socket())
		if socket == nil || !socket.Serves || !t.IsSend() && !t.IsRequest() {
			continue
		}
		trace, _, ok := t.Traceparent()
		if !ok || t.IsSend() || !actorAt(thread, lane.After(t.Record), Socket).Is(actor) {
			break
		}
		if answer, ok := find(socket.Transfers(), socket.Transfers().Search(t.End()), 1, true); ok && answer.End() < at {
			break // another thread has answered it
		}
		// An event loop that has polled since may have turned to any other.
		if actor.Goroutine != 0 || at.Sub(t.End()) < time.Minute && !lane.Polls(thread, timeline.Interval{From: t.End(), To: at}) {
			return trace
		}
		break
	}
	return none
}
