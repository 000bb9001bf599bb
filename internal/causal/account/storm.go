package account

import (
	"math"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// While the syscall probes are off, nothing counts the calls of a storm, and most of a storm's time
// is user time. The scheduler's ticks still sample the kernel's share, so they can rule a storm out.

// doubtUserTime doubts the span's user time, unless its syscalls were counted or a storm is unlikely.
func (a *Account) doubtUserTime(l lane.Lane) {
	if a.Timed || !a.detailed || a.Causes[cause.CPUUser] == 0 || !a.mayBeStorm(l) {
		return
	}
	for i := range a.Entries {
		if e := &a.Entries[i]; e.Cause == cause.CPUUser {
			e.Rule, e.Doubt = mayBeStorm, rule.Either(e.Doubt, mayBeStorm.Doubt())
		}
	}
}

// MayBeStorm reports whether the entry is user time that may have gone into a storm of syscalls.
func (e *Entry) MayBeStorm() bool { return e.Rule == mayBeStorm }

func (a *Account) mayBeStorm(l lane.Lane) bool {
	onCPU := a.Causes[cause.CPUSyscall] + a.Causes[cause.CPUUser]
	share := float64(a.Causes[cause.CPUSyscall]) / float64(onCPU)
	ticks := max(float64(a.Ticks), float64(onCPU/maxTickPeriod))
	switch {
	case share >= minStormShare:
		return true
	case (usualStormShare-share)*math.Sqrt(ticks/(usualStormShare*(1-usualStormShare))) >= minCalmDeviations:
		return false
	case math.Round(share*ticks) > 0:
		return true
	}
	// The span's few ticks all found user code, as they may in a storm too.
	for i := range l {
		if l[i].IsRun() {
			return stormsAround(l[i].Thread, timeline.Interval{From: l[0].From, To: l[len(l)-1].To})
		}
	}
	return false
}

// maxSlicesSearched bounds the slices that stormsAround looks at on each side of an interval.
const maxSlicesSearched = 32

// stormsAround reports whether the ticks just before and after an interval found a thread in syscalls as
// often as in a storm. Only ticks that end long runs count: between short waits, a server makes calls anyway.
func stormsAround(thread *timeline.Thread, during timeline.Interval) bool {
	list, near := thread.Slices(), timeline.Interval{From: during.From.Add(-stormReach), To: during.To.Add(stormReach)}
	var ticks, inSyscalls float64
	for _, first := range [...]int{list.Search(during.From) - maxSlicesSearched, list.Search(during.To) + 1} {
		for i := max(0, first); i < min(list.Len(), first+maxSlicesSearched); i++ {
			run := record.Run{Record: list.At(i)}
			if run.Type() == record.TypeRun && run.EndsAtTick() && run.Duration() >= minStormRun && near.Contains(run.End()) {
				ticks++
				inSyscalls += float64(run.System()) / float64(run.Duration())
			}
		}
	}
	return inSyscalls >= max(minStormTicks, minStormShare*ticks)
}
