package ptracer

import (
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/host/proc"
)

// Tracee is the kernel's side of a Task: all that only a tracer may do to a thread. Package
// ptracertest simulates it, so that the capture and the engine can be tested without ptrace.
type Tracee interface {
	// LoadRegisters reads the registers of the stopped thread. It fails if the thread has been killed.
	LoadRegisters(*Registers) error
	StoreRegisters(*Registers)
	// Continue lets the stopped thread run, and delivers the signal unless that is zero. With
	// follow, the thread stops again when its syscall returns.
	Continue(follow bool, signal unix.Signal)
	// Interrupt cuts a followed call short.
	Interrupt()
	// State is the scheduler's letter for the thread, or X if the thread is gone.
	State() byte
	// Asleep says whether a thread whose state is S has really left the CPU. A syscall sets
	// that state first, and only then looks for a reason not to sleep.
	Asleep() bool
	// CPU is how long the thread has run.
	CPU() time.Duration
	// Dup copies one of the thread's descriptors, or returns -1. The caller closes the copy. Until
	// then, the program's close neither ends a connection nor removes it from an epoll set.
	Dup(fd int) int
	// Close releases what the other methods have opened.
	Close()
}

// liveTracee is a thread under ptrace.
type liveTracee struct {
	task *Task
	// stat and syscall are the thread's files of those names in /proc, or -1 until they are needed.
	stat, syscall int
}

func (l *liveTracee) LoadRegisters(r *Registers) error {
	return ptraceAt(unix.PTRACE_GETREGS, l.task.ID, unsafe.Pointer(r))
}

func (l *liveTracee) StoreRegisters(r *Registers) {
	_ = ptraceAt(unix.PTRACE_SETREGS, l.task.ID, unsafe.Pointer(r))
}

func (l *liveTracee) Continue(follow bool, signal unix.Signal) {
	request := unix.PTRACE_CONT
	if follow {
		request = unix.PTRACE_SYSCALL
	}
	_ = ptrace(request, l.task.ID, uintptr(signal))
}

func (l *liveTracee) Interrupt() { _ = ptrace(unix.PTRACE_INTERRUPT, l.task.ID, 0) }

func (l *liveTracee) State() byte {
	if l.stat < 0 {
		// /proc/TID/stat sums over the whole process, which is slower.
		l.stat, _ = unix.Open(l.task.dir+"task/"+strconv.Itoa(l.task.ID)+"/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	var line [96]byte
	n, _ := unix.Pread(l.stat, line[:], 0)
	if state := proc.StatField(line[:max(n, 0)], proc.StatState); len(state) > 0 {
		return state[0]
	}
	return 'X'
}

func (l *liveTracee) Asleep() bool {
	if l.syscall < 0 {
		l.syscall, _ = unix.Open(l.task.dir+"syscall", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	var line [1]byte
	_, _ = unix.Pread(l.syscall, line[:], 0)
	return line[0] != 'r' && l.State() == 'S' // "running"
}

func (l *liveTracee) CPU() time.Duration {
	ran, _ := proc.SchedStat(l.task.dir)
	return ran
}

func (l *liveTracee) Dup(fd int) int {
	p := l.task.Process
	if p.pidfd < 0 {
		p.pidfd, _ = unix.PidfdOpen(p.ID, 0)
	}
	own, err := unix.PidfdGetfd(p.pidfd, fd, 0)
	if err != nil {
		const pidfdThread = unix.O_EXCL // needed once the process's first thread has exited
		if thread, err := unix.PidfdOpen(l.task.ID, pidfdThread); err == nil {
			own, _ = unix.PidfdGetfd(thread, fd, 0)
			unix.Close(thread)
		}
	}
	return own
}

func (l *liveTracee) Close() {
	for _, fd := range []int{l.stat, l.syscall} {
		if fd >= 0 {
			unix.Close(fd)
		}
	}
}
