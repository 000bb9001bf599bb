package engine

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

const (
	// tick is how often the engine checks on threads that make no trapped call.
	tick = 2 * time.Millisecond
	// A program counts as waiting forever once the clock is overtime past the recording's end. In a
	// changed run, it must also have woken maxIdleWakes times with no traffic.
	overtime     = 2 * time.Minute
	maxIdleWakes = 5000
	// deadlockGrace is how many ticks the engine waits with an empty agenda before it reports a
	// deadlock. The kernel may be running a timeout that the engine does not see.
	deadlockGrace = 100
)

type clock struct {
	now    time.Duration
	agenda agenda
	ranks  int
	began  time.Time
	// wakes counts the clock's jumps since the last traffic. idleChecks counts the checks since the
	// last stop that found a thread still running.
	wakes, idleChecks int
	// emptyTicks counts the ticks with nothing on the agenda.
	emptyTicks int
	// late is the furthest that an answer has been behind its recorded time.
	late time.Duration
	// epoch goes up each time that every thread has blocked. charged is the real time of the last
	// chargeCPU.
	epoch   int
	charged time.Time
}

func (e *engine) at(time time.Duration, do func()) *item {
	e.ranks++
	return e.agenda.add(&item{time: time, rank: e.ranks, do: do})
}

func (e *engine) externalAt(time time.Duration, rank int, do func()) {
	e.agenda.add(&item{time: time, external: true, rank: rank, do: do})
}

// hold keeps a thread stopped until a time.
func (e *engine) hold(t *thread, until time.Duration, then func()) {
	if until <= e.now {
		then()
		return
	}
	t.state, t.alarm = held, e.at(until, func() {
		t.state = running
		then()
	})
}

// busy says whether some thread is running, so that the engine may sleep until the next stop or
// tick.
func (e *engine) busy() bool {
	for _, t := range e.threads {
		if t.state == running && !t.Suspended {
			return true
		}
	}
	return false
}

// blocked says whether no thread can do anything until time passes. A woken thread stops for the
// engine before it can wake another or sleep again, so the threads' states need not be read at one
// instant. The second pass is for a writer that wakes its reader and then blocks.
func (e *engine) blocked() bool {
	for pass, passes := 0, 1; pass < passes; pass++ {
		for _, t := range e.threads {
			if t.state == held || t.Suspended {
				continue
			}
			state, c := t.State(), t.current
			if state != 'S' && (state != 'Z' || !t.Leads() || e.exiting[t.Process]) && (state != 'D' || c == nil || c.Kind != ptracer.Clone) {
				if c == nil {
					t.state = running
				}
				return false
			}
			// A futex wait sleeps only once, so one check that it has left the CPU is enough.
			if state == 'S' && (c == nil || c.Kind != ptracer.Futex || !c.slept) && !t.Asleep() {
				return false
			} else if c != nil {
				c.slept = true
			}
			t.state = waiting
			if c == nil || c.Kind == ptracer.Write || c.Kind == ptracer.Read {
				passes = 2
			}
		}
	}
	return true
}

// idle is called when no thread has a stop to report. If all are blocked, it moves the clock to the
// next item, or ends the replay.
func (e *engine) idle() {
	if !e.blocked() {
		e.idleChecks++
		if e.idleChecks > 20 && !e.busy() {
			_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
		} else {
			_, _, _ = unix.RawSyscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		}
		return
	}
	if e.flushAll() {
		return
	}
	e.epoch++
	next := e.agenda.first()
	switch {
	case next != nil && e.windowEnds(next.time), next == nil && e.windowEnds(ptracer.Forever):
	case next == nil && e.emptyTicks < deadlockGrace && len(e.withheld) == 0:
		e.emptyTicks++
		time.Sleep(tick)
	case next == nil || e.overdue(next.time):
		if !e.releaseWithheld() {
			e.fail("the program waits for what the recording does not hold: %s", e.awaited())
		}
	default:
		e.wakes, e.emptyTicks = e.wakes+1, 0
		e.jump(next)
	}
}

func (e *engine) overdue(next time.Duration) bool {
	if e.exact {
		return next > e.End.Time+overtime
	}
	return next > e.End.Time+e.late+overtime && e.wakes > maxIdleWakes || next >= ptracer.Forever/4
}

func (e *engine) jump(next *item) {
	if e.plan.Paced {
		time.Sleep(next.time - time.Since(e.began))
	}
	e.now = max(e.now, next.time)
	if next.external {
		e.catchUp()
	} else {
		e.agenda.take()()
	}
}

// catchUp runs the external items that are due. One poll must report all the events that came
// together, so polling threads are interrupted first, and repeat their calls afterwards.
func (e *engine) catchUp() {
	var due []func()
	for next := e.agenda.first(); next != nil && next.external && next.time <= e.now; next = e.agenda.first() {
		due = append(due, e.agenda.take())
	}
	if len(due) == 0 {
		return
	}
	for _, t := range e.threads {
		if c := t.current; t.state == waiting && c != nil && c.Kind.Waits() && !t.Suspended && len(due) > 1 {
			t.Interrupt()
			c.repeat, t.state = true, running
			if stop := e.tracer.NextOf(t.Task); stop.Cause != ptracer.None {
				e.tracer.Defer(stop)
			}
		}
	}
	for _, do := range due {
		do()
	}
	e.catchUp()
}

func (e *engine) awaited() string {
	var waits []string
	for _, t := range e.threads {
		if c := t.current; c != nil && c.Kind != ptracer.Futex && c.Kind != ptracer.Sleep {
			waits = append(waits, c.String())
		}
	}
	for _, k := range e.sockets {
		if conn := k.conn; conn != nil && conn.fd >= 0 && !conn.ended {
			waits = append(waits, conn.describe())
		} else if k.listening {
			waits = append(waits, fmt.Sprintf("no more clients come to %s", k.name))
		}
	}
	slices.Sort(waits)
	waits = slices.Compact(waits)
	if len(waits) == 0 {
		return "its threads wait for each other, or for timers alone"
	}
	return strings.Join(waits[:min(len(waits), 8)], "; ")
}
