// Package v8 knows Node.js, and the garbage collector of its engine. Package eventloop builds
// the lanes of its requests.
package v8

import (
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const nodejs = "nodejs"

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
	if w.Rule.Cause() == cause.LockFutex && w.InGC {
		w.Rule = gcHelpers
	}
}
