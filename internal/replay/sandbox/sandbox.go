// Package sandbox gives a process namespaces of its own: no network, no sight of
// other processes, and a view of the files whose changes go when it ends.
//
// It keeps an ordinary program from leaving traces. It is no defence against a
// hostile one.
package sandbox

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Attributes starts a process as the first of fresh namespaces. When it ends,
// the kernel kills all else in them. It has a session of its own, since a signal
// to a process group crosses namespaces.
func Attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS,
		Setsid:     true,
		Pdeathsig:  syscall.SIGKILL,
	}
}

// Sandbox is the handle that the first process of a sandbox has on it.
type Sandbox struct {
	lastPID *os.File
}

// Enter replaces the files of a process that was started with Attributes.
func Enter() (*Sandbox, error) {
	if os.Getpid() != 1 {
		return nil, errors.New("this process is not the first of a sandbox")
	}
	s := &Sandbox{}
	if err := s.mountAll(); err != nil {
		return nil, fmt.Errorf("cannot build the sandbox: %w", err)
	}
	return s, nil
}

// ReserveThreads has Go start, with ids from first on, all the threads that it will need. A thread
// that Go started later might take an id that was meant for the program.
func (s *Sandbox) ReserveThreads(first int) {
	const threads = 10
	runtime.GOMAXPROCS(2)
	s.NextPID(first)
	var started, done sync.WaitGroup
	started.Add(threads)
	for range threads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			started.Done()
			started.Wait()
		})
	}
	done.Wait()
	// Threads that the runtime has asked for may still be on their way.
	for range 10_000 {
		wanted, _ := runtime.ThreadCreateProfile(nil)
		if running, _ := os.ReadDir("/proc/self/task"); len(running) >= wanted {
			return
		}
		time.Sleep(100 * time.Microsecond)
	}
}

// NextPID asks that the next process or thread get an id, if that is free.
func (s *Sandbox) NextPID(pid int) {
	if s.lastPID != nil {
		_, _ = s.lastPID.WriteAt(fmt.Append(nil, pid-1), 0)
	}
}

// Confine denies the programs that the calling thread starts the capabilities that reach past
// namespaces, such as setting the clock.
func Confine() error {
	kept := map[int]bool{
		unix.CAP_CHOWN: true, unix.CAP_DAC_OVERRIDE: true, unix.CAP_FOWNER: true, unix.CAP_FSETID: true,
		unix.CAP_KILL: true, unix.CAP_SETGID: true, unix.CAP_SETUID: true, unix.CAP_SETPCAP: true,
		unix.CAP_NET_BIND_SERVICE: true, unix.CAP_IPC_LOCK: true,
	}
	for capability := 0; ; capability++ {
		if kept[capability] {
			continue
		}
		if err := unix.Prctl(unix.PR_CAPBSET_DROP, uintptr(capability), 0, 0, 0); errors.Is(err, unix.EINVAL) {
			break // past the last capability
		} else if err != nil {
			return fmt.Errorf("cannot drop capabilities: %w", err)
		}
	}
	// A core dump may be piped to a program on the host, unless the limit is 1.
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1})
	return nil
}
