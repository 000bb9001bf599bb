package chaos

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func startChurn(what string) error {
	child := exec.Command("/proc/self/exe", what)
	child.Env, child.Stdout, child.Stderr = append(os.Environ(), role+"=churn"), os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return child.Run()
}

// churn takes a count and a kind, such as "100 threads".
func churn(what string) error {
	var n int
	var kind string
	if _, err := fmt.Sscan(what, &n, &kind); err != nil {
		return err
	}
	return map[string]func(int) error{
		"processes": processes, "threads": threads, "connections": connections, "switches": switches,
		"callers": callers,
	}[kind](n)
}

func processes(n int) error {
	for range n {
		pid, err := syscall.ForkExec("/bin/true", []string{"true"}, nil)
		if err != nil {
			return err
		}
		if _, err := unix.Wait4(pid, nil, 0, nil); err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
	}
	return nil
}

// threads keeps all of its threads alive at once, and wakes each a few times.
func threads(n int) error {
	debug.SetMaxThreads(2*n + 100)
	var started, ended sync.WaitGroup
	started.Add(n)
	for range n {
		ended.Go(func() {
			runtime.LockOSThread()
			started.Done()
			started.Wait()
			for range 3 {
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	ended.Wait()
	return nil
}

// connections keeps all of its connections open at once. Their other ends belong to a child, since a process may
// have only so many descriptors.
func connections(n int) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() { _, _ = io.CopyN(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, 3); conn.Close() }()
		}
	}()
	os.Setenv("SERVER", listener.Addr().String())
	return startChurn(fmt.Sprint(n, " callers"))
}

func callers(n int) (err error) {
	conns := make([]net.Conn, n)
	for i := range conns {
		conns[i], err = net.Dial("tcp", os.Getenv("SERVER"))
		if err != nil {
			return err
		}
	}
	for one, round := []byte{0}, 0; round < 3; round++ {
		for _, conn := range conns {
			_, sendErr := conn.Write(one)
			if _, err := conn.Read(one); err != nil || sendErr != nil {
				return errors.Join(sendErr, err)
			}
		}
	}
	return nil
}

// switches passes a byte between two threads.
func switches(n int) error {
	var there, back [2]int
	if err := errors.Join(unix.Pipe(there[:]), unix.Pipe(back[:])); err != nil {
		return err
	}
	pass := func(from, to int) {
		runtime.LockOSThread()
		for one, i := []byte{0}, 0; i < n/2; i++ {
			_, _ = unix.Read(from, one)
			_, _ = unix.Write(to, one)
		}
	}
	_, err := unix.Write(there[1], []byte{0})
	go pass(there[0], back[1])
	pass(back[0], there[1])
	return err
}
