package capture

import (
	"encoding/binary"
	"os"
	"os/signal"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// signals knows which processes are the program's. What they send each other
// is sent again in a replay.
type signals struct {
	mu sync.Mutex
	// alive has every process that the program has ever had, and says whether it still runs.
	alive  map[int]bool
	root   int
	killed map[int]bool
}

func newSignals() *signals { return &signals{alive: map[int]bool{}, killed: map[int]bool{}} }

func (s *signals) started(pid int, root bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.alive[pid] = true
	if root {
		s.root = pid
	}
}

func (s *signals) inside(pid int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, ok := s.alive[pid]
	return ok
}

// listen passes this process's signals on to the command or, once that has ended, to the
// descendants that still run.
func (s *signals) listen() (stop func()) {
	received := make(chan os.Signal, 8)
	signal.Notify(received, unix.SIGTERM, unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGUSR1, unix.SIGUSR2)
	go func() {
		for got := range received {
			if (got == unix.SIGINT || got == unix.SIGQUIT) && proc.InForeground() {
				continue // the terminal has sent the signal to the whole group
			}
			s.mu.Lock()
			for pid, alive := range s.alive {
				if alive && (pid == s.root || !s.alive[s.root]) {
					_ = unix.Kill(pid, got.(unix.Signal))
				}
			}
			s.mu.Unlock()
		}
	}()
	return func() {
		signal.Stop(received)
		close(received)
	}
}

// Values of si_code.
const (
	sentByUser   = 0
	sentByQueue  = -1
	sentToThread = -6
	sentByKernel = 0x80
)

func (r *capturer) signalled(t *ptracer.Task, number unix.Signal, info *ptracer.SignalInfo) {
	switch info.Code() {
	case sentByUser, sentByQueue, sentToThread:
		if r.signals.inside(info.Sender()) {
			return
		}
	case sentByKernel:
		if number != unix.SIGINT && number != unix.SIGQUIT && number != unix.SIGHUP && number != unix.SIGWINCH {
			return
		}
	default:
		return
	}
	// A stop signal needs no record: the pause shows in the times of the later records.
	if number != unix.SIGSTOP && number != unix.SIGTSTP {
		r.emit(&recording.Signal{Time: r.now(), Process: t.Process.ID, Number: int(number), Info: info[:]})
	}
}

// awaitedSignal and readSignals record the signals that the program takes without a handler, for
// which ptrace makes no stop.
func (r *capturer) awaitedSignal(c *call) onReturn {
	return func(result int64) {
		var info ptracer.SignalInfo
		if result > 0 && copy(info[:], c.Task.Read(c.Arg(2), len(info))) > 0 {
			r.signalled(c.Task, unix.Signal(result), &info)
		}
	}
}

func (r *capturer) readSignals(c *call) onReturn {
	return func(result int64) {
		var info ptracer.SignalInfo
		for data := c.Gather(0, int(result)); len(data) >= len(info); data = data[len(info):] {
			copy(info[:], data[:12])
			copy(info[16:], data[12:20]) // the sender's pid and uid
			r.signalled(c.Task, unix.Signal(binary.LittleEndian.Uint32(data)), &info)
		}
	}
}

func (r *capturer) kill(c *call) onReturn {
	target := c.Int(1)
	if unix.Signal(c.Int(2)) == unix.SIGKILL {
		for _, t := range r.tracer.Tasks {
			if group, _ := unix.Getpgid(t.ID); t.Process.ID == target || group == -target {
				r.signals.killed[t.Process.ID] = true
			}
		}
	}
	if target > 0 && !r.signals.inside(target) {
		return r.answer(c)
	}
	return nil
}

func (r *capturer) ended(t *ptracer.Task, status unix.WaitStatus) {
	if !t.Leads() {
		return
	}
	r.signals.mu.Lock()
	r.signals.alive[t.ID] = false
	r.signals.mu.Unlock()
	if status.Signaled() && status.Signal() == unix.SIGKILL && !r.signals.killed[t.ID] {
		r.emit(&recording.Signal{Time: r.now(), Process: t.ID, Number: int(unix.SIGKILL)})
	}
}
