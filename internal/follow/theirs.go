package follow

import (
	"slices"

	"github.com/underspan/underspan/internal/lane"
	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/timeline"
)

// laneOf appends what the far end of an edge did during a wait, as far as that
// kept the wait from ending.
func laneOf(l lane.Lane, to far, during timeline.Interval) lane.Lane {
	if to.Goroutine != 0 {
		return l.Visit(to.Actor, during)
	}
	l = l.Thread(to.Thread, during, 0)
	if awaitsAny := func(p lane.Piece) bool { return p.AwaitsAny() }; to.edge == Socket && slices.ContainsFunc(l, awaitsAny) && otherSockets(to, during) > 1 {
		l = slices.DeleteFunc(l, awaitsAny) // any of them may be for another client
	}
	if to.edge == Runtime || !slices.ContainsFunc(l, func(p lane.Piece) bool { return p.IsIdle() }) {
		return l
	}
	if l.IsSparse() { // whom else it served is not on record
		return slices.DeleteFunc(l, func(p lane.Piece) bool {
			return p.IsIdle() && record.Wait{Record: p.Slice}.Kind() != record.OtherObject
		})
	}
	// A thread that sleeps in epoll may be waiting for many things at once.
	serving := timeline.Interval{From: to.asked, To: to.answered}
	if to.asked == 0 || to.answered == 0 {
		serving = during
	}
	switch others := otherSockets(to, serving); {
	case others > 0 && to.asked != 0 && to.answered != 0:
		request := lane.Request{Thread: to.Thread, Span: serving, Inbound: to.serving, Crowded: true}
		served := lane.Loop(lane.Lane(nil).Thread(to.Thread, serving, 0), request).Clip(during)
		return append(l.Clip(timeline.Interval{From: during.From, To: min(to.asked, during.To)}), served...)
	case others > 1:
		l = slices.DeleteFunc(l, func(p lane.Piece) bool { return p.IsIdle() })
		for i := range l {
			l[i].Doubt = 0.3
		}
		return l
	}
	return withoutTickers(l, during)
}

// otherSockets counts, up to two, those that a thread used beside the one by which
// it serves the wait.
func otherSockets(to far, during timeline.Interval) int {
	var first record.Object
	transfers := to.Thread.Transfers()
	from := transfers.Search(during.From)
	for i := from; i < transfers.Len() && transfers.Time(i) <= during.To; i++ {
		switch socket := (record.Transfer{Record: transfers.At(i)}).Socket(); {
		case i-from > 4*mostTransfers:
			return 2
		case socket == to.serving || socket == first:
		case first != 0:
			return 2
		default:
			first = socket
		}
	}
	if first != 0 {
		return 1
	}
	return 0
}

// withoutTickers deals with timers that only interrupt a longer wait: they go with
// the sleep in epoll that something else ended, unless that is too short to trust.
func withoutTickers(l lane.Lane, during timeline.Interval) lane.Lane {
	var last lane.Piece
	for i := len(l) - 1; i >= 0; i-- {
		switch p := &l[i]; {
		case !p.IsIdle():
		case !(record.Wait{Record: p.Slice}).Is(record.EndedByTimer):
			last = *p
		case last.Slice == nil:
		case 20*last.Duration() >= during.Duration():
			p.To = min(p.To, record.Wait{Record: p.Slice}.Runnable())
			p.Slice, p.Doubt = last.Slice, 0.2
		default:
			p.To = p.From
		}
	}
	return l.Clip(during)
}
