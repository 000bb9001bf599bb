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
	// tick is how often threads that make no trapped call are looked at.
	tick = 2 * time.Millisecond
	// A program is taken to wait for what will never come once it is overtime past
	// the recording's end, and has woken maxIdleWakes times with no traffic.
	overtime     = 2 * time.Minute
	maxIdleWakes = 5000
	// deadlockGrace lets a timeout of the kernel's own, which we do not see, run out.
	deadlockGrace = 100
)

type clock struct {
	now    time.Duration
	agenda agenda
	ranks  int
	began  time.Time
	// wakes counts the jumps since the last traffic, and patience the fruitless looks since the last stop.
	wakes, idleChecks int
	// unheard counts the ticks with nothing on the agenda.
	emptyTicks int
	// late is the furthest that an answer has been behind its recorded time.
	late time.Duration
	// epoch changes when every thread has blocked, and charged is when CPU was last counted.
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

// busy says whether some thread is sure to be heard from, or to need a tick.
func (e *engine) busy() bool {
	for _, t := range e.threads {
		if t.state == running && !t.Suspended {
			return true
		}
	}
	return false
}

// blocked says whether no thread can do anything until time passes. A thread that
// is woken stops for us before it can wake another, or sleep again, so the states
// need not be read at one instant; the second pass is for a writer that wakes its
// reader and then blocks.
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
			// A futex sleeps only once, so it need be seen to only once.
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

// idle is called when no thread has anything to report.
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

// catchUp does what the outside has done by now. What came together must be
// reported by one poll, so the pollers are taken out of their calls meanwhile.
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
