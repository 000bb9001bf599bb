package replay

import (
	"sort"
	"time"

	"github.com/underspan/underspan/internal/recording"
)

const (
	// goSlack is how far behind the clock a goroutine's step may be and still be its own.
	goSlack = 100 * time.Millisecond
	// longPoll is one that the thread is sure to make again.
	longPoll = 50 * time.Millisecond
)

// script is an actor's steps. A call takes the earliest unused step with its key,
// so a call more or less, as locks and thread pools cause, costs only itself.
type script struct {
	all   []*recording.Step
	byKey map[uint32][]*recording.Step
	// barriers has the firm steps and the long polls.
	barriers []*recording.Step
	// floor is how far the actor is known to have come. Earlier steps were passed over.
	floor time.Duration
	// latest is the time of the furthest step taken.
	latest time.Duration
	// readings has the latest reading of the clock at each site.
	readings map[uint32]time.Duration
}

func newScripts(steps []*recording.Step) map[int]*script {
	scripts := map[int]*script{}
	for _, step := range steps {
		s := scripts[step.Actor]
		if s == nil {
			s = &script{byKey: map[uint32][]*recording.Step{}, readings: map[uint32]time.Duration{}}
			scripts[step.Actor] = s
		}
		if s.all, s.byKey[step.Key] = append(s.all, step), append(s.byKey[step.Key], step); step.Firm || step.Took > longPoll {
			s.barriers = append(s.barriers, step)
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

// take returns a thread's step, or nil. A soft step that lies beyond a barrier
// belongs to a later call.
func (s *script) take(key uint32) *recording.Step {
	steps := since(s.byKey[key], s.floor)
	if len(steps) == 0 {
		return nil
	}
	step := steps[0]
	for len(s.barriers) > 0 && (s.barriers[0].Time < s.floor || s.passed(s.barriers[0])) {
		s.barriers = s.barriers[1:]
	}
	if !step.Firm && len(s.barriers) > 0 && s.barriers[0].Time < step.Time {
		return nil
	}
	if s.byKey[key], s.latest = steps[1:], max(s.latest, step.Time); step.Firm {
		s.reach(step.Time)
	}
	return step
}

func (s *script) passed(step *recording.Step) bool {
	left := s.byKey[step.Key]
	return len(left) == 0 || left[0].Time > step.Time
}

func (s *script) reach(time time.Duration) { s.floor = max(s.floor, time) }

// takeAny is take for goroutines, whose steps have no order among them.
func (s *script) takeAny(key uint32, now time.Duration) *recording.Step {
	steps := since(s.byKey[key], now-goSlack)
	if len(steps) == 0 {
		return nil
	}
	s.byKey[key], s.latest = steps[1:], max(s.latest, steps[0].Time)
	return steps[0]
}

// next is the time of the actor's next step, or else the end.
func (s *script) next(now, end time.Duration) time.Duration {
	if steps := since(s.all, max(s.latest, now)+1); len(steps) > 0 {
		return steps[0].Time
	}
	return end
}
