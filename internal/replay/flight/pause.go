package flight

import (
	"fmt"
	"math"
	"time"

	"github.com/underspan/underspan/internal/hub"
)

// notYet is the end of a pause that still lasts.
const notYet = time.Duration(math.MaxInt64)

// pause is a time in which the probes were detached. The zero value overlaps no window.
type pause struct {
	from, to time.Duration
	why      string
}

func (p pause) lasts() bool { return p.to == notYet }

// covers reports whether nothing between two times was recorded.
func (p pause) covers(from, to time.Duration) bool {
	return p.why != "" && p.from <= from && to <= p.to
}

// describeIn says what the pause took from a window, or returns "" if it took nothing.
func (p pause) describeIn(windowStart, now time.Duration) string {
	if p.to <= windowStart {
		return ""
	}
	at := func(t time.Duration) time.Duration {
		return (min(max(t, windowStart), now) - windowStart).Round(time.Millisecond)
	}
	return fmt.Sprintf("the recorder was paused, last from %v to %v of the window's %v (%s)", at(p.from), at(p.to), at(now), p.why)
}

// refusal is the error for a save of which the pause has left nothing.
func (p pause) refusal(what string) error {
	return fmt.Errorf("%s was not saved: the recorder was paused throughout (%s)", what, p.why)
}

// Pause detaches the probes. Each recording whose window overlaps the pause gives why as its reason.
func (r *Recorder) Pause(why string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing {
		return nil
	}
	if !r.pause.lasts() {
		r.pause.from = r.now()
	}
	r.pause.to, r.pause.why = notYet, why
	return r.kernel.detach()
}

// Resume attaches the probes again. If it fails, the pause goes on.
func (r *Recorder) Resume() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing || !r.pause.lasts() {
		return nil
	}
	if err := r.kernel.attach(); err != nil {
		err = fmt.Errorf("its probes could not be attached again: %w", err)
		r.pause.why = err.Error()
		return err
	}
	r.pause.to = r.now()
	for _, w := range r.services {
		w.resume(r.pause.to)
	}
	r.adopt(r.pause.to)
	return nil
}

// missed reports whether a verdict's span lay wholly in the latest pause.
func (r *Recorder) missed(v *hub.Verdict) bool {
	start := r.now() - time.Since(v.Start)
	return r.pause.covers(start, start+v.Duration)
}

// resume forgets what a pause has made untrue: where each stream stands in its bytes and its
// exchanges, and that every connect has been seen.
func (s *service) resume(now time.Duration) {
	s.resumedAt, s.starting = now, false
	for _, c := range s.streams {
		s.catchUp(c)
		if !c.turn.asking {
			s.prior.finish(c)
		}
		c.turn, c.unread, c.reading, c.writing = turnState{}, nil, false, false
	}
}
