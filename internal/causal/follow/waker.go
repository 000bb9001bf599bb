package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// waker returns the task that ended a wait, if it is watched.
func (p *Path) waker(s *Step) far {
	if s.Readier.Thread != nil {
		return far{Actor: s.Readier, edge: Waker}
	}
	thread := p.Account.Timeline.Thread(s.Culprit.PID, s.Culprit.TID, s.To)
	if thread == nil {
		return far{}
	}
	if s.Cause == cause.ProcessChild {
		// Whichever thread exits last tells the parent.
		if main := thread.Process.Thread(record.TID(thread.Process.PID)); main != nil {
			thread = main
		}
		if thread.Process.IsGo {
			return far{Actor: lane.Actor{Thread: thread, Goroutine: 1}, edge: Waker}
		}
	}
	woke := s.To
	if s.Wait.Record != nil {
		woke = s.Wait.Runnable()
	}
	return actorAt(thread, woke, Waker)
}

// actorAt returns the thread, or in a Go program the goroutine that it was running.
func actorAt(thread *timeline.Thread, at record.Time, edge Edge) far {
	to := far{Actor: lane.Actor{Thread: thread}, edge: edge}
	if !thread.Process.IsGo {
		return to
	}
	if running := lane.GoroutinesAt(nil, thread, at); len(running) == 1 {
		to.Actor = running[0]
	} else {
		to.opaque = true
	}
	return to
}

// passOverEarlierJoins gives the i-th step, if it joins one of several tasks in a row,
// to the last of them that was already running: the others kept nobody waiting.
func (p *Path) passOverEarlierJoins(i int) {
	const pause = time.Millisecond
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
		if next.Parent != s.Parent || next.IsWait && next.From.Sub(until) > pause {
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
