// Package hotspot knows the threads of the JVM: those that are its own, those that carry
// virtual threads, and how a span names the others.
package hotspot

import (
	"strings"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/timeline"
)

const java = "java"

// HotSpot's own threads have names that begin so.
var (
	// gcThreads stop the other threads, or free the memory for which those stall.
	gcThreads = []string{"VM Thread", "GC Thread#", "G1 ", "ZDriver", "ZWorker", "XDriver", "Shenandoah "}
	// pauseThreads are those of them that never run beside Java code.
	pauseThreads   = gcThreads[:2]
	serviceThreads = []string{"C1 Compiler", "C2 Compiler", "VM Periodic"}
)

// Runtime is HotSpot.
type Runtime struct{ runtimes.Defaults }

// Recognise takes every process, because a JVM that sends no spans, or those of another
// language, shows only in the names of its threads.
func (Runtime) Recognise(_ *timeline.Process, language string) (runtimes.Traits, bool) {
	// The JVM numbers its threads from 1, as the kernel does in a container.
	return runtimes.Traits{OwnThreadIDs: language == java, AnchorsClock: language == java}, true
}

// Prior all but rules out the JVM's own threads, and favours the thread that the span names.
func (Runtime) Prior(span *runtimes.Span, opener, closer *timeline.Thread) float64 {
	if runsNoJava(opener) || runsNoJava(closer) {
		return ownThreadOdds
	}
	return oddsByName(span, opener) * oddsByName(span, closer)
}

func runsNoJava(thread *timeline.Thread) bool {
	return runtimes.IsNamed(thread.Name, gcThreads) || runtimes.IsNamed(thread.Name, serviceThreads)
}

func oddsByName(span *runtimes.Span, thread *timeline.Thread) float64 {
	name := span.ThreadName
	if span.Language != java || name == "" {
		return 1
	}
	// The JVM does not rename the thread that Java calls "main", so it has the launcher's name.
	if launcher := thread.Process.MainThread(); name == "main" && launcher != nil {
		name = launcher.Name
	}
	if thread.Name == name[:min(maxThreadName, len(name))] {
		return namedThreadOdds
	}
	return 1
}

// HidesTask reports whether a thread carries a virtual thread that the probes have not seen. The Java agent reports the
// virtual thread's name, which is empty unless the program gave it one.
func (Runtime) HidesTask(span *runtimes.Span, thread *timeline.Thread) bool {
	const carriers = "ForkJoinPool-"
	return strings.HasPrefix(thread.Name, carriers) && !strings.HasPrefix(span.ThreadName, carriers) ||
		span.Language == java && span.ThreadID != 0 && span.ThreadName == ""
}

// RoleOf goes by the thread's name.
func (Runtime) RoleOf(thread *timeline.Thread) runtimes.Role {
	switch {
	case runtimes.IsNamed(thread.Name, pauseThreads):
		return runtimes.StopsTheWorld
	case runsNoJava(thread):
		return runtimes.HelpsRuntime
	}
	return runtimes.RunsProgram
}

// RefineFutexWait takes a wait that one of the JVM's gc threads ended for a pause.
// A timed wait for a lock, a queue or a future is told from Thread.sleep by its futex.
func (Runtime) RefineFutexWait(w *runtimes.FutexWait) {
	w.IsNoSleep = w.IsNoSleep || w.Language == java && lane.IsCondition(w.Thread, w.Object())
	if w.Rule.Cause() == cause.LockFutex && w.Culprit.PID == w.PID() && runtimes.IsNamed(w.Culprit.Name(), gcThreads) {
		w.Rule = gcPause
	}
}
