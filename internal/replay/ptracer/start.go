package ptracer

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Program is what to start, and which of its calls to trap.
type Program struct {
	Path       string
	Args, Env  []string
	Dir        string
	Stdio      [3]uintptr
	Credential *syscall.Credential
	Traps      func(*Row) bool
	// Buffer, if it is set, lets the program read its clocks without stopping.
	Buffer *ClockBuffer
}

const (
	noRandomAddresses = 0x40000
	options           = unix.PTRACE_O_TRACESYSGOOD | unix.PTRACE_O_TRACESECCOMP | unix.PTRACE_O_EXITKILL |
		unix.PTRACE_O_TRACECLONE | unix.PTRACE_O_TRACEFORK | unix.PTRACE_O_TRACEVFORK | unix.PTRACE_O_TRACEEXEC
)

// Supported returns an error on a machine where nothing can be traced.
func Supported() error {
	if !supported {
		return fmt.Errorf("record and replay are amd64 only, and this machine is %s", runtime.GOARCH)
	}
	return nil
}

// Start runs a program up to its first instruction, and Next then reports its
// exec. The kernel ties tracees to a thread, so the caller must have locked its
// goroutine to one, and must use the Tracer only from there.
func Start(p Program) (*Tracer, error) {
	if err := Supported(); err != nil {
		return nil, err
	}
	changeHandler(unix.SIGCHLD, noChildStops, 0) // or every stop would run Go's handler
	// Addresses show in hashes, in the order of sets, and in output.
	persona, _, _ := unix.RawSyscall(unix.SYS_PERSONALITY, 0xffffffff, 0, 0)
	_, _, _ = unix.RawSyscall(unix.SYS_PERSONALITY, persona|noRandomAddresses, 0, 0)
	pid, err := syscall.ForkExec(p.Path, p.Args, &syscall.ProcAttr{
		Dir: p.Dir, Env: p.Env, Files: p.Stdio[:], Sys: &syscall.SysProcAttr{Ptrace: true, Credential: p.Credential},
	})
	_, _, _ = unix.RawSyscall(unix.SYS_PERSONALITY, persona, 0, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot start %s: %w", p.Path, err)
	}
	tr := &Tracer{buffer: p.Buffer, Tasks: map[int]*Task{}, earlyStops: map[int]unix.WaitStatus{}, binaries: map[binaryID]*goBinary{}}
	tr.Root = tr.add(pid, nil)
	if err = tr.Root.seize(p.Buffer != nil); err == nil {
		err = tr.Root.install(filter(p.Traps, p.Buffer != nil))
	}
	if err != nil {
		tr.Kill()
		return nil, fmt.Errorf("cannot trace %s: %w", p.Path, err)
	}
	tr.queue = append(tr.queue, tr.executed(tr.Root))
	return tr, nil
}

// seize trades PTRACE_TRACEME, which is all that Go can ask for, for
// PTRACE_SEIZE, without which a task cannot be interrupted.
func (t *Task) seize(atExit bool) error {
	wanted := uintptr(options)
	if atExit {
		wanted |= unix.PTRACE_O_TRACEEXIT
	}
	for _, step := range []func() error{
		func() error { return nil },
		func() error { return ptrace(unix.PTRACE_DETACH, t.ID, uintptr(unix.SIGSTOP)) },
		func() error { return ptrace(unix.PTRACE_SEIZE, t.ID, wanted) },
	} {
		if err := step(); err != nil {
			return err
		}
		if _, err := t.await(); err != nil {
			return err
		}
	}
	if err := unix.Kill(t.ID, unix.SIGCONT); err != nil {
		return err
	}
	for {
		if err := ptrace(unix.PTRACE_CONT, t.ID, 0); err != nil {
			return err
		}
		if status, err := t.await(); err != nil || status>>8 == unix.WaitStatus(unix.SIGCONT) {
			return errors.Join(err, t.load())
		}
	}
}

func (t *Task) await() (status unix.WaitStatus, err error) {
	err = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		_, err = unix.Wait4(t.ID, &status, unix.WALL|unix.WUNTRACED, nil)
	}
	if err == nil && !status.Stopped() {
		t.end, err = &status, errors.New("it ended at once")
	}
	return status, err
}

// install has the task load a filter: Go runs no code between fork and exec.
func (t *Task) install(program []byte) error {
	at := (t.regs.stack() - uint64(len(program)) - 256) &^ 15
	head := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(len(program)/8)), at+16)
	if !t.Write(at, append(head, program...)) {
		return unix.EFAULT
	}
	defer t.Write(at, make([]byte, 16+len(program)))
	load := func() error {
		return t.inject(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW, at)
	}
	if err := load(); !errors.Is(err, unix.EACCES) {
		return err
	}
	if err := t.inject(unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	return load()
}

func (t *Task) inject(nr uint64, args ...uint64) error {
	saved, pc, code := t.regs, uintptr(*t.regs.pc()), make([]byte, len(syscallInstruction))
	if _, err := unix.PtracePeekText(t.ID, pc, code); err != nil {
		return err
	}
	if _, err := unix.PtracePokeText(t.ID, pc, syscallInstruction); err != nil {
		return err
	}
	*t.regs.result() = nr
	for i, arg := range args {
		*t.regs.args()[i] = arg
	}
	t.store()
	if err := t.stepSyscalls(2); err != nil { // the injected call's entry and exit
		return err
	}
	err := t.load()
	result := t.Result()
	t.regs = saved
	t.store()
	if _, restore := unix.PtracePokeText(t.ID, pc, code); err != nil || restore != nil || result >= 0 {
		return errors.Join(err, restore)
	}
	return unix.Errno(-result)
}

// stepSyscalls runs a task past a number of syscall entries or exits. Signals that come meanwhile
// are deferred.
func (t *Task) stepSyscalls(stops int) error {
	for stops > 0 {
		if err := ptrace(unix.PTRACE_SYSCALL, t.ID, 0); err != nil {
			return err
		}
		if status, err := t.await(); err != nil {
			return err
		} else if status.StopSignal() == syscallStop {
			stops--
		} else if status>>16 == 0 {
			t.deferredSignals = append(t.deferredSignals, status.StopSignal())
		}
	}
	return nil
}

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func ptraceAt(request, tid int, data unsafe.Pointer) error {
	if _, _, errno := unix.RawSyscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, uintptr(data), 0, 0); errno != 0 {
		return errno
	}
	return nil
}
