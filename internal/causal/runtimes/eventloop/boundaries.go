package eventloop

import (
	"cmp"
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// owner is whose a turn is, from the side of the request whose lane is being built.
type owner uint8

const (
	nobody owner = iota
	ours
	theirs
)

// claim says whose a turn is. A weak claim gives way to any other.
type claim struct {
	owner owner
	weak  bool
	trace [16]byte
}

// boundary is a moment at which the loop may have turned to another request.
type boundary struct {
	at            record.Time
	before, after claim           // on the turns on either side
	poll          bool            // the loop returns from epoll
	unowned       bool            // the loop reads bytes that may be meant for any request
	first         bool            // the transfer is its connection's first, and has no traceparent
	skip          bool            // the boundaries from here to the next are passed over
	idle          record.Wait     // the loop sleeps from here on
	transfer      record.Transfer // a call on a socket by which the process is a client
}

// boundaries appends, in order, those that lie in a window. If the window reaches the end of the
// span, that end is the last boundary.
func (s *scan) boundaries(list []boundary, window timeline.Interval) []boundary {
	first, isLast := len(list), window.To >= s.Span.To
	if isLast {
		window.To = s.Span.To.Add(s.Slack) + 1
	}
	add := func(b boundary) {
		if window.From <= b.at && b.at < window.To {
			list = append(list, b)
		}
	}
	var polled record.Time
	for p := range lane.PiecesOf(s.Thread, timeline.Interval{From: window.From.Add(-maxPollReturn), To: window.To}.Clip(s.Span)) {
		if at, ok := p.Polled(); ok && p.IsSum() {
			add(boundary{at: at, skip: true})
			add(boundary{at: p.To})
		} else if ok && p.Slice.Type() == record.TypeWait {
			add(boundary{at: at, idle: record.Wait{Record: p.Slice}})
			polled = p.To
			add(boundary{at: polled, poll: true})
		} else if ok && at.Sub(polled) > maxPollReturn {
			polled = at
			add(boundary{at: at, poll: true})
		}
	}
	if s.Marks != nil {
		s.marks = s.Marks(s.marks[:0], timeline.Interval{From: window.From, To: window.To.Add(maxMarkLag)})
		for _, m := range s.marks {
			add(s.boundaryAtMark(m))
		}
	}
	transfers, until := s.Thread.Transfers(), min(window.To, s.Span.To.Add(s.Slack))
	for i := transfers.Search(max(window.From, s.Span.From+1)); i < transfers.Len() && transfers.Time(i) < until; i++ {
		if b, ok := s.boundaryAtTransfer(record.Transfer{Record: transfers.At(i)}); ok {
			add(b)
		}
	}
	s.addCuts(window, add)
	slices.SortStableFunc(list[first:], func(a, b boundary) int { return cmp.Compare(a.at, b.at) })
	if !isLast {
		return list
	}

	// With a coarse clock, the span may really have ended after another request's turn.
	end := boundary{at: s.Span.To, before: claim{owner: ours}}
	inside, _ := slices.BinarySearchFunc(list[first:], s.Span.To, func(b boundary, t record.Time) int { return cmp.Compare(b.at, t) })
	if slices.ContainsFunc(list[first+inside:], func(b boundary) bool { return b.before.owner == theirs }) {
		end.before = claim{}
	}
	return append(list[:first+inside], end)
}

// addCuts adds a skip where coarsening has taken out socket calls, and with them the boundaries of other requests' turns.
func (r *request) addCuts(window timeline.Interval, add func(boundary)) {
	if r.Thread.Process.Grain(window.From) == 0 {
		return
	}
	transfers := r.Thread.Transfers()
	for i := transfers.Search(window.From); i < transfers.Len() && (i == 0 || transfers.Time(i-1) < window.To); i++ {
		if !transfers.IsCut(i) {
			continue
		}
		from := r.Span.From
		if i > 0 {
			from = max(from, transfers.Time(i-1))
		}
		add(boundary{at: from + 1, skip: true})
	}
}

func (r *request) boundaryAtMark(m runtimes.Mark) boundary {
	c := claim{owner: theirs, trace: m.Trace}
	if m.Own {
		c.owner = ours
	} else if m.Unsure {
		c = claim{}
	}
	b := boundary{at: m.At, after: c}
	// A coarse clock can put the mark in the sleep that followed its turn.
	if m.At < r.Span.To {
		list := r.Thread.Slices()
		if i := list.Search(m.At + 1); i < list.Len() {
			if p := (lane.Piece{Thread: r.Thread, Slice: list.At(i)}); p.IsIdle() && p.Slice.Start() <= m.At {
				b.at = max(r.Span.From, p.Slice.Start()-1)
			}
		}
	}
	if m.IsEnd {
		b.before, b.after.weak = c, !m.Own
	}
	return b
}

// boundaryAtTransfer reports false for a socket call that says nothing about requests.
func (r *request) boundaryAtTransfer(t record.Transfer) (boundary, bool) {
	socket := r.Thread.Process.Timeline().Socket(t.Socket())
	b := boundary{at: t.End()}
	trace, _, traced := t.Traceparent()
	c := claim{owner: theirs, trace: trace}
	switch {
	case !socket.HasPeer():
		b.unowned = true // a loop's workers signal it through a socket pair
		return b, !t.IsSend()
	case socket.Remote == r.Collector && r.Collector.IsValid():
		return b, false // the SDK's export is no request's call
	case !socket.Serves:
		b.transfer = t
		if !traced {
			b.first = socket.Local.IsValid() && socket.IsStream && socket.Transfers().Search(t.End()) == 0
			return b, true
		}
		if trace == r.Trace {
			c.owner = ours
		}
		b.before, b.after = c, c
		return b, true
	case t.Socket() == r.Inbound:
		c.owner = ours
	}
	c.weak = r.Inbound == 0
	if c.weak && (t.IsSend() || t.End() <= r.Span.From.Add(r.Slack)) {
		return b, true // it may be the request's own response, or by a coarse clock the request itself
	}
	b.after = c
	if t.IsSend() {
		b.before, b.after.weak = c, true
	}
	return b, true
}
