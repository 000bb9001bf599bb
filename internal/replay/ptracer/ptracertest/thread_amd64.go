// Package ptracertest simulates traced threads, so that the code that handles their stops can be
// tested with no child process, no ptrace and no privileges.
//
// A test plays the program, one syscall at a time. The memory and the descriptors of the
// simulated program are those of the test's own process. A call that the handler lets run is really
// made there, with the registers as the handler left them, unless it would block.
package ptracertest

import (
	"encoding/binary"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/replay/ptracer"
)

// callSite is the address after the one syscall instruction of the simulated program.
const callSite = 0x1002

// restartSys is ERESTARTSYS, the result of a call that was interrupted while it slept.
const restartSys = -512

type phase uint8

const (
	finished phase = iota // between calls
	trapped               // at a call that Next has yet to report
	entered               // at or in a call
	returned              // at the end of a followed call
)

// Thread is a simulated thread. It is not safe for concurrent use.
type Thread struct {
	// Task is what the code under test is given.
	Task *ptracer.Task
	// Used is the CPU time that the thread reports.
	Used time.Duration
	// Computing makes the thread runnable between calls. Otherwise it sleeps there.
	Computing bool

	t                            testing.TB
	regs                         ptracer.Registers
	phase                        phase
	running, follow, interrupted bool
	// forced is the result of the next call that runs, if Force has set one.
	forced *int64
	// pinned keeps the memory that the arguments point to.
	pinned []any
	// opened has the descriptors to close when the test ends.
	opened map[int]bool
}

// New returns the first thread of a simulated process.
func New(t testing.TB) *Thread {
	th := newThread(t, unix.Getpid(), nil, map[int]bool{})
	t.Cleanup(func() {
		for fd := range th.opened {
			unix.Close(fd)
		}
	})
	return th
}

// Sibling returns another thread of the same process.
func (th *Thread) Sibling() *Thread {
	tid, done := make(chan int), make(chan struct{})
	go func() { // a task's memory and descriptors are found by the id of a real thread
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		tid <- unix.Gettid()
		<-done
	}()
	th.t.Cleanup(func() { close(done) })
	if id := <-tid; id != th.Task.Process.ID {
		return newThread(th.t, id, th.Task.Process, th.opened)
	}
	return th.Sibling() // the first thread is taken now, so this finds another
}

func newThread(t testing.TB, tid int, process *ptracer.Process, opened map[int]bool) *Thread {
	th := &Thread{t: t, opened: opened}
	th.Task = ptracer.NewTask(tid, process, (*tracee)(th))
	t.Cleanup(th.Task.Close)
	return th
}

// Start has the thread make a syscall, which Next then reports. An argument is an integer, nil, a
// string (passed as a C string), or a pointer or slice (passed by its address).
func (th *Thread) Start(name string, args ...any) {
	number := slices.IndexFunc(syscalls.For("amd64"), func(s syscalls.Info) bool { return s.Name == name })
	if number < 0 || th.phase != finished {
		th.t.Fatalf("cannot start %s: there is no such syscall, or the thread is in another", name)
	}
	th.regs, th.phase = ptracer.Registers{}, trapped
	th.regs.Orig_rax, th.regs.Rip = uint64(number), callSite
	for i, arg := range args {
		*th.args()[i] = th.word(arg)
	}
}

func (th *Thread) args() [6]*uint64 {
	r := &th.regs
	return [6]*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10, &r.R8, &r.R9}
}

func (th *Thread) word(arg any) uint64 {
	switch v := reflect.ValueOf(arg); {
	case arg == nil:
		return 0
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case v.Kind() == reflect.String:
		return th.word(append([]byte(v.String()), 0))
	default:
		th.pinned = append(th.pinned, arg)
		return uint64(v.Pointer())
	}
}

// Force sets the result of the next call that runs, which is then not really made.
func (th *Thread) Force(result int64) { th.forced = &result }

// Done says whether the latest call has returned to the program.
func (th *Thread) Done() bool { return th.phase == finished }

// Result is what the latest call returned to the program.
func (th *Thread) Result() int64 { return int64(th.regs.Rax) }

// Args returns the argument registers as they are now.
func (th *Thread) Args() (args [6]uint64) {
	for i, arg := range th.args() {
		args[i] = *arg
	}
	return args
}

