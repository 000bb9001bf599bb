package eventloop

import (
	"net/netip"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// request is a span on a loop, or a peer's handling of a call that has no span.
type request struct {
	Thread *timeline.Thread
	Span   timeline.Interval
	// Slack is how much later than Span the span may really lie.
	Slack time.Duration
	// IsCoarse is set if its SDK cuts times to the millisecond.
	IsCoarse bool
	Trace    [16]byte
	// Inbound is the socket on which the request came, or 0.
	Inbound record.Object
	// Marks, if set, appends the starts and ends of other spans that lie in an interval.
	Marks func([]runtimes.Mark, timeline.Interval) []runtimes.Mark
	// OwnMarks has, in order, the moments of the marks that are the request's own.
	OwnMarks []record.Time
	// Calls are the request's client spans.
	Calls []timeline.Interval
	// IsCrowded is set if other requests are known to be open meanwhile.
	IsCrowded bool
	// Collector is where the process sends its spans, if that is known.
	Collector netip.AddrPort
}

// laneOf builds a request's lane in buffer's memory.
func laneOf(buffer lane.Lane, r request) lane.Lane {
	if r.Inbound == 0 {
		r.Inbound = r.inferInbound()
	}
	found := scans.Get().(*scan)
	defer found.release()
	found.request = r
	found.run()
	found.calls = r.withLateAnswers(r.withEarlyCalls(found.calls))
	s := suspension{request: &found.request, calls: found.calls}
	l, since := buffer[:0], 0 // since is the first turn after the request's last
	for i := range found.turns {
		if t := &found.turns[i]; t.owner == ours {
			l, since = s.cover(l, found.turns[since:i]).ThreadByRule(r.Thread, t.Interval, t.rule), i+1
		}
	}
	return s.cover(l, found.turns[since:])
}

// inferInbound returns the only socket that was read just before the span began and first
// written as it ended, or 0.
func (r *request) inferInbound() (only record.Object) {
	transfers := r.Thread.Transfers()
	replying := timeline.Interval{From: r.Span.To.Add(-maxReplyOffset), To: r.Span.To.Add(maxReplyOffset + r.Slack)}
	for i := transfers.Search(replying.From); i < transfers.Len() && transfers.Time(i) <= replying.To; i++ {
		reply := record.Transfer{Record: transfers.At(i)}
		socket := r.Thread.Process.Timeline().Socket(reply.Socket())
		if !reply.IsSend() || !socket.HasPeer() || !socket.Serves || reply.Socket() == only {
			continue
		}
		calls := socket.Transfers()
		last := calls.Search(reply.End()) - 1
		for j := last; j >= max(0, last-maxSocketCalls) && calls.Time(j) >= r.Span.From.Add(-maxParseTime); j-- {
			earlier := record.Transfer{Record: calls.At(j)}
			if earlier.IsSend() && earlier.End() < replying.From {
				break
			} else if earlier.IsSend() || earlier.End() > r.Span.From.Add(r.Slack) {
				continue
			}
			if only != 0 {
				return 0
			}
			only = reply.Socket()
			break
		}
	}
	return only
}

// withEarlyCalls adds the trace's calls that a coarse clock puts before the span's start.
func (r *request) withEarlyCalls(calls []call) []call {
	if !r.IsCoarse {
		return calls
	}
	sends := r.Thread.Process.Sends(r.Trace)
	for i := sends.Search(r.Span.From.Add(-runtimes.MaxSlack)); i < sends.Len() && sends.Time(i) <= r.Span.From; i++ {
		if t := (record.Transfer{Record: sends.At(i)}); t.TID() == r.Thread.TID {
			answer, _ := r.nextOn(t.Socket(), r.Span.From+1, isReceive)
			calls = append(calls, call{socket: t.Socket(), sent: t.End(), answer: answer})
		}
	}
	return calls
}

// withLateAnswers gives calls the answers that a coarse clock puts after the span's end.
func (r *request) withLateAnswers(calls []call) []call {
	transfers := r.Thread.Transfers()
	for i := transfers.Search(r.Span.To); i < transfers.Len() && transfers.Time(i) <= r.Span.To.Add(r.Slack); i++ {
		t := record.Transfer{Record: transfers.At(i)}
		for c := range calls {
			if calls[c].answer.Record == nil && calls[c].socket == t.Socket() && !t.IsSend() {
				calls[c].answer = t
			}
		}
	}
	return calls
}
