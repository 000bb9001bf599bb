// Package machine gives a package's tests a machine of their own: namespaces in which to install
// packages, take the usual ports and run containers, and from which no other process can be seen.
package machine

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// Main is a TestMain that runs the tests in new PID, mount and network namespaces, where only
// loopback is up. Whatever they leave running ends with them. Without root, it runs them as they
// are, and harness.Need stops them.
func Main(m *testing.M) {
	var err error
	switch {
	case os.Geteuid() != 0:
		os.Exit(m.Run())
	case os.Getenv(inside) == "":
		runtime.LockOSThread() // whose end the child takes for ours
		again := exec.Command("/proc/self/exe", os.Args[1:]...)
		again.Env, again.Stdout, again.Stderr = append(os.Environ(), inside+"=1", "no_proxy=*", "NO_PROXY=*", "MAKEFLAGS="), os.Stdout, os.Stderr
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
		err = again.Run()
	case os.Getpid() != 1:
		err = errors.New(inside + " is set, but this is not the first process of a new namespace")
	default:
		err = setUp()
		if err == nil {
			os.Exit(m.Run())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "in namespaces of their own, the tests failed:", err)
		os.Exit(1)
	}
}

const inside = "UNDERSPAN_TEST_MACHINE"

func setUp() error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	return errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", "/run", "tmpfs", 0, "mode=755"),
		exec.Command("ip", "link", "set", "lo", "up").Run())
}

// Run returns what a command printed. It must succeed.
func Run(t *testing.T, env []string, command ...string) string {
	t.Helper()
	out, err := Try(env, command...)
	require.NoError(t, err)
	return out
}

// Try returns what a command printed. If the command failed, the error includes that output too.
func Try(env []string, command ...string) (string, error) {
	p, err := harness.Start(env, command...)
	if err != nil {
		return "", err
	}
	err = p.Wait()
	return p.Output(), err
}

// Tenant returns the path at which make builds testbed/packages/tenant.
func Tenant() string { return harness.Path("bin", "tenant") }

// Program returns the path of a program that make builds from the module tools/kubernetes.
func Program(name string) string { return harness.Path(".tools", "bin", name) }
