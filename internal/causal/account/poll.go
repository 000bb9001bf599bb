package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A poll of several descriptors, as libcurl makes, and a wait for io_uring do not say
// what they were for. The thread's connects, socket calls and block requests do.

const (
	// A wake-up comes this soon after what causes it.
	wakesWithin = 200 * time.Microsecond
	// A thread reads this soon after its poll has returned.
	readsWithin = time.Millisecond
	// mostDials bounds the slow connects that one wait is compared with.
	mostDials = 64
)

// subject is what a wait was for.
type subject struct {
	cause  cause.Cause
	socket record.Object
	doubt  float64
}

// subjectOf works out that of a piece for which [lane.Piece.AwaitsAny] holds. until
// is the end of its lane.
func (a *Account) subjectOf(p *lane.Piece, until record.Time) (subject, bool) {
	w := record.Wait{Record: p.Slice}
	if a.table.Class(w.Syscall()) == syscalls.Completions && endsWithBlock(p.Thread, w) {
		return subject{cause: cause.DiskIO, doubt: 0.05}, true
	}
	if socket, ok := dialedDuring(p.Thread, w); ok {
		return subject{cause.NetConnect, socket, 0.1}, true
	}
	socket, doubt := a.calledDuring(p.Thread, w, until)
	if socket == nil || socket.Serves {
		return subject{}, false
	}
	return subject{a.forPeer(socket.Object), socket.Object, doubt}, true
}

func endsWithBlock(thread *timeline.Thread, w record.Wait) bool {
	blocks := thread.Blocks()
	i := blocks.Search(max(w.Start(), w.Runnable().Add(-readsWithin)))
	return !w.Is(record.EndedByTimer) && i < blocks.Len() && blocks.Time(i) <= w.Runnable().Add(wakesWithin)
}

// dialedDuring returns a socket that the thread was connecting throughout a wait.
func dialedDuring(thread *timeline.Thread, w record.Wait) (record.Object, bool) {
	dials := thread.Process.Dials()
	first := dials.Search(w.Runnable().Add(-wakesWithin))
	for i := first; i < min(dials.Len(), first+mostDials); i++ {
		if dial := (record.Connection{Record: dials.At(i)}); dial.TID() == thread.TID && dial.Start() <= w.Start() {
			return dial.Socket(), true
		}
	}
	return 0, false
}

// calledDuring returns the socket whose bytes ended a wait. A poll that only
// interrupts a longer wait goes with the socket that the thread used on both sides of it.
func (a *Account) calledDuring(thread *timeline.Thread, w record.Wait, until record.Time) (socket *timeline.Socket, doubt float64) {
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
			return a.Timeline.Socket(next.Socket()), 0.05
		case socket != nil && socket.Object == next.Socket() && (last.IsSend() || end <= until):
			return socket, 0.1
		}
	}
	// It gave up on a call that it had just made. A datagram may want no answer.
	if socket != nil && socket.IsStream && last.IsSend() && w.Is(record.EndedByTimer) &&
		socket.Transfers().Search(last.End()+1) == socket.Transfers().Len() && onlyPolls(thread, timeline.Interval{From: last.End(), To: w.Start()}) {
		return socket, 0.3
	}
	return nil, 0
}

// pollEndedBy returns the end of the wait for several things that the bytes of a receive woke.
func pollEndedBy(thread *timeline.Thread, receive record.Transfer) (record.Time, bool) {
	if receive.IsSend() {
		return 0, false
	}
	arrived, list := receive.Start(), thread.Slices()
	for i := min(list.Search(arrived), list.Len()-1); i >= 0 && arrived.Sub(list.Time(i)) <= readsWithin; i-- {
		p := lane.Piece{Thread: thread, Slice: list.At(i)}
		if w := (record.Wait{Record: p.Slice}); p.IsBlocked() && w.Start() < receive.End() {
			return w.End(), p.AwaitsAny() && !w.Is(record.EndedByTimer) && w.Runnable().Sub(arrived) <= wakesWithin
		}
	}
	return 0, false
}

// onlyPolls reports whether a thread blocked in nothing else during an interval.
func onlyPolls(thread *timeline.Thread, during timeline.Interval) bool {
	list := thread.Slices()
	first, end := list.Search(during.From), list.Search(during.To)
	if end-first > mostEvents {
		return false
	}
	for i := first; i <= min(end, list.Len()-1); i++ {
		if p := (lane.Piece{Thread: thread, Slice: list.At(i)}); p.IsBlocked() && !p.AwaitsAny() && p.Slice.Duration() > readsWithin {
			return false
		}
	}
	return true
}
