package account

import (
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// missingProbes returns the rule for probes that were off, and could have shown another
// cause than the entry's. It is nil if there are no such probes.
func (a *Account) missingProbes(e *Entry) *rule.Rule {
	if a.Missing&timeline.Groups == 0 {
		return nil
	}
	isBlocked := e.IsWait && e.Wait.Record != nil
	isOnPages := e.Cause == cause.DiskIO || e.Cause == cause.MemoryFault
	switch {
	case isOnPages && isBlocked && a.shed&timeline.Locks != 0 && e.Wait.Is(record.Uninterruptible) && !e.Wait.Is(record.IOWait):
		return mayBeKernelLock
	case isOnPages && a.shed&timeline.Memory != 0 && reclaimsAround(e.Thread, e.From):
		return mayBeRefault
	case isBlocked && a.shed&timeline.Block != 0 && e.Rule != anyEndedByBytes && e.Cause.State() == cause.Network &&
		a.table.Class(e.Wait.Syscall()) == syscalls.Completions:
		return mayBeBlockRequest
	case a.detached&timeline.TCP != 0 && e.Cause.State() == cause.Network,
		a.detached&timeline.Memory != 0 && e.Cause == cause.MemoryFault:
		return withoutFinerProbes
	case a.Missing&timeline.Sockets != 0 && (e.Cause == cause.Sleep && e.Wait.Record == nil || e.Cause == cause.NetRetransmit):
		return withoutSocketProbes
	}
	return nil
}

// maxStallsSearched bounds the stalls that reclaimsAround looks at on each side of a moment.
const maxStallsSearched = 32

// reclaimsAround reports whether a thread reclaimed memory within reclaimReach of a moment.
func reclaimsAround(thread *timeline.Thread, at record.Time) bool {
	list, near := thread.Stalls(), timeline.Around(at, reclaimReach)
	middle := list.Search(at)
	for i := max(0, middle-maxStallsSearched); i < min(list.Len(), middle+maxStallsSearched); i++ {
		if s := (record.Stall{Record: list.At(i)}); s.Kind() == record.Reclaiming && near.Contains(s.End()) {
			return true
		}
	}
	return false
}
