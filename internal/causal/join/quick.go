package join

import (
	"slices"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// While short spans are shed, the probes record the socket calls and the goroutines of only a few of a Go
// server's quick requests. The goroutine that was last seen on a thread then seems to have run all the others.

// IsQuick reports whether the span is so short that the probes may have left out its request.
func (m *Match) IsQuick() bool { return m.AmongQuick && m.Duration() < MaxQuickRequest }

// MayBeQuick reports whether a span's match may be a quick one, without examining the span.
func (b *Batch) MayBeQuick(i int) bool {
	s := &b.Spans[i]
	if s.Duration() >= MaxQuickRequest || !slices.ContainsFunc(b.who.processes, func(p *timeline.Process) bool { return p.IsGo }) {
		return false
	}
	at, _ := place(b.timeline, s)
	return at.shed&timeline.ShortSpans != 0
}

// isUnrecorded reports whether a quick span lacks the records that tie it to a goroutine. A server
// span needs the receipt of its own request.
func (m *Match) isUnrecorded(s *Span) bool {
	if s.Kind == Server {
		return m.inbound == 0
	}
	return m.Method <= ByProcess
}

// shed leaves a quick span only its process.
func (m *Match) shed() {
	*m = Match{Method: ByProcess, Reason: cause.Shed, Interval: m.Interval, Process: m.Process, AmongQuick: true}
}

// shedInsideUnrecorded sheds the quick spans of a trace that lie inside a request which is not on record.
func (b *Batch) shedInsideUnrecorded(trace []int) {
	for _, i := range trace {
		if m := &b.Matches[i]; !m.IsQuick() || m.Method <= ByProcess || b.Spans[i].Kind == Server {
			continue
		}
		for outer := range b.Ancestors(i) {
			if m := &b.Matches[outer]; b.Spans[outer].Kind == Server && m.IsQuick() && m.Reason == cause.Shed {
				b.Matches[i].shed()
				break
			}
		}
	}
}

// nextSend returns when a socket next sent after a moment, or 0 if it did not within a bounded number of calls.
func nextSend(socket *timeline.Socket, after record.Time) record.Time {
	list := socket.Transfers()
	first := list.Search(after + 1)
	for i := first; i < min(list.Len(), first+maxSearchedCalls); i++ {
		if (record.Transfer{Record: list.At(i)}).IsSend() {
			return list.Time(i)
		}
	}
	return 0
}

// isAnswered reports whether a request had been answered when the span began, while quick requests
// are left out. The span's own request is then a later one on the connection, and is not on record.
func (s *search) isAnswered(socket *timeline.Socket, request record.Transfer) bool {
	if s.view.Missing&timeline.ShortSpans == 0 || socket == nil {
		return false
	}
	answered := nextSend(socket, request.End())
	return answered != 0 && answered < s.view.From
}