// Next runs the thread to its next stop, as Tracer.Next does. It returns None if the thread is held,
// is asleep in its call, or has finished the call.
func (th *Thread) Next() ptracer.Stop {
	switch {
	case th.phase == trapped:
		th.phase, th.running = entered, false
		_ = th.Task.Enter() // fails only for a killed thread
		return ptracer.Stop{Cause: ptracer.Entered, Task: th.Task}
	case th.phase == finished, !th.running:
	case th.phase == returned && th.regs.Rip != callSite: // the handler rewound it, to repeat the call
		th.regs.Orig_rax, th.regs.Rip, th.phase = th.regs.Rax, callSite, trapped
		return th.Next()
	case th.phase == returned, int64(th.regs.Orig_rax) < 0:
		th.phase = finished
	default:
		result, blocks := th.run()
		if blocks && !th.interrupted {
			break
		} else if blocks {
			result = restartSys
		}
		th.regs.Rax, th.phase, th.interrupted = uint64(result), finished, false
		if th.follow {
			th.phase, th.running = returned, false
			_ = th.Task.Leave()
			return ptracer.Stop{Cause: ptracer.Returned, Task: th.Task}
		}
	}
	return ptracer.Stop{}
}

// run makes the call that is in the registers, unless that would block.
func (th *Thread) run() (result int64, blocks bool) {
	if forced := th.forced; forced != nil {
		th.forced = nil
		return *forced, false
	}
	name, args, call := syscalls.For("amd64")[th.regs.Orig_rax].Name, th.Args(), &th.Task.Call
	switch call.Kind {
	case ptracer.Exit, ptracer.Exec, ptracer.Clone, ptracer.Kill, ptracer.Unreplayable:
		th.t.Fatalf("%s would act on the test's own process: force its result", name)
	case ptracer.Read, ptracer.Accept:
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(args[0]), Events: unix.POLLIN}}, 0); ready == 0 && call.Blocks() {
			return 0, true
		}
	case ptracer.Poll, ptracer.Epoll: // only those with a timeout in milliseconds
		blocks, args[call.Timeout-1] = args[call.Timeout-1] != 0, 0
	default:
		if name == "pause" || slices.Contains([]ptracer.Kind{ptracer.Select, ptracer.Futex, ptracer.Wait}, call.Kind) {
			return 0, true // nothing wakes these but an interrupt
		}
	}
	value, _, errno := unix.Syscall6(uintptr(th.regs.Orig_rax),
		uintptr(args[0]), uintptr(args[1]), uintptr(args[2]), uintptr(args[3]), uintptr(args[4]), uintptr(args[5]))
	switch {
	case errno == unix.EINTR:
		return th.run()
	case errno != 0:
		return ptracer.Failure(errno), false
	case call.Kind == ptracer.Open, call.Kind == ptracer.Socket, call.Kind == ptracer.Accept, call.Name == "timerfd_create":
		th.opened[int(value)] = true
	case call.Kind == ptracer.Close:
		delete(th.opened, int(args[0]))
	}
	return int64(value), blocks && value == 0
}

// tracee is a Thread as its Task sees it.
type tracee Thread

func (th *tracee) LoadRegisters(r *ptracer.Registers) error {
	*r = th.regs
	return nil
}

func (th *tracee) StoreRegisters(r *ptracer.Registers) { th.regs = *r }
func (th *tracee) Continue(follow bool, _ unix.Signal) { th.running, th.follow = true, follow }
func (th *tracee) Interrupt()                          { th.interrupted = true }
func (th *tracee) Asleep() bool                        { return th.State() == 'S' }
func (th *tracee) CPU() time.Duration                  { return th.Used }
func (th *tracee) Close()                              {}

func (th *tracee) State() byte {
	if th.phase == finished && !th.Computing || th.phase == entered && th.running && !th.interrupted {
		return 'S'
	}
	return 'R'
}

func (th *tracee) Dup(fd int) int {
	own, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return -1
	}
	return own
}

// Address lays out IP:PORT as a sockaddr_in or sockaddr_in6, and any other name as a sockaddr_un.
func Address(name string) []byte {
	to, err := netip.ParseAddrPort(name)
	switch {
	case err != nil:
		return append([]byte{unix.AF_UNIX, 0}, name+"\x00"...)
	case to.Addr().Is4():
		return slices.Concat(binary.BigEndian.AppendUint16([]byte{unix.AF_INET, 0}, to.Port()), to.Addr().AsSlice(), make([]byte, 8))
	}
	return slices.Concat(binary.BigEndian.AppendUint16([]byte{unix.AF_INET6, 0}, to.Port()), make([]byte, 4), to.Addr().AsSlice(), make([]byte, 4))
}
