package follow

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// waker returns the task that ended a wait, if it is watched.
func (p *Path) waker(s *Step) awaited {
	if s.Readier.Thread != nil {
		return awaitedBy(Waker, s.Readier)
	}
	if s.Cause == cause.LockDatabase && s.Culprit == (record.Party{}) {
		s.Doubt = rule.Either(s.Doubt, onlyWriter.Doubt())
		return awaitedBy(Waker, lane.Actor{Thread: p.onlyWriter(s)})
	}
	thread := p.Account.Timeline.Thread(s.Culprit.PID, s.Culprit.TID, s.To)
	if thread == nil {
		return awaited{}
	}
	if s.Cause == cause.ProcessChild {
		// The parent is woken by whichever thread exits last, and the child's work is its main thread's.
		if main := thread.Process.MainThread(); main != nil {
			thread = main
		}
		if tasks := registry.TasksOf(thread.Process); tasks != nil {
			return awaitedBy(Waker, tasks.Main(thread))
		}
	}
	woke := s.To
	if s.Wait.Record != nil {
		woke = s.Wait.Runnable()
	}
	return actorAt(thread, woke, Waker)
}

// actorAt returns a thread, or the task that it was running at a moment if its runtime has tasks.
func actorAt(thread *timeline.Thread, at record.Time, edge Edge) awaited {
	to := awaitedBy(edge, lane.Actor{Thread: thread})
	if registry.TasksOf(thread.Process) == nil && !lane.RunsTasks(thread) {
		return to
	}
	if running := lane.TasksOn(nil, thread, at); len(running) == 1 {
		to.Actor = running[0]
	} else {
		to.opaque = true
	}
	return to
}

// passOverEarlierJoins changes the culprit of the i-th step, if the step is one of several waits in a row
// for tasks to exit. The culprit is the last of those tasks that was already running: had the others
// exited sooner, the waiter would still have waited for that one.
func (p *Path) passOverEarlierJoins(i int) {
	joined := func(s *Step) *timeline.Thread {
		if thread := p.Account.Timeline.Thread(s.Culprit.PID, s.Culprit.TID, s.To); s.Wait.Record != nil && thread.EndedAt(s.Wait.Runnable()) {
			return thread
		}
		return nil
	}
	s := &p.Steps[i]
	if !s.Cause.AwaitsExit() || joined(s) == nil {
		return
	}
	until := s.To
	for j := i + 1; j < min(len(p.Steps), i+maxHops); j++ {
		next := &p.Steps[j]
		if next.Parent != s.Parent || next.IsWait && next.From.Sub(until) > maxJoinPause {
			return
		}
		if next.Cause.State() == cause.RunQueue && next.From <= until {
			until = next.To
		} else if next.IsWait && next.Cause == s.Cause {
			until = next.To
			if thread := joined(next); thread != nil && thread.Slices().Len() > 0 && thread.Slices().At(0).Start() <= s.From {
				s.Culprit = next.Culprit
			}
		}
	}
}

// onlyWriter returns the holder of a lock for which a backend gave up waiting, or nil. That is the server's only
// other backend that was in a writing transaction throughout, and did not itself wait for a lock.
func (p *Path) onlyWriter(s *Step) (holder *timeline.Thread) {
	writes := func(backend *timeline.Thread, at record.Time) bool {
		for piece := range lane.PiecesOf(backend, timeline.Interval{From: at, To: s.To}) {
			if piece.IsBlocked() {
				w := record.Wait{Record: piece.Slice}
				return w.Is(record.InTransaction) && w.Kind() != record.DatabaseLock && piece.From.Sub(at) < lane.SlowHandOff
			}
		}
		return false
	}
	for process := range p.Account.Timeline.Processes() {
		backend := process.MainThread()
		if process.Parent != s.Thread.Process.Parent || backend == nil || backend == s.Thread || backend.Transfers().Len() == 0 { // a background process has no client
			continue
		}
		p.Work++
		if writes(backend, s.From) && writes(backend, s.From.Add(s.Duration()/2)) && writes(backend, s.To.Add(-min(lane.HandOff, s.Duration()))) {
			if holder != nil {
				return nil
			}
			holder = backend
		}
	}
	return holder
}
