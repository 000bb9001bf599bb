package engine

import (
	"sort"
	"time"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

const (
	// goSlack is how far behind the clock a goroutine's step may be and still be its own.
	goSlack = time.Second
	// longPoll is the duration above which a poll is sure to be made again in a replay.
	longPoll = 50 * time.Millisecond
	// shortPoll is the duration below which a poll may not have blocked at all.
	shortPoll = 20 * time.Millisecond
	// lockSlack is how far ahead of the clock the step of a reading for a lock's timeout may be.
	lockSlack = time.Millisecond
)

// purpose is what the program reads the clock for, at one call site.
type purpose uint8

const (
	// forOutput readings may reach the output, and are as many in every run.
	forOutput purpose = iota
	// forEventLoop readings follow a poll, and an event loop may turn more or less often.
	forEventLoop
	// forLockTimeout readings set the timeout of a futex, and are made only under contention.
	forLockTimeout
)

// script is an actor's steps. A call takes the earliest unused step with its key, so an extra or a
// missing call, such as locks and thread pools cause, leaves the other calls their steps.
type script struct {
	all   []*recording.Step
	byKey map[uint32][]*recording.Step
	// These are subsets of all: the deterministic steps, the long polls, and every step that is no
	// clock reading.
	deterministic, long, calls []*recording.Step
	// floor is the time of the last deterministic step that was taken. woken is when the thread
	// last left a wait. latest is the time of the furthest step that the thread has waited for.
	floor, woken, latest time.Duration
	// readings has the latest reading of the clock at each site.
	readings map[uint32]time.Duration
	purposes map[uint32]purpose
}

func newScripts(steps []*recording.Step) map[int]*script {
	scripts, purposes := map[int]*script{}, map[uint32]purpose{}
	for _, step := range steps {
		s := scripts[step.Actor]
		if s == nil {
			s = &script{byKey: map[uint32][]*recording.Step{}, readings: map[uint32]time.Duration{}, purposes: purposes}
			scripts[step.Actor] = s
		}
		before := &recording.Step{}
		if len(s.all) > 0 {
			before = s.all[len(s.all)-1]
		}
		switch {
		case step.Key == ptracer.LockKey:
			if before.Clock {
				purposes[before.Key] = forLockTimeout
			}
			continue
		case step.Clock && before.Polled && purposes[step.Key] == forOutput:
			purposes[step.Key] = forEventLoop
		case step.Deterministic:
			s.deterministic = append(s.deterministic, step)
		case step.Took > longPoll:
			s.long = append(s.long, step)
		}
		s.all, s.byKey[step.Key] = append(s.all, step), append(s.byKey[step.Key], step)
		if !step.Clock {
			s.calls = append(s.calls, step)
		}
	}
	return scripts
}

func (e *engine) script(t *thread) *script {
	if !e.onScript {
		return nil
	}
	return e.scripts[e.actor(t)]
}

func since(steps []*recording.Step, time time.Duration) []*recording.Step {
	return steps[sort.Search(len(steps), func(i int) bool { return steps[i].Time >= time }):]
}

// take returns a thread's step, or nil, and whether to wait for its time. A wait
// for another call's step would make the thread late, perhaps with a lock held.
func (s *script) take(key uint32, now time.Duration) (step *recording.Step, wait bool) {
	steps, purpose := since(s.byKey[key], s.floor), s.purposes[key]
	exact := len(steps) > 0 && (steps[0].Deterministic || steps[0].Clock && purpose == forOutput)
	if !exact {
		steps = since(steps, s.woken)
	}
	if len(steps) == 0 {
		return nil, false
	}
	step = steps[0]
	switch {
	case step.Deterministic:
		s.floor = step.Time
	case s.skips(s.deterministic, s.floor, step), !exact && s.skips(s.long, max(s.floor, s.woken), step):
		return nil, false
	case purpose == forLockTimeout && step.Time > now+lockSlack:
		return nil, false
	}
	s.byKey[key] = steps[1:]
	wait = !step.Clock || !exact || !s.skips(s.calls, max(now, s.latest), step)
	if wait {
		s.latest = max(s.latest, step.Time)
	}
	return step, wait
}

// skips says whether any of some steps is still unused, and lies between a time and the step to.
func (s *script) skips(steps []*recording.Step, from time.Duration, to *recording.Step) bool {
	for _, step := range since(steps, from) {
		if step.Time >= to.Time {
			break
		}
		if left := s.byKey[step.Key]; len(left) > 0 && left[0].Time <= step.Time {
			return true
		}
	}
	return false
}

// takeAny is take for goroutines, whose steps have no order among them.
func (s *script) takeAny(key uint32, now time.Duration) (step *recording.Step, wait bool) {
	steps := since(s.byKey[key], now-goSlack)
	if len(steps) == 0 {
		return nil, false
	}
	// A goroutine that is held in a clock reading keeps the garbage collector waiting, and with it
	// every other goroutine.
	step, s.byKey[key] = steps[0], steps[1:]
	wait = !step.Clock || ptracer.SetsTimer(key) || step.Time < now+shortPoll || !s.skips(s.calls, now, step)
	if wait {
		s.latest = max(s.latest, step.Time)
	}
	return step, wait
}

// next is the time of the actor's next step, or else the recording's end.
func (s *script) next(now, end time.Duration) time.Duration {
	if steps := since(s.all, max(s.latest, now)+1); len(steps) > 0 {
		return steps[0].Time
	}
	return end
}
