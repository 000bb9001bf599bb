package lane

import (
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// IsIdle reports whether a thread's wait is a sleep in epoll, where a thread goes when it has no work.
func IsIdle(thread *timeline.Thread, wait record.Wait) bool {
	return !wait.Is(record.Preempted) && wait.Kind() != record.DatabaseLock && thread.Process.Timeline().Syscalls.Class(wait.Syscall()) == syscalls.Epoll
}

// IsIdle reports whether the piece is a thread's sleep in epoll.
func (p *Piece) IsIdle() bool {
	return p.Slice != nil && p.Slice.Type() == record.TypeWait && IsIdle(p.Thread, record.Wait{Record: p.Slice})
}

// Polled returns when the thread called epoll within the piece, whether or not the call slept.
// The piece must have a Slice. For a sum, the moment is not known, and the piece's start stands in.
func (p *Piece) Polled() (record.Time, bool) {
	if p.Slice.Type() == record.TypeRun {
		at, ok := record.Run{Record: p.Slice}.Polled()
		return at, ok && p.Contains(at)
	}
	if p.IsSum() {
		return p.From, record.Sum{Record: p.Slice}.Polls()
	}
	return p.From, IsIdle(p.Thread, record.Wait{Record: p.Slice})
}

// Polls reports whether a thread calls epoll in an interval. After that it may work for any request.
func Polls(thread *timeline.Thread, during timeline.Interval) bool {
	if !thread.UsesEpoll {
		return false
	}
	for p := range PiecesOf(thread, during) {
		if _, ok := p.Polled(); ok {
			return true
		}
	}
	return false
}
