package engine

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
)

// wait lets a call block in the kernel, where signals reach it as usual, and interrupts it at its
// deadline. The call then has the result that expire returns. done, if it is set, is given the
// final result.
func (e *engine) wait(c *call, expire func() int64, done func(result int64)) {
	t, began := c.thread, e.now
	t.current, t.state = c, waiting
	if c.timed {
		t.alarm = e.at(c.deadline, func() {
			c.expired, t.state = true, running
			t.Interrupt()
		})
	}
	t.follow(func(result int64) {
		switch {
		case !ptracer.Interrupted(result):
		case c.expired:
			result = expire()
			t.SetResult(result)
		case c.repeat:
			t.interrupted = c
			t.Repeat()
			return
		case result != ptracer.Failure(unix.EINTR):
			// Without its timeout, the kernel would restart the call where it should not.
			t.interrupted = c
			if c.timed || c.Kind == ptracer.Poll {
				t.SetResult(ptracer.RestartUnlessHandled)
			}
		}
		if result > 0 || e.now-began > 10*time.Microsecond {
			t.spins = 0
		}
		if s := e.script(t); s != nil && c.Kind != ptracer.Futex && !t.Process.IsGo() {
			if c.expired {
				s.woken = max(s.woken, c.deadline)
			} else if e.now-began > time.Millisecond {
				s.woken = max(s.woken, e.now-time.Millisecond)
			}
		}
		if c.Name == "rt_sigtimedwait" && result > 0 {
			e.rewriteSignalInfo(t, unix.Signal(result), c.Arg(2))
		}
		if done != nil {
			done(result)
		}
	})
}

// timedWait moves a call's timeout to the agenda.
func (e *engine) timedWait(c *call) {
	t := c.thread
	timeout, timed := c.TimeoutValue()
	clock, absolute := unix.CLOCK_MONOTONIC, false
	switch c.Name {
	case "clock_nanosleep":
		clock, absolute = c.Int(1), c.Int(c.Flags)&unix.TIMER_ABSTIME != 0
	case "futex":
		absolute = c.Int(2)&ptracer.FutexCommand == ptracer.FutexWaitBitset
		if c.Int(2)&ptracer.FutexRealtime != 0 {
			clock = unix.CLOCK_REALTIME
		}
	}
	if !timed || timeout == 0 || !ptracer.TellsTime(clock) {
		e.wait(c, nil, nil)
		return
	}
	if !c.timed { // a repeated call keeps its deadline
		c.timed, c.deadline = true, c.time+min(timeout, ptracer.Forever)
		if absolute {
			c.deadline = timeout - time.Duration(e.Clocks[clock])
		}
		if c.step != nil && c.step.Took > 0 && !c.step.TimedOut { // the recorded call did not time out, however narrowly
			c.deadline = max(c.deadline, c.step.Time+c.step.Took+1)
		}
	}
	switch {
	case c.Kind == ptracer.Sleep:
		t.Replace("pause")
	case c.Unit == ptracer.Millis:
		t.SetArg(c.Timeout, ^uint64(0))
	default:
		t.SetArg(c.Timeout, 0)
	}
	e.wait(c, c.timeOut, func(result int64) {
		left := max(0, c.deadline-e.now)
		if c.Kind == ptracer.Select || c.Name == "ppoll" {
			t.SetDuration(c.Arg(c.Timeout), c.Unit, left)
		} else if c.Kind == ptracer.Sleep && result != 0 && !absolute {
			t.SetDuration(c.Arg(c.Out), ptracer.Timespec, left)
		}
	})
}

func (c *call) timeOut() int64 {
	switch c.Kind {
	case ptracer.Futex:
		return ptracer.Failure(unix.ETIMEDOUT)
	case ptracer.Wait:
		return ptracer.Failure(unix.EAGAIN)
	case ptracer.Select:
		for _, set := range c.Args[1:4] {
			if set != 0 {
				c.Task.Write(set, make([]byte, (min(c.Int(1), 1<<20)+63)/64*8))
			}
		}
	default:
	}
	return 0
}

// socketWait is wait with the timeout that SO_RCVTIMEO or SO_SNDTIMEO has set.
func (e *engine) socketWait(c *call, done func(result int64)) {
	if timeout := e.timeouts[timeoutKey{c.target, c.Family == "write"}]; timeout > 0 && !c.timed {
		c.timed, c.deadline = true, c.time+timeout
	}
	e.wait(c, func() int64 { return ptracer.Failure(unix.EAGAIN) }, done)
}
