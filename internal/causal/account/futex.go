package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/record"
)

// maxRetryPieces bounds the pieces that are searched for the end of a series of waits on one futex.
const maxRetryPieces = 256

// refineFutexWait returns the rule and the culprit of the i-th piece, a wait on a futex, given those
// that its record alone suggests. The process's runtimes know what their futexes are for.
func (a *Account) refineFutexWait(l lane.Lane, i int, by *rule.Rule, culprit record.Party) (*rule.Rule, record.Party) {
	p, wait := &l[i], &a.futexWait
	if p.Thread.Process != a.process {
		a.process, a.runtimes = p.Thread.Process, registry.Of(p.Thread.Process, a.Language)
	}
	*wait = runtimes.FutexWait{Wait: record.Wait{Record: p.Slice}, Thread: p.Thread, Language: a.Language, InGC: a.isInGC(p.Interval), Rule: by, Culprit: culprit}
	a.runtimes.RefineFutexWait(wait)
	if wait.Rule == futexTimedOut {
		if waker, ok := wakerOfRetries(l, i); ok {
			wait.Rule, wait.Culprit = futexRetried, waker
			a.runtimes.RefineFutexWait(wait)
		}
	}
	if wait.Rule == futexTimedOut && wait.IsNoSleep {
		return futexGivenUp, wait.Culprit
	}
	return wait.Rule, wait.Culprit
}

// wakerOfRetries returns the task that ended a series of waits on one futex, of which the i-th piece
// timed out. A thread makes such a series when it polls a condition.
func wakerOfRetries(l lane.Lane, i int) (record.Party, bool) {
	address := record.Wait{Record: l[i].Slice}.Object()
	maxBusy := max(maxRetryPause, rule.Part(maxRetryShare, l[i].Slice.Duration()))
	var busy time.Duration
	for _, p := range l[i+1 : min(len(l), i+1+maxRetryPieces)] {
		if p.Slice == nil {
			return record.Party{}, false
		}
		if p.IsRun() {
			busy += p.Duration()
			if busy > maxBusy {
				return record.Party{}, false
			}
			continue
		}
		w := record.Wait{Record: p.Slice}
		if w.Is(record.Preempted | record.Throttled) {
			continue
		}
		if w.Kind() != record.Futex {
			return record.Party{}, false
		}
		// A short wait on another futex may be for the mutex that guards the condition.
		switch same := lane.SameFutex(w.Object(), address); {
		case same && w.Is(record.HasWaker):
			return w.Waker()
		case same:
			busy = 0
		case p.Duration() >= maxRetryPause:
			return record.Party{}, false
		}
	}
	return record.Party{}, false
}
