// Package cpython tells a wait for the global interpreter lock (GIL) from a sleep.
//
// A thread that wants the GIL waits on a futex with a timeout, and then asks the holder to let go.
// To the kernel, each such wait that times out looks like a sleep.
package cpython

import (
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Runtime is CPython.
type Runtime struct{ runtimes.Defaults }

// Recognise goes by the SDK's language.
func (Runtime) Recognise(_ *timeline.Process, language string) (runtimes.Traits, bool) {
	return runtimes.Traits{}, language == "python"
}

// RefineFutexWait blames the thread that ran most during a wait that timed out after the switch interval.
func (Runtime) RefineFutexWait(w *runtimes.FutexWait) {
	w.IsNoSleep = true // time.sleep uses no futex
	blocked := timeline.Interval{From: w.Start(), To: w.Runnable()}
	if w.Rule.Cause() != cause.Sleep || (blocked.Duration()-switchInterval).Abs() > timerSlack {
		return
	}
	others := w.Thread.Process.TimesOnCPU(blocked)
	delete(others, w.Thread.TID)
	if busiest, ran := w.Thread.Process.Busiest(others); ran > minHolderRun {
		w.Rule, w.Culprit = gilWait, busiest.Party()
	}
}
