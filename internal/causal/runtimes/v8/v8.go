// Package v8 knows Node.js, and the garbage collector of its engine. Package eventloop builds
// the lanes of its requests.
package v8

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	nodejs = "nodejs"
	// maxSlicesToTick bounds the runs and waits that are searched for a tick.
	maxSlicesToTick = 64
)

// Runtime is V8.
type Runtime struct{ runtimes.Defaults }

// Recognise takes every process, because one that sends no spans shows V8 only when a
// scheduler tick finds it collecting garbage.
func (Runtime) Recognise(_ *timeline.Process, language string) (runtimes.Traits, bool) {
	isNode := language == nodejs
	return runtimes.Traits{EndsSpansAfterReply: isNode, AlwaysOnLoop: isNode}, true
}

// Prior favours the main thread, on which Node runs a program's JavaScript.
func (Runtime) Prior(span *runtimes.Span, opener, closer *timeline.Thread) float64 {
	isMain := func(t *timeline.Thread) bool { return record.PID(t.TID) == t.Process.PID }
	if span.Language == nodejs && (!isMain(opener) || !isMain(closer)) {
		return otherThreadOdds
	}
	return 1
}

// RefineFutexWait takes a wait in the middle of a garbage collection for a part of it.
func (Runtime) RefineFutexWait(w *runtimes.FutexWait) {
	if w.Rule.Cause() == cause.LockFutex && (w.InGC || waitsInCollection(w)) {
		w.Rule = gcHelpers
	}
}

// waitsInCollection reports whether a loop's long wait on a futex came soon after a tick that found it collecting. Soon is by
// its own time on a CPU, since a collection goes no further while the thread has none.
func waitsInCollection(w *runtimes.FutexWait) bool {
	if !w.Thread.UsesEpoll || w.Duration() < lane.SlowHandOff {
		return false
	}
	var ran time.Duration
	list := w.Thread.Slices()
	last := list.Search(w.Start()+1) - 1
	for i := last; i >= max(0, last-maxSlicesToTick) && ran <= maxRunAfterTick; i-- {
		p := lane.Piece{Thread: w.Thread, Slice: list.At(i)}
		if p.IsIdle() || p.IsSum() {
			break
		}
		if run := (record.Run{Record: p.Slice}); p.IsRun() && run.InGC() {
			return true
		}
		ran += p.Slice.TimeOnCPU()
	}
	return false
}
