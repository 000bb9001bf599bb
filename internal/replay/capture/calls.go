package capture

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// onReturn is what to do with a call's result.
type onReturn = func(result int64)

// call is a trapped syscall, with the file, socket or stream that it acts on.
type call struct {
	*ptracer.Call
	time recording.Time
	// target is a path if named, and otherwise a descriptor's link.
	target string
	named  bool
	// resource is the name that the replay will know the target by.
	resource string
	socket   *socket
	stream   *stream
	standard bool
	// moved has the call's bytes, if it was proxied.
	moved   []byte
	proxied bool
}

// entered records the start of a call, and returns what to do with its result. If it returns nil,
// it has resumed the task, answered the call, or queued the task behind another writer.
func (r *capturer) entered(entered *ptracer.Call) onReturn {
	c, t := r.identify(entered), entered.Task
	if s := c.stream; c.standard && s != nil && c.Family == "write" {
		// The kernel could take two writes in another order than they began in, so they run one at
		// a time.
		if !slices.Contains(s.writers, t) {
			s.writers = append(s.writers, t)
		}
		if s.writers[0] != t {
			return nil
		}
	}
	step := &recording.Step{Actor: t.Actor(), Time: c.time, Clock: c.Kind == ptracer.Clock, Polled: c.Kind.Waits()}
	if !c.Resumed {
		step.Key, step.Deterministic = c.Step(c.resource, c.stream != nil && !c.stream.Internal || c.standard)
	}
	if c.Kind.Waits() {
		return func(result int64) {
			step.Took, step.TimedOut = r.now()-c.time, result <= 0
			if result > 0 {
				step.Took = r.ready(c, int(result)) - c.time
			}
			if step.Key != 0 {
				r.emit(step)
			}
		}
	}
	if step.Key != 0 {
		r.emit(step)
	}
	if id, ok := c.ClockID(); ok && c.Kind == ptracer.Clock {
		// The replay works out each clock from the step's time, so the capture must answer in the
		// same way.
		c.AnswerClock(r.clocks[id] + int64(c.time))
		return nil
	}
	if c.Kind == ptracer.Refused {
		if c.Why != "" {
			r.note("the program asked for %s, which cannot be replayed; it was told that the kernel has none", c.Why)
		}
		t.Answer(ptracer.Failure(unix.ENOSYS))
		return nil
	}
	then := r.observe(c)
	if then == nil {
		t.Resume()
	} else if result, done := r.proxy(c); done {
		t.Answer(result)
		then(result)
		return nil
	}
	return then
}

func (r *capturer) identify(entered *ptracer.Call) *call {
	c := &call{Call: entered, time: r.now()}
	r.callTime = c.time
	c.target, c.named = c.Target()
	c.resource = c.target
	if c.named || c.target == "" {
		return c
	}
	c.resource, c.stream, c.standard = r.stdio.find(c)
	if c.standard {
		return c
	}
	c.socket = r.sockets.open[c.target]
	if c.socket != nil {
		c.resource, c.stream = c.socket.name, c.socket.stream
	} else if r.stdio.inherited[c.target] && c.Kind != ptracer.Close {
		r.note("the program used %s through an inherited descriptor, which a replay lacks", c.target)
	}
	return c
}

func (r *capturer) observe(c *call) onReturn {
	switch c.Kind {
	case ptracer.Clock, ptracer.Query:
		if c.Name != "prlimit64" || c.Arg(3) == 0 {
			return r.answer(c)
		}
	case ptracer.Random:
		return r.random(c, int(c.Arg(2)), c.Output)
	case ptracer.Stat, ptracer.List, ptracer.Open, ptracer.Exec, ptracer.Lookup, ptracer.Change, ptracer.Map:
		return r.fileCall(c)
	case ptracer.Read:
		return r.read(c)
	case ptracer.Write, ptracer.Sendfile:
		return r.write(c)
	case ptracer.Seek, ptracer.Ioctl:
		if c.standard && (c.Kind == ptracer.Seek || c.AsksOfTerminal()) || c.Kind == ptracer.Ioctl && c.AsksOfInterface() {
			return r.answer(c)
		}
	case ptracer.EpollControl:
		r.sockets.watch(c)
	case ptracer.Wait:
		if c.Name == "rt_sigtimedwait" {
			return r.awaitedSignal(c)
		}
	case ptracer.Kill:
		return r.kill(c)
	case ptracer.Exit:
		r.exiting(c.Task)
	case ptracer.Unreplayable:
		r.note("the program used %s, which cannot be replayed (%s)", c.Why, c.Name)
	default:
		return r.socketCall(c)
	}
	return nil
}

func (r *capturer) answer(c *call) onReturn {
	question := c.Question(c.resource)
	return func(result int64) {
		if !ptracer.Interrupted(result) {
			r.emit(&recording.Answer{Asker: c.Task.Process.ID, Question: question, Result: result, Data: c.Output(result)})
		}
	}
}

func (r *capturer) random(c *call, room int, data func(int64) []byte) onReturn {
	return func(result int64) {
		if result <= 0 {
			return
		}
		// Each piece of a long answer has the whole answer's length as its result.
		for bytes := data(result); len(bytes) > 0; {
			n := min(len(bytes), recording.MaxData)
			r.emit(&recording.Answer{Asker: c.Task.Actor(), Question: ptracer.RandomQuestion(room), Result: result, Data: bytes[:n]})
			bytes = bytes[n:]
		}
	}
}

func (r *capturer) read(c *call) onReturn {
	if c.stream != nil {
		return r.receive(c)
	}
	if strings.HasSuffix(c.target, "[signalfd]") {
		return r.readSignals(c)
	}
	switch ptracer.Classify(c.target) {
	case ptracer.Entropy:
		return r.random(c, c.Room(), func(n int64) []byte { return c.Gather(0, int(n)) })
	case ptracer.Pseudo:
		if s := r.pseudoStream(c); s != nil && !s.Omitted {
			offset := c.Position()
			return func(result int64) {
				r.transfer(s, recording.Event{Time: c.time, Op: recording.Received, Offset: offset}, c.Gather(0, int(result)), result)
			}
		}
	case ptracer.Ordinary:
		r.refresh(c.target, c.time)
	case ptracer.Device:
		r.note("the program read the device %s, which cannot be replayed", c.target)
	case ptracer.Own:
	}
	return nil
}
