package follow

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A loop's sleeps are looked for among this many of its slices, and a peer with more is busy.
const mostLoopSlices = 1024

// laneOf returns, in buffer's memory, what the far end of an edge did during a wait, as far as that
// kept the wait from ending. It is empty if that would take more than a number of slices.
func laneOf(buffer lane.Lane, to far, during timeline.Interval, most int) lane.Lane {
	l := buffer[:0]
	if to.Goroutine != 0 {
		if seen := to.Thread.Process.Sightings(to.Goroutine); seen.Search(during.To)-seen.Search(during.From) > most {
			return l
		}
		return l.Visit(to.Actor, during)
	}
	// A thread that sleeps in epoll may be waiting for many things at once.
	onLoop := to.edge != Runtime && lane.SleepsInPoll(to.Thread, during, mostLoopSlices)
	isSparse := onLoop && lane.IsSparse(to.Thread, during) // whom else it served is not on record
	serving, isServed := timeline.Interval{From: to.asked, To: to.answered}, to.asked != 0 && to.answered != 0
	if !isServed {
		serving = during
	}
	others := 0
	if onLoop && !isSparse {
		others = otherSockets(to, serving)
	}
	if others > 0 && isServed {
		served := lane.Loop(nil, lane.Request{Thread: to.Thread, Span: serving, Inbound: to.serving, Crowded: true}).Clip(during)
		return append(threadLane(l, to, timeline.Interval{From: during.From, To: min(to.asked, during.To)}, most), served...)
	}
	if isSparse || others > 1 {
		most = min(most, mostLoopSlices) // with more, nearly all are for other clients
	}
	switch l = threadLane(l, to, during, most); {
	case !onLoop:
		return l
	case isSparse:
		return slices.DeleteFunc(l, func(p lane.Piece) bool {
			return p.IsIdle() && record.Wait{Record: p.Slice}.Kind() != record.OtherObject
		})
	case others > 1:
		l = slices.DeleteFunc(l, func(p lane.Piece) bool { return p.IsIdle() })
		for i := range l {
			l[i].Doubt = 0.3
		}
		return l
	}
	return withoutTickers(l, during)
}

// threadLane appends the slices of a far end's thread, unless they are more than a number.
func threadLane(l lane.Lane, to far, during timeline.Interval, most int) lane.Lane {
	if list := to.Thread.Slices(); list.Search(during.To)-list.Search(during.From) > most {
		return l
	}
	l = l.Thread(to.Thread, during, 0)
	if awaitsAny := func(p lane.Piece) bool { return p.AwaitsAny() }; to.edge == Socket && slices.ContainsFunc(l, awaitsAny) && otherSockets(to, during) > 1 {
		l = slices.DeleteFunc(l, awaitsAny) // any of them may be for another client
	}
	return l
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
