package openwait

import (
	"cmp"
	"slices"

	"github.com/underspan/underspan/internal/model/record"
)

func (e *examiner) next(w *Wait) *Wait {
	if w.Next == nil {
		return nil
	}
	return e.waits[w.Next.TID]
}

// cycles finds the deadlocks. A wait has at most one edge in the wait-for graph, so each is visited
// once.
func (e *examiner) cycles(waits []*Wait) (cycles [][]*Wait) {
	walkOf := map[*Wait]int{}
	for i, w := range waits {
		var path []*Wait
		for ; w != nil && w.sole && walkOf[w] == 0; w = e.next(w) {
			walkOf[w], path = i+1, append(path, w)
		}
		if w != nil && walkOf[w] == i+1 {
			cycle := path[slices.Index(path, w):]
			first := slices.Index(cycle, slices.MinFunc(cycle, byTID))
			cycles = append(cycles, slices.Concat(cycle[first:], cycle[:first]))
		}
	}
	cycles = e.confirmed(cycles)
	slices.SortFunc(cycles, func(a, b []*Wait) int { return byTID(a[0], b[0]) })
	for _, cycle := range cycles {
		for _, w := range cycle {
			w.Rank, w.Cycle = Deadlocked, cycle
		}
	}
	return cycles
}

func byTID(a, b *Wait) int { return cmp.Compare(a.Thread.TID, b.Thread.TID) }

// confirmed keeps the cycles that no timeout will break, and whose threads are all in the same
// waits as before the evidence was read.
func (e *examiner) confirmed(cycles [][]*Wait) [][]*Wait {
	if len(cycles) == 0 {
		return nil
	}
	e.reads = 0 // renew the budget: a deadlock is worth the extra reads
	again, err := e.Relist()
	if err != nil {
		e.note(Problem{"a deadlock could not be confirmed: " + err.Error(), "look again"})
	}
	still := map[record.TID]bool{}
	for _, now := range again {
		if w := e.waits[now.TID()]; w != nil {
			still[now.TID()] = now.Start() <= w.Record.End() && !isRunnable(now)
		}
	}
	return slices.DeleteFunc(cycles, func(cycle []*Wait) bool {
		return slices.ContainsFunc(cycle, func(w *Wait) bool { return !still[w.Thread.TID] || e.mayTimeOut(w) })
	})
}

func (e *examiner) mayTimeOut(w *Wait) bool {
	var at int
	var inMilliseconds bool
	switch e.Timeline.Syscalls.Name(w.Record.Syscall()) {
	case "poll":
		at, inMilliseconds = 2, true
	case "epoll_wait", "epoll_pwait":
		at, inMilliseconds = 3, true
	case "ppoll":
		at = 2
	case "futex", "epoll_pwait2":
		at = 3
	case "select", "pselect6":
		at = 4
	default:
		return false
	}
	args, ok := e.args(w)
	if inMilliseconds {
		return !ok || int32(args[at]) >= 0
	}
	return !ok || args[at] != 0
}

// promote raises the rank of each wait that leads to a deadlock or to a blocked thread.
func (e *examiner) promote(waits []*Wait) {
	done := map[*Wait]bool{}
	for _, w := range waits {
		var path []*Wait
		for ; w != nil && !done[w]; w = e.next(w) {
			done[w], path = true, append(path, w)
		}
		for _, w := range slices.Backward(path) {
			switch next := e.next(w); {
			case next == nil || w.Rank == Idle || w.Rank == Deadlocked:
			case next.Cycle != nil:
				w.Rank, w.Cycle = BehindDeadlock, next.Cycle
			case next.Rank == Blocked && !isRunnable(next.Record):
				w.Rank = Blocked
			}
		}
	}
}
