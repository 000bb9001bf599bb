package engine

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

type signalKey struct {
	process *ptracer.Process
	number  unix.Signal
}

// scheduleSignal sends a signal that came from outside the program. Such a signal often stops a
// server, so it waits, for up to overtime, for the answers that were recorded before it.
func (e *engine) scheduleSignal(s *recording.Signal) {
	var try func()
	try = func() {
		due := s.Time
		if !e.onScript {
			due += e.late
		}
		if e.now >= due && e.now < due+overtime && e.owesAnswers(s.Time) {
			due = e.now + max(10*time.Millisecond, (e.now-due)/8)
		}
		if due > e.now {
			e.at(due, try)
			return
		}
		var info ptracer.SignalInfo
		copy(info[:], s.Info)
		for p, recorded := range e.processes {
			if recorded == s.Process {
				e.signal(p, 0, unix.Signal(s.Number), info)
			}
		}
	}
	e.at(s.Time, try)
}

func (e *engine) signal(p *ptracer.Process, tid int, number unix.Signal, info ptracer.SignalInfo) {
	e.infos[signalKey{p, number}] = info
	if tid != 0 {
		_ = unix.Tgkill(p.ID, tid, number)
	} else {
		_ = unix.Kill(p.ID, number)
	}
	if number == unix.SIGKILL {
		e.markExiting(p)
	}
}

// rewriteSignalInfo gives the recorded siginfo to a thread that waited for a signal which the
// engine sent. The engine is process 1.
func (e *engine) rewriteSignalInfo(t *thread, number unix.Signal, at uint64) {
	if info, ok := e.infos[signalKey{t.Process, number}]; ok && t.Int(at+16) == 1 {
		t.Write(at, info[:])
	}
}

func (e *engine) signalled(t *thread, number unix.Signal) {
	if info, ok := e.infos[signalKey{t.Process, number}]; ok {
		if actual := t.SignalInfo(); actual.Sender() == 1 && ptracer.Int32(info[:]) == int32(number) {
			t.SetSignalInfo(info)
		}
	}
	t.Deliver(number)
}
