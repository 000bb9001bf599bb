package engine

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// call is a trapped syscall, with the file, socket or stream that it acts on.
type call struct {
	ptracer.Call
	thread *thread
	// time is when the call is made. For a call with a step, that may be a little before now.
	time time.Duration
	key  uint32
	step *recording.Step
	// target is a path if named, and otherwise a descriptor's link.
	target, resource string
	named            bool
	class            ptracer.Class
	socket           *socket
	pseudo           *pseudoFile
	// standard is the number of a standard stream, or -1.
	standard int
	// deadline ends the call's wait, if timed is set.
	deadline                      time.Duration
	timed, expired, repeat, slept bool
	// again, if it is set, continues the call after a signal.
	again func()
}

func (c *call) String() string {
	resource := c.resource
	if c.Kind == ptracer.Connect || c.Kind == ptracer.Bind {
		resource = ptracer.AddressName(c.Destination())
	}
	return fmt.Sprintf("%s(%s) in process %d", c.Name, resource, c.Task.Process.ID)
}

func (e *engine) entered(t *thread) {
	if c := t.interrupted; c != nil && c.Same(&t.Call) {
		t.interrupted, c.repeat, c.slept = nil, false, false
		if c.again != nil {
			c.again()
		} else {
			e.perform(c)
		}
		return
	}
	t.interrupted = nil
	c := e.identify(t)
	until, wait := e.now, true
	if s := e.script(t); s != nil {
		outside := c.standard >= 0 || c.socket != nil && c.socket.outside()
		c.key, _ = c.Step(c.resource, outside)
		if c.key != 0 && t.Process.IsGo() {
			c.step, wait = s.takeAny(c.key, e.now)
		} else if c.key != 0 {
			c.step, wait = s.take(c.key, e.now)
		}
	}
	if c.step != nil {
		t.spins = 0
		if wait {
			until = c.step.Time
		}
		// The bytes that a recorded poll reported are due at the time when it returned. A poll that
		// may not block is held until then, or it would miss them.
		if s := c.step; s.Polled && !s.TimedOut {
			if timeout, timed := c.TimeoutValue(); s.Took < shortPoll || timed && timeout == 0 {
				until += s.Took
			}
		}
	} else {
		until += t.spinCost(c)
	}
	e.hold(t, until, func() {
		c.time = e.now
		if c.step != nil {
			c.time = c.step.Time
		}
		e.catchUp()
		e.applyFaults(c)
	})
}

func (e *engine) identify(t *thread) *call {
	c := &call{Call: t.Call, thread: t, standard: -1}
	c.target, c.named = c.Target()
	e.findPseudo(c)
	c.resource, c.class = c.target, ptracer.Classify(c.target)
	if c.named || c.target == "" {
		return c
	}
	c.standard = e.stdio.find(c.target)
	if c.standard >= 0 {
		c.resource = e.Stdio[c.standard]
	} else if k := e.sockets[c.target]; k != nil {
		c.socket, c.resource = k, k.name
	}
	return c
}

func (e *engine) perform(c *call) {
	t := c.thread
	switch c.Kind {
	case ptracer.Clock:
		e.readClock(c)
	case ptracer.Random:
		data := e.randomBytes(t, ptracer.RandomQuestion(int(c.Arg(2))), int(min(c.Arg(2), maxRandom)))
		if !t.Write(c.Arg(1), data) {
			t.Answer(ptracer.Failure(unix.EFAULT))
			return
		}
		t.Answer(int64(len(data)))
	case ptracer.Query:
		// Setting a limit must take effect, and the limits of other processes come from the
		// sandbox.
		if c.Name == "prlimit64" && c.Arg(3) != 0 || !e.answer(c, true) {
			t.Resume()
		}
	case ptracer.Stat, ptracer.List, ptracer.Open, ptracer.Exec:
		e.fileCall(c)
	case ptracer.Seek, ptracer.Ioctl:
		if c.standard < 0 && (c.Kind == ptracer.Seek || !c.AsksOfInterface()) || !e.answer(c, true) {
			t.Resume()
		}
	case ptracer.Read:
		e.read(c)
	case ptracer.Write, ptracer.Sendfile:
		e.write(c)
	case ptracer.Poll, ptracer.Select, ptracer.Epoll, ptracer.Sleep, ptracer.Wait, ptracer.Futex:
		e.timedWait(c)
	case ptracer.Timer:
		e.timerCall(c)
	case ptracer.Clone:
		e.clone(c)
	case ptracer.Exit:
		e.markExiting(t.Process)
		t.Resume()
	case ptracer.Kill:
		e.kill(c)
	case ptracer.Refused:
		t.Answer(ptracer.Failure(unix.ENOSYS))
	case ptracer.Unreplayable:
		e.diverge(c, "%s cannot be replayed", c.Why)
	default:
		e.socketCall(c)
	}
}

func (e *engine) readClock(c *call) {
	id, tellsTime := c.ClockID()
	if !tellsTime {
		if !e.answer(c, false) {
			c.thread.Resume()
		}
		return
	}
	reading := c.time
	// Timers that were set from a reading in the past would all fire at once, in any order.
	if c.step == nil || ptracer.SetsTimer(c.key) && c.time < e.now {
		e.now++ // no two readings are alike
		reading = e.now
	}
	if s := e.script(c.thread); s != nil && c.key != 0 {
		reading = max(reading, s.readings[c.key])
		s.readings[c.key] = reading
	}
	c.AnswerClock(e.Clocks[id] + int64(reading))
}

func (e *engine) read(c *call) {
	switch {
	case c.class == ptracer.Entropy:
		data := e.randomBytes(c.thread, ptracer.RandomQuestion(c.Room()), min(c.Room(), maxRandom))
		c.Scatter(data)
		c.thread.Answer(int64(len(data)))
	case c.pseudo != nil:
		e.readPseudo(c)
	case c.class == ptracer.Ordinary:
		c.thread.Resume()
	case c.socket != nil && c.socket.conn != nil:
		e.receive(c, c.socket.conn)
	case c.standard == 0:
		e.receive(c, e.stdio.input)
	default:
		e.socketWait(c, nil)
	}
}

func (e *engine) write(c *call) {
	switch {
	case c.standard > 0:
		e.writeStandard(c)
	case c.socket != nil && (c.socket.outside() || c.socket.datagram()):
		e.send(c)
	case c.class == ptracer.Ordinary || c.pseudo != nil:
		c.thread.Resume()
	default:
		e.socketWait(c, nil)
	}
}

// payload returns what a write or sendfile offers, up to a limit.
func (c *call) payload(limit int) []byte {
	if c.Kind == ptracer.Sendfile {
		return c.FileBytes(0, int(min(c.Arg(4), uint64(limit), recording.MaxData)))
	}
	return c.Gather(0, limit)
}

// wrote answers a write or sendfile with the number of bytes that it took.
func (c *call) wrote(n int) {
	if c.Kind == ptracer.Sendfile {
		c.SkipFileBytes(n)
	}
	c.thread.Answer(int64(n))
}

// fail answers a call with an error, and raises SIGPIPE where the kernel would.
func (c *call) fail(errno unix.Errno) {
	if errno == unix.EPIPE && c.Family == "write" && c.Int(c.Flags)&unix.MSG_NOSIGNAL == 0 {
		_ = unix.Tgkill(c.Task.Process.ID, c.Task.ID, unix.SIGPIPE)
	}
	c.thread.Answer(ptracer.Failure(errno))
}
