package account

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// The record of a poll of several descriptors, such as libcurl makes, does not say what the wait was
// for. Nor does that of a wait for io_uring. The thread's connects, socket calls and block requests do.

// maxDials bounds the slow connects that one wait is compared with.
const maxDials = 64

// subjectOf works out what a piece for which [lane.Piece.AwaitsAny] holds was for. It returns a rule, or
// nil if none fits, and the socket if the wait was for one. until is the end of the piece's lane.
func (a *Account) subjectOf(p *lane.Piece, until record.Time) (*rule.Rule, record.Object) {
	w := record.Wait{Record: p.Slice}
	if a.table.Class(w.Syscall()) == syscalls.Completions && endsWithBlock(p.Thread, w) {
		return anyEndedByBlock, 0
	}
	if socket, ok := dialedDuring(p.Thread, w); ok {
		return anyDuringConnect, socket
	}
	socket, by := a.calledDuring(p.Thread, w, until)
	if socket == nil || socket.Serves {
		return nil, 0
	}
	return by, socket.Object
}

func endsWithBlock(thread *timeline.Thread, w record.Wait) bool {
	blocks := thread.Blocks()
	i := blocks.Search(max(w.Start(), w.Runnable().Add(-maxReadDelay)))
	return !w.Is(record.EndedByTimer) && i < blocks.Len() && blocks.Time(i) <= w.Runnable().Add(maxWakeUpDelay)
}

// dialedDuring returns a socket that the thread was connecting throughout a wait.
func dialedDuring(thread *timeline.Thread, w record.Wait) (record.Object, bool) {
	dials := thread.Process.Dials()
	first := dials.Search(w.Runnable().Add(-maxWakeUpDelay))
	for i := first; i < min(dials.Len(), first+maxDials); i++ {
		if dial := (record.Connection{Record: dials.At(i)}); dial.TID() == thread.TID && dial.Start() <= w.Start() {
			return dial.Socket(), true
		}
	}
	return 0, false
}

// calledDuring returns the socket that a wait was for, by the thread's socket calls before and after it, or nil.
func (a *Account) calledDuring(thread *timeline.Thread, w record.Wait, until record.Time) (socket *timeline.Socket, by *rule.Rule) {
	transfers := thread.Transfers()
	i := transfers.Search(w.End())
	var last record.Transfer
	if i > 0 {
		last = record.Transfer{Record: transfers.At(i - 1)}
		socket = a.Timeline.Socket(last.Socket())
	}
	if i < transfers.Len() {
		next := record.Transfer{Record: transfers.At(i)}
		switch end, ok := pollEndedBy(thread, next); {
		case !ok:
		case end == w.End():
			return a.Timeline.Socket(next.Socket()), anyEndedByBytes
		case socket != nil && socket.Object == next.Socket() && (last.IsSend() || end <= until):
			return socket, anyBetweenCalls
		}
	}
	// Only a send on a stream counts as given up on, because a datagram may want no answer.
	if socket != nil && socket.IsStream && last.IsSend() && w.Is(record.EndedByTimer) &&
		socket.Transfers().Search(last.End()+1) == socket.Transfers().Len() && onlyPolls(thread, timeline.Interval{From: last.End(), To: w.Start()}) {
		return socket, anyAfterUnansweredSend
	}
	return nil, nil
}

// pollEndedBy returns the end of the wait from which the bytes of a receive woke the thread, if that was a wait for several things.
func pollEndedBy(thread *timeline.Thread, receive record.Transfer) (record.Time, bool) {
	if receive.IsSend() {
		return 0, false
	}
	arrived, list := receive.Start(), thread.Slices()
	for i := min(list.Search(arrived), list.Len()-1); i >= 0 && arrived.Sub(list.Time(i)) <= maxReadDelay; i-- {
		p := lane.Piece{Thread: thread, Slice: list.At(i)}
		if w := (record.Wait{Record: p.Slice}); p.IsBlocked() && w.Start() < receive.End() {
			return w.End(), p.AwaitsAny() && !w.Is(record.EndedByTimer) && w.Runnable().Sub(arrived) <= maxWakeUpDelay
		}
	}
	return 0, false
}

// onlyPolls reports whether all of a thread's long waits in an interval were for several things.
func onlyPolls(thread *timeline.Thread, during timeline.Interval) bool {
	list := thread.Slices()
	first, end := list.Search(during.From), list.Search(during.To)
	if end-first > maxEvents {
		return false
	}
	for i := first; i <= min(end, list.Len()-1); i++ {
		if p := (lane.Piece{Thread: thread, Slice: list.At(i)}); p.IsBlocked() && !p.AwaitsAny() && p.Slice.Duration() > maxReadDelay {
			return false
		}
	}
	return true
}
