package ptracer

import (
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// Results that the kernel turns into a restart or EINTR before a program sees them.
const (
	RestartUnlessHandled = -514
	restartFirst         = -516
	restartLast          = -512
)

// Interrupted says whether a result belongs to a call that a signal cut short.
func Interrupted(result int64) bool {
	return result == -int64(unix.EINTR) || result >= restartFirst && result <= restartLast
}

// Failure is the result of a call that fails.
func Failure(errno unix.Errno) int64 { return -int64(errno) }

// Process is what the tasks of a thread group share.
type Process struct {
	ID     int
	pidfd  int
	binary *goBinary
	// tasks counts the threads that have not begun to exit.
	tasks    int
	bias     uint64
	code     map[uint64]code
	mappings []mapping
}

// IsGo says whether the process runs a Go program, whose goroutines move between threads.
func (p *Process) IsGo() bool { return p.binary != nil }

// Task is a thread. A task can be killed at any time, so its methods fail quietly: the next stop
// then reports its end.
type Task struct {
	Tracee
	ID      int
	Process *Process
	// Call is the latest syscall that was trapped.
	Call Call
	// Suspended is set while a stop signal holds the task.
	Suspended bool

	regs                        Registers
	dirty, rewritten, following bool
	// end is set if the task ended during an injected syscall. deferredSignals has the signals that
	// came during one.
	end             *unix.WaitStatus
	deferredSignals []unix.Signal
	exiting         bool
	dir             string
	// fds is the open directory /proc/TID/fd, or -1.
	fds int
}

// NewTask returns the task of a thread. With a nil process, the thread is the first of a new one.
func NewTask(tid int, process *Process, tracee Tracee) *Task {
	if process == nil {
		process = &Process{ID: tid, pidfd: -1}
	}
	process.tasks++
	return &Task{Tracee: tracee, ID: tid, Process: process, dir: "/proc/" + strconv.Itoa(tid) + "/", fds: -1}
}

// Close releases the descriptors that were opened to inspect a task that has ended.
func (t *Task) Close() {
	t.Tracee.Close()
	if t.fds >= 0 {
		unix.Close(t.fds)
	}
}

// Leads says whether the task is its process's first.
func (t *Task) Leads() bool { return t.ID == t.Process.ID }

// Actor is the id of whatever orders the task's calls: the thread, or in Go the whole process,
// since goroutines move between threads.
func (t *Task) Actor() int {
	if t.Process.IsGo() {
		return t.Process.ID
	}
	return t.ID
}

func (t *Task) load() error {
	t.dirty = false
	return t.LoadRegisters(&t.regs)
}

func (t *Task) store() {
	t.dirty = false
	t.StoreRegisters(&t.regs)
}

var unknown = Row{Name: "syscall"}

// Enter reads into Call the syscall that the task has stopped at. It fails if the task has been killed.
func (t *Task) Enter() error {
	if err := t.load(); err != nil {
		return err
	}
	nr := *t.regs.number()
	row := &unknown // the program's own filter may trap more
	if nr < uint64(len(table)) {
		row = &table[nr]
	}
	if row.Name == "restart_syscall" && t.Call.Row != nil && t.Call.pc == *t.regs.pc() {
		t.Call.Resumed = true
		return nil
	}
	t.Call = Call{Row: row, Task: t, number: nr, pc: *t.regs.pc()}
	for i, arg := range t.regs.args() {
		t.Call.Args[i] = *arg
	}
	return nil
}

// Leave reads the result of a followed call that has returned. It undoes SetArg and Replace, since
// compilers count on a syscall to keep its registers. It fails if the task has been killed.
func (t *Task) Leave() error {
	t.following = false
	if err := t.load(); err != nil {
		return err
	}
	if t.rewritten {
		for i, arg := range t.regs.args() {
			*arg = t.Call.Args[i]
		}
		*t.regs.number(), t.rewritten, t.dirty = t.Call.number, false, true
	}
	return nil
}

// Resume lets the task run on.
func (t *Task) Resume() { t.Deliver(0) }

// Deliver lets a task that stopped for a signal run on, and delivers a signal unless that is zero.
func (t *Task) Deliver(signal unix.Signal) {
	if t.dirty {
		t.store()
	}
	t.Suspended = false
	t.Continue(t.following, signal)
}

// Follow lets the call run, and stops the task again when it returns.
func (t *Task) Follow() {
	t.following = true
	t.Resume()
}

// Answer returns a result in place of running the call.
func (t *Task) Answer(result int64) {
	*t.regs.number() = ^uint64(0)
	t.SetResult(result)
	t.Resume()
}

// Result is the result of the call that has returned.
func (t *Task) Result() int64 { return int64(*t.regs.result()) }

// SetResult changes the result that the program will see.
func (t *Task) SetResult(result int64) { *t.regs.result(), t.dirty = uint64(result), true }

// Repeat rewinds a task whose call has returned, so that it makes the call again.
func (t *Task) Repeat() {
	*t.regs.pc() -= uint64(len(syscallInstruction))
	t.SetResult(int64(t.Call.number))
}

// SetArg changes an argument for the kernel alone. The call must be followed.
func (t *Task) SetArg(arg Arg, value uint64) {
	*t.regs.args()[arg-1], t.dirty, t.rewritten = value, true, true
}

// Replace runs another call in place of the trapped one. The call must be followed.
func (t *Task) Replace(name string, args ...uint64) {
	*t.regs.number(), t.dirty, t.rewritten = uint64(numbers[name]), true, true
	for i, arg := range args {
		t.SetArg(Arg(i+1), arg)
	}
}

// Link is what the kernel calls a descriptor: a path, or "socket:[12]". It is empty for a
// descriptor that is not open.
func (t *Task) Link(fd int) string {
	if fd == unix.AT_FDCWD {
		return readlink(unix.AT_FDCWD, t.dir+"cwd")
	}
	if t.fds < 0 {
		t.fds, _ = unix.Open(t.dir+"fd", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	if t.fds < 0 {
		return readlink(unix.AT_FDCWD, t.FDPath(fd))
	}
	return readlink(t.fds, strconv.Itoa(fd))
}

// FDPath is a path that leads to one of the task's open files.
func (t *Task) FDPath(fd int) string { return t.dir + "fd/" + strconv.Itoa(fd) }

// Descriptors maps the task's descriptors to their links.
func (t *Task) Descriptors() map[int]string {
	links := map[int]string{}
	entries, _ := os.ReadDir(t.dir + "fd")
	for _, entry := range entries {
		if fd, err := strconv.Atoi(entry.Name()); err == nil {
			links[fd] = t.Link(fd)
		}
	}
	return links
}

// Holds says whether any of the task's descriptors has the given link.
func (t *Task) Holds(link string) bool {
	for _, held := range t.Descriptors() {
		if held == link {
			return true
		}
	}
	return false
}

func readlink(dir int, path string) string {
	var buffer [unix.PathMax]byte
	n, _ := unix.Readlinkat(dir, path, buffer[:])
	return string(buffer[:max(n, 0)])
}

// Borrow calls use with a copy of a descriptor, if it is open.
func (t *Task) Borrow(fd int, use func(own int)) {
	if own := t.Dup(fd); own >= 0 {
		defer unix.Close(own)
		use(own)
	}
}
