package eventloop

import (
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxLoopSlices bounds the runs and waits of an awaited loop that are gone through, where it also
// serves others. A loop with more than that spends nearly all of them on other clients.
const maxLoopSlices = 1024

// AwaitedLane leaves out of a loop's time what it did for other clients. A thread that sleeps in
// epoll may be waiting for many things at once.
func (Runtime) AwaitedLane(buffer lane.Lane, a *lane.Awaited, during timeline.Interval, maxSlices int) (lane.Lane, bool) {
	if a.IsOwnThread || !a.Thread.UsesEpoll || !sleepsInEpoll(a.Thread, during) {
		return buffer, false
	}
	if isSparse(a.Thread, during) || isCoarsened(a.Thread, during) { // whom else it served is not on record
		return slices.DeleteFunc(buffer.AwaitedThread(a, during, min(maxSlices, maxLoopSlices)), func(p lane.Piece) bool {
			return p.MayHaveBlocked() || p.IsIdle() && record.Wait{Record: p.Slice}.Kind() != record.OtherObject
		}), true
	}
	serving, isServed := during, a.Asked != 0 && a.Answered != 0
	if isServed {
		serving = timeline.Interval{From: a.Asked, To: a.Answered}
	}
	switch others := a.OtherSockets(serving); {
	case others > 0 && isServed:
		served := laneOf(nil, request{Thread: a.Thread, Span: serving, Inbound: a.Serving, IsCrowded: true}).Clip(during)
		before := timeline.Interval{From: during.From, To: min(a.Asked, during.To)}
		return append(buffer.AwaitedThread(a, before, maxSlices), served...), true
	case others == lane.Several:
		l := slices.DeleteFunc(buffer.AwaitedThread(a, during, min(maxSlices, maxLoopSlices)), func(p lane.Piece) bool { return p.IsIdle() })
		for i := range l {
			l[i].Rule = peerBusyForAnyone
		}
		return l, true
	}
	return withoutTickers(buffer.AwaitedThread(a, during, maxSlices), during), true
}

// isCoarsened reports whether coarsening has taken out any of a thread's socket calls in an interval.
func isCoarsened(thread *timeline.Thread, during timeline.Interval) bool {
	if thread.Process.Grain(during.From) == 0 {
		return false
	}
	list := thread.Transfers()
	for i := list.Search(during.From) + 1; i < list.Len() && list.Time(i) <= during.To; i++ {
		if list.IsCut(i) {
			return true
		}
	}
	return false
}

// sleepsInEpoll reports whether a thread blocks in epoll in an interval. Of a long interval it looks
// only at maxLoopSlices runs and waits at either end.
func sleepsInEpoll(thread *timeline.Thread, during timeline.Interval) bool {
	list := thread.Slices()
	first, end := list.Search(during.From+1), min(list.Len(), list.Search(during.To)+1)
	for i := first; i < end; i++ {
		if i == first+maxLoopSlices {
			i = max(i, end-maxLoopSlices)
		}
		if p := (lane.Piece{Thread: thread, Slice: list.At(i)}); (p.IsIdle() || p.IsSum() && record.Sum{Record: p.Slice}.Polls()) && p.Slice.Start() < during.To {
			return true
		}
	}
	return false
}

// withoutTickers deals with a loop's sleeps that a timer ended in the course of a longer wait. They
// count as part of the next sleep that something else ended, and are dropped if that one is very short.
func withoutTickers(l lane.Lane, during timeline.Interval) lane.Lane {
	var last lane.Piece
	for i := len(l) - 1; i >= 0; i-- {
		switch p := &l[i]; {
		case !p.IsIdle():
		case !(record.Wait{Record: p.Slice}).Is(record.EndedByTimer):
			last = *p
		case last.Slice == nil:
		case last.Duration() >= rule.Part(minLastSleepShare, during.Duration()):
			p.To = min(p.To, record.Wait{Record: p.Slice}.Runnable())
			p.Slice, p.Rule = last.Slice, peerTickedWhileAwaiting
		default:
			p.To = p.From
		}
	}
	return l.Clip(during)
}
