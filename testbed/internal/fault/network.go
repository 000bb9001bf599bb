package fault

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"
)

// Network is an unnamed network namespace with no route out. The kernel frees it when its last user has gone. It
// needs nsenter and iproute2.
type Network struct {
	// Path lets other processes enter the namespace, until Close.
	Path      string
	namespace *os.File
}

// NewNetwork returns a namespace that has only loopback.
func NewNetwork() (*Network, error) {
	namespace, err := unshareNetwork()
	if err != nil {
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}
	n := &Network{fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), namespace.Fd()), namespace}
	if err := n.run("link set lo up", "ip", "-batch", "-"); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// unshareNetwork moves its thread back to the original namespace afterwards. Letting the thread end instead would
// signal every child that the thread had started with Pdeathsig.
func unshareNetwork() (*os.File, error) {
	const own = "/proc/thread-self/ns/net"
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := os.Open(own)
	if err != nil {
		return nil, err
	}
	defer home.Close()
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return nil, err
	}
	namespace, err := os.Open(own)
	if stuck := unix.Setns(int(home.Fd()), unix.CLONE_NEWNET); stuck != nil {
		panic(stuck) // any goroutine could land on this thread
	}
	return namespace, err
}

// Command wraps a command so that it runs inside the namespace, with the same pid as the wrapper.
func (n *Network) Command(command ...string) []string {
	return append([]string{"nsenter", "--net=" + n.Path}, command...)
}

// Filter loads nftables rules. It needs nft.
func (n *Network) Filter(rules string) error { return n.run(rules, "nft", "-f", "-") }

// Link joins two namespaces, at two addresses of one /24. Packets from n are limited to a rate, and queue for up
// to a second before any is dropped.
func (n *Network) Link(far *Network, nearAddress, farAddress string, bytesPerSecond int) error {
	const up = "link set wire addrgenmode none\naddress add %s/24 dev wire\nlink set wire up"
	return errors.Join(
		n.run("link add wire type veth peer name wire netns "+far.Path, "ip", "-batch", "-"),
		n.run(fmt.Sprintf(up, nearAddress), "ip", "-batch", "-"),
		far.run(fmt.Sprintf(up, farAddress), "ip", "-batch", "-"),
		n.run(fmt.Sprintf("qdisc add dev wire root tbf rate %dbps burst 2000 limit %[1]d", bytesPerSecond), "tc", "-batch", "-"))
}

func (n *Network) run(script string, command ...string) error {
	command = n.Command(command...)
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(script + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, out)
	}
	return nil
}

// Close releases the namespace.
func (n *Network) Close() error { return n.namespace.Close() }
