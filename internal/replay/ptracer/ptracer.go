// Package ptracer runs a program and its descendants under ptrace, and stops them at the syscalls
// that its table lists. Packages capture and engine share it, so that they name every call and
// resource alike.
package ptracer

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const syscallStop = unix.SIGTRAP | 0x80

// Cause is why a task stopped.
type Cause uint8

// The causes. After all but None and Ended, the task waits to be resumed.
const (
	None     Cause = iota // nothing has happened yet
	Entered               // at a trapped call
	Returned              // from a call that was resumed with Follow
	Spawned               // it started Child, which runs once Next is called again
	Executed
	Signalled
	Ended
)

// Stop is one thing that a task did.
type Stop struct {
	Cause  Cause
	Task   *Task
	Child  *Task
	Signal unix.Signal
	Status unix.WaitStatus
	// random is where the kernel put a new program's random bytes.
	random uint64
	// mapped is set if the new program has the replacement vDSO.
	mapped bool
}

// Tracer holds the tasks of one program.
type Tracer struct {
	Root  *Task
	Tasks map[int]*Task
	// Status is the root's exit status, or 128 plus its signal, once Done.
	Status int
	Done   bool

	buffer *ClockBuffer
	queue  []Stop
	// earlyStops has the stops of children whose parents have yet to report them.
	earlyStops  map[int]unix.WaitStatus
	newChildren []int
	binaries    map[binaryID]*goBinary
}

func (tr *Tracer) add(tid int, process *Process) *Task {
	thread := &liveTracee{stat: -1, syscall: -1}
	t := NewTask(tid, process, thread)
	thread.task, tr.Tasks[tid] = t, t
	if tr.buffer != nil {
		tr.buffer.threads[tid] = &clockThread{process: t.Process.ID}
	}
	return t
}

// Next returns the next stop. It returns None if there is none and block is not
// set, or if a Ticker interrupts it.
func (tr *Tracer) Next(block bool) (Stop, error) {
	if len(tr.queue) > 0 {
		stop := tr.queue[0]
		tr.queue = tr.queue[1:]
		return stop, nil
	}
	flags := unix.WALL | unix.WNOTHREAD
	if !block {
		flags |= unix.WNOHANG
	}
	for {
		var status unix.WaitStatus
		var tid int
		var err error
		if len(tr.newChildren) > 0 {
			tid, tr.newChildren = tr.newChildren[0], tr.newChildren[1:]
			status = tr.earlyStops[tid]
			delete(tr.earlyStops, tid)
		} else {
			tid, err = unix.Wait4(-1, &status, flags, nil)
			if tid == 0 || errors.Is(err, unix.EINTR) {
				return Stop{}, nil
			} else if err != nil {
				return Stop{}, os.NewSyscallError("wait4", err)
			}
		}
		if t := tr.Tasks[tid]; t == nil {
			// A task that is killed as it is born may have a parent that never reports it.
			delete(tr.earlyStops, tid)
			if status>>16 == unix.PTRACE_EVENT_EXIT {
				_ = ptrace(unix.PTRACE_CONT, tid, 0)
			} else if status.Stopped() {
				tr.earlyStops[tid] = status
			}
		} else if stop := tr.decode(t, status); stop.Cause != None {
			return stop, nil
		}
	}
}

// NextOf waits for one task's next stop.
func (tr *Tracer) NextOf(t *Task) Stop {
	for {
		var status unix.WaitStatus
		if _, err := unix.Wait4(t.ID, &status, unix.WALL, nil); err == nil {
			return tr.decode(t, status)
		} else if !errors.Is(err, unix.EINTR) {
			return Stop{}
		}
	}
}

// OpenLinks returns the links of every descriptor that the program has open.
func (tr *Tracer) OpenLinks() map[string]bool {
	held, listed := map[string]bool{}, map[*Process]bool{}
	for _, t := range tr.Tasks {
		if !listed[t.Process] { // a thread that is exiting lists none
			for _, link := range t.Descriptors() {
				held[link], listed[t.Process] = true, true
			}
		}
	}
	return held
}

// Defer queues a stop, which Next returns before any new one.
func (tr *Tracer) Defer(stop Stop) { tr.queue = append(tr.queue, stop) }

