package engine

import (
	"time"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

// A thread that never blocks would stop the clock, though it may be spinning until a timer fires.
// So its calls that make no progress cost virtual time, and so does a long burst of CPU. Real time
// never counts: a loaded machine must give the same replay.
const (
	freeSpins  = 50
	cheapSpins = 5000
	// freeBurst is the CPU time that a thread may use before the clock advances with it.
	freeBurst = 250 * time.Millisecond
	// maxBurst, with ten times the recording's length, ends a program that only computes.
	maxBurst = 30 * time.Second
)

// cpuBurst has a thread's CPU time when it last began to compute, and when that was last charged to
// the clock.
type cpuBurst struct {
	epoch       int
	first, last time.Duration
}

// spinCost is the virtual time that a call with no step takes.
func (t *thread) spinCost(c *call) time.Duration {
	switch c.Kind {
	case ptracer.Clock, ptracer.Yield, ptracer.Poll, ptracer.Select, ptracer.Epoll, ptracer.Wait, ptracer.Accept:
	case ptracer.Read:
		if c.class != ptracer.Own {
			return 0
		}
	case ptracer.Futex, ptracer.Sleep, ptracer.Write, ptracer.Open:
		t.spins = 0
		return 0
	default:
		return 0
	}
	t.spins++
	if t.spins < freeSpins {
		return 0
	}
	return min(2*time.Microsecond+time.Duration(max(0, t.spins-cheapSpins))*200, time.Millisecond)
}

func (e *engine) chargeCPU() {
	if time.Since(e.charged) < 2*tick {
		return
	}
	e.charged = time.Now()
	var maxUsed time.Duration
	limit := ptracer.Forever
	for _, t := range e.threads {
		if t.state != running {
			continue
		}
		cpu, b := t.CPU(), &t.burst
		if b.epoch != e.epoch+1 {
			*b = cpuBurst{e.epoch + 1, cpu, cpu}
		}
		burst, used := cpu-b.first, cpu-b.last
		b.last = cpu
		if burst > maxBurst+10*e.End.Time {
			e.fail("thread %d has computed for %v without waiting, and the whole recording took %v", t.ID, burst.Round(time.Second), e.End.Time)
		}
		// On its script, a thread is known to have computed until its next step.
		if s := e.script(t); s != nil && burst < 2*time.Second+2*(s.next(e.now, e.End.Time)-s.latest) {
			limit = min(limit, s.next(e.now, e.End.Time))
		}
		if burst > freeBurst {
			maxUsed = max(maxUsed, used)
		}
	}
	until := min(e.now+maxUsed, limit-1)
	// One item at a time, so that whoever it wakes can run before the next.
	if next := e.agenda.first(); maxUsed > 0 && next != nil && next.time <= until {
		if !e.anyWoken() {
			e.jump(next)
		}
	} else {
		e.now = max(e.now, until)
	}
}

// anyWoken says whether a thread has left its wait, and has yet to report a stop.
func (e *engine) anyWoken() bool {
	for _, t := range e.threads {
		if t.state == waiting && t.current != nil && t.current.Kind != ptracer.Clone && t.State() != 'S' {
			return true
		}
	}
	return false
}
