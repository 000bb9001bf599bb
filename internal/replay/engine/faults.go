package engine

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/replay/fault"
	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

type plannedFault struct {
	fault.Fault
	matched   int
	triggered bool
}

type faults []*plannedFault

func newFaults(planned []fault.Fault) (all faults) {
	for _, f := range planned {
		all = append(all, &plannedFault{Fault: f})
	}
	return all
}

// trap says whether a fault names a call that would otherwise run unseen.
func (all faults) trap(row *ptracer.Row) bool {
	return slices.ContainsFunc(all, func(f *plannedFault) bool { return f.Syscall == row.Name || f.Syscall == row.Family })
}

// triggers says whether a fault acts on a call or an answer. It counts the matches, for nth.
func (e *engine) triggers(f *plannedFault, s fault.Subject) bool {
	if !f.Matches(s) {
		return false
	}
	f.matched++
	if f.Nth != 0 && f.matched != f.Nth {
		return false
	}
	f.triggered, e.onScript = true, false
	return true
}

func (c *call) subject() fault.Subject {
	s := fault.Subject{Syscalls: []string{c.Name, c.Family}, Resources: []string{filepath.Clean(c.resource)}}
	if c.Path2 != 0 {
		s.Resources = append(s.Resources, c.Target2())
	}
	if c.named {
		resolved, _ := filepath.EvalSymlinks(c.target)
		s.Resources = append(s.Resources, resolved)
	}
	if k := c.socket; k != nil {
		s.Resources = append(s.Resources, ptracer.AddressName(k.peer))
		if c.Kind == ptracer.Connect || c.Kind == ptracer.Bind || c.Kind == ptracer.Write {
			s.Resources = append(s.Resources, ptracer.AddressName(c.Destination()))
		}
	}
	return s
}

// applyFaults performs a call, unless a fault fails it or delays it. The delays of a peer's answers
// are applied where those are scheduled, by retimingFor.
func (e *engine) applyFaults(c *call) {
	if len(e.faults) == 0 {
		e.perform(c)
		return
	}
	var delay time.Duration
	var failure *plannedFault
	subject := c.subject()
	carries := c.Kind == ptracer.Connect || c.Family == "read" || c.Family == "write"
	peers := c.standard == 0 || c.socket != nil && !c.socket.internal && (c.Kind == ptracer.Read || c.Kind == ptracer.Connect || c.Kind == ptracer.Accept)
	for _, f := range e.faults {
		switch unnamed := f.Syscall == ""; {
		case f.Action == fault.Timeout, unnamed && (c.Kind == ptracer.Close || c.socket != nil && !carries):
		case f.Action == fault.Delay && (peers || unnamed && c.socket != nil && c.Kind != ptracer.Read):
		case !e.triggers(f, subject):
		case f.Action == fault.Delay:
			delay += f.Duration
		case failure == nil:
			failure = f
		}
	}
	e.late += delay
	e.hold(c.thread, e.now+delay, func() {
		c.time += delay
		if failure != nil {
			c.fail(failure.Errno)
		} else {
			e.perform(c)
		}
	})
}

// retiming is what the plan does to the time of one answer.
type retiming struct {
	delay, timeout   time.Duration
	limited, changed bool
}

// apply turns a recorded wait into the wait that the program sees, and says whether the answer
// comes in time. Under --timeout the program's own timeout need not be known: its clock stands
// still for an answer that comes in time, and otherwise runs until the program gives up.
func (c retiming) apply(wait time.Duration) (time.Duration, bool) {
	wait += c.delay
	if !c.limited {
		return wait, true
	}
	return 0, wait <= c.timeout
}

var (
	readNames = []string{"read", "readv", "recvfrom", "recvmsg"}
	pollNames = []string{"poll", "ppoll", "select", "pselect6", "epoll_wait", "epoll_pwait", "epoll_pwait2"}
)

// retimingFor returns the retiming of an answer. A fault that names no syscall acts on replies
// alone.
func (e *engine) retimingFor(s fault.Subject, reply bool, stream, turn int) (c retiming) {
	for _, f := range e.faults {
		subject := s
		if f.Action == fault.Timeout && reply {
			subject.Syscalls = slices.Concat(pollNames, s.Syscalls)
		}
		if f.Action == fault.Fail || f.Syscall == "" && !reply || !e.triggers(f, subject) {
			continue
		}
		c.changed = true
		if f.Action == fault.Delay {
			c.delay += f.Duration
		} else {
			c.timeout, c.limited = f.Duration, true
		}
	}
	// An answer's delay depends on the seed and on which answer it is, never on the order of
	// asking.
	if random := rand.New(rand.NewPCG(e.plan.Seed, uint64(stream)<<32|uint64(uint32(turn)))); e.plan.Seed != 0 && random.IntN(2) == 0 {
		c.delay += time.Duration(random.Int64N(int64(e.plan.Jitter) + 1))
		c.changed, e.onScript = true, false
	}
	return c
}

func (e *engine) retime(conn *peerConn, t *turn) retiming {
	// The end of a stream does not count as an answer.
	if len(t.replies) > 0 && len(t.replies[0].Data) == 0 && conn.role != recording.Dialed {
		return retiming{}
	}
	return e.retimingFor(fault.Subject{Syscalls: readNames, Resources: []string{conn.name, conn.peer}}, true, t.conversation.ID, t.index)
}

func (e *engine) retimeCall(c *call, stream int) retiming {
	return e.retimingFor(c.subject(), false, stream, -1)
}

func (e *engine) retimeArrival(conv *conversation) retiming {
	c := e.retimingFor(fault.Subject{Syscalls: []string{"accept", "accept4"}, Resources: []string{conv.Name, ptracer.AddressName(conv.Peer)}}, false, conv.ID, -1)
	return retiming{delay: c.delay}
}