func (tr *Tracer) decode(t *Task, status unix.WaitStatus) Stop {
	if !status.Stopped() {
		return tr.ended(t, status)
	}
	signal := status.StopSignal()
	switch event := int(status >> 16); {
	case event == unix.PTRACE_EVENT_SECCOMP:
		if t.Enter() == nil {
			if t.Call.Kind == Exec || t.Call.Kind == Exit || t.Call.Kind == Clock && t.Call.pc == trapReturn {
				tr.buffer.drain(t)
			}
			return Stop{Cause: Entered, Task: t}
		}
	case signal == syscallStop:
		if t.Leave() == nil {
			return Stop{Cause: Returned, Task: t}
		}
	case event == unix.PTRACE_EVENT_CLONE, event == unix.PTRACE_EVENT_FORK, event == unix.PTRACE_EVENT_VFORK:
		// If the task has been killed since the event, the message belongs to its stop at exit.
		tid, err := unix.PtraceGetEventMsg(t.ID)
		if info := t.SignalInfo(); err == nil && info.Code()>>8 == event {
			return tr.spawned(t, int(tid))
		}
	case event == unix.PTRACE_EVENT_EXEC:
		// A thread that execs takes its leader's id, and is not heard of under its own again.
		if former, err := unix.PtraceGetEventMsg(t.ID); err == nil && int(former) != t.ID && tr.Tasks[int(former)] != nil {
			tr.Defer(tr.ended(tr.Tasks[int(former)], 0))
		}
		// No syscall can be injected into the task until it has returned from execve.
		t.following, t.rewritten, t.exiting, t.Process.tasks = false, false, false, 1
		if t.stepSyscalls(1) == nil && t.load() == nil {
			stop := tr.executed(t)
			if t.end == nil {
				return stop
			}
		}
		if t.end != nil {
			return tr.ended(t, *t.end)
		}
	case event == unix.PTRACE_EVENT_EXIT:
		if !t.exiting {
			t.exiting = true
			t.Process.tasks--
		}
		if t.Leads() || t.Process.tasks <= 0 {
			tr.buffer.drain(t)
		}
		_ = ptrace(unix.PTRACE_CONT, t.ID, 0)
	case event == unix.PTRACE_EVENT_STOP && signal != unix.SIGTRAP:
		t.Suspended = true
		_ = ptrace(unix.PTRACE_LISTEN, t.ID, 0)
	case event != 0:
		t.Resume()
	default:
		return Stop{Cause: Signalled, Task: t, Signal: signal}
	}
	return Stop{}
}

func (tr *Tracer) spawned(parent *Task, tid int) Stop {
	var child *Task
	if unix.Tgkill(parent.Process.ID, tid, 0) == nil {
		child = tr.add(tid, parent.Process)
	} else {
		child = tr.add(tid, nil)
		child.Process.binary, child.Process.bias = parent.Process.binary, parent.Process.bias
	}
	if _, ok := tr.earlyStops[tid]; ok {
		tr.newChildren = append(tr.newChildren, tid)
	}
	return Stop{Cause: Spawned, Task: parent, Child: child}
}

func (tr *Tracer) ended(t *Task, status unix.WaitStatus) Stop {
	delete(tr.Tasks, t.ID)
	t.Close()
	if p := t.Process; t.Leads() && p.pidfd >= 0 {
		unix.Close(p.pidfd)
		p.pidfd = -1
	}
	if t == tr.Root {
		tr.Done, tr.Status = true, status.ExitStatus()
		if status.Signaled() {
			tr.Status = 128 + int(status.Signal())
		}
	}
	return Stop{Cause: Ended, Task: t, Status: status}
}

// Entries of the auxiliary vector.
const (
	auxIgnore = 1
	auxEntry  = 9
	auxRandom = 25
	auxVDSO   = 33
)

// executed gives a new program the replacement vDSO. The tracer would not see the clock readings
// that the kernel's vDSO answers.
func (tr *Tracer) executed(t *Task) Stop {
	stop := Stop{Cause: Executed, Task: t}
	at := t.regs.stack()
	at += 8 * (t.Word(at) + 2)
	for t.Word(at) != 0 { // past the arguments, then the environment
		at += 8
	}
	t.Process.code, t.Process.mappings = nil, nil
	t.Process.binary = tr.goBinary(t.dir + "exe")
	for at += 8; t.Word(at) != 0; at += 16 {
		switch t.Word(at) {
		case auxVDSO:
			if t.mapVDSO(tr.buffer) {
				t.SetWords(at+8, vdsoAddress)
				stop.mapped = true
			} else {
				t.SetWords(at, auxIgnore)
			}
		case auxRandom:
			stop.random = t.Word(at + 8)
		case auxEntry:
			if b := t.Process.binary; b != nil {
				t.Process.bias = t.Word(at+8) - b.entry
			}
		}
	}
	for _, signal := range t.deferredSignals {
		_ = unix.Kill(t.ID, signal)
	}
	t.deferredSignals = nil
	return stop
}

// Kill ends every task, and waits until they are gone.
func (tr *Tracer) Kill() {
	for len(tr.Tasks)+len(tr.earlyStops) > 0 {
		for tid := range tr.Tasks {
			_ = unix.Kill(tid, unix.SIGKILL)
		}
		for tid := range tr.earlyStops {
			_ = unix.Kill(tid, unix.SIGKILL)
		}
		clear(tr.earlyStops)
		tr.newChildren = nil
		if _, err := tr.Next(len(tr.Tasks) > 0); err != nil {
			return
		}
	}
}

// SignalInfo is a siginfo_t.
type SignalInfo [128]byte

// Code says what raised the signal. The code of a signal from a process is not positive.
func (s *SignalInfo) Code() int { return int(Int32(s[8:])) }

// Sender is the process that sent the signal.
func (s *SignalInfo) Sender() int { return int(Int32(s[16:])) }

// SignalInfo describes the signal that a task has stopped for.
func (t *Task) SignalInfo() (info SignalInfo) {
	_ = ptraceAt(unix.PTRACE_GETSIGINFO, t.ID, unsafe.Pointer(&info))
	return info
}

// SetSignalInfo changes the siginfo of the signal that a task has stopped for.
func (t *Task) SetSignalInfo(info SignalInfo) {
	_ = ptraceAt(unix.PTRACE_SETSIGINFO, t.ID, unsafe.Pointer(&info))
}
