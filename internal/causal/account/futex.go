package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// SameFutex reports whether two addresses are one lock's: glibc's condition
// variables alternate between two adjacent words.
func SameFutex(a, b record.Object) bool {
	const near = 8
	return a-b+near <= 2*near
}

// holderOf returns whom the i-th piece, a futex wait that timed out, was waiting
// for. If there is nobody, it was a sleep.
func (a *Account) holderOf(l lane.Lane, i int) (record.Party, bool) {
	if holder, ok := a.gilHolder(l[i].Thread.Process, record.Wait{Record: l[i].Slice}); ok {
		return holder, true
	}
	return retried(l, i)
}

// gilHolder returns the thread that was most at work during a futex wait that timed
// out, if that has the length of CPython's default switch interval, after which a
// thread demands the GIL.
func (a *Account) gilHolder(p *timeline.Process, w record.Wait) (record.Party, bool) {
	const interval, timerSlack = 5 * time.Millisecond, 400 * time.Microsecond
	if a.Language != "python" || (w.Runnable().Sub(w.Start())-interval).Abs() > timerSlack {
		return record.Party{}, false
	}
	if busiest, ran := p.Busiest(timeline.Interval{From: w.Start(), To: w.Runnable()}); ran > interval/10 {
		return busiest.Party(), true
	}
	return record.Party{}, false
}

// retried returns who ended a row of waits on the same futex, of which the i-th
// piece timed out: the GIL at any interval, or a polled condition.
func retried(l lane.Lane, i int) (record.Party, bool) {
	const pause, most = 200 * time.Microsecond, 256
	address := record.Wait{Record: l[i].Slice}.Object()
	// Code that runs seldom runs slowly.
	mostBusy := max(pause, l[i].Slice.Duration()/30)
	var busy time.Duration
	for _, p := range l[i+1 : min(len(l), i+1+most)] {
		if p.Slice == nil {
			return record.Party{}, false
		}
		if p.Slice.Type() == record.TypeRun {
			if busy += p.Duration(); busy > mostBusy {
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
		// The mutex that guards the condition may come in between.
		switch same := SameFutex(w.Object(), address); {
		case same && w.Is(record.HasWaker):
			return w.Waker()
		case same:
			busy = 0
		case p.Duration() >= pause:
			return record.Party{}, false
		}
	}
	return record.Party{}, false
}
