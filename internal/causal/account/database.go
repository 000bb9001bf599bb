package account

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxLockSlices bounds the runs and waits that are searched for the end of one wait for a database's lock.
const maxLockSlices = 64

// endOfLockWait says how a backend's wait for a lock ended, given a part of it that a timer ended. After a second
// PostgreSQL looks for a deadlock, and then waits on.
func endOfLockWait(backend *timeline.Thread, w record.Wait) (waker record.Party, timedOut bool) {
	list := backend.Slices()
	first := list.Search(w.End() + 1)
	for i := first; i < min(list.Len(), first+maxLockSlices); i++ {
		if p := (lane.Piece{Thread: backend, Slice: list.At(i)}); p.IsBlocked() {
			next := record.Wait{Record: p.Slice}
			if next.Kind() != record.DatabaseLock {
				return waker, true
			}
			if waker, ok := next.Waker(); ok {
				return waker, false
			}
		}
	}
	// Its next wait has not ended yet. It gave up if it has answered.
	return waker, backend.Transfers().Search(w.End()) < backend.Transfers().Len()
}

// awaitedClient returns the socket of the client for which a backend waits inside a transaction, if a timer's signal
// interrupted that wait. Otherwise it returns 0.
func awaitedClient(backend *timeline.Thread, w record.Wait) record.Object {
	if !w.Is(record.InTransaction) || !w.Is(record.EndedByTimer) || w.Timeout() != 0 || w.Kind() == record.DatabaseLock {
		return 0
	}
	if i := backend.Transfers().Search(w.Start()); i > 0 {
		if last := (record.Transfer{Record: backend.Transfers().At(i - 1)}); last.IsSend() {
			return last.Socket()
		}
	}
	return 0
}
