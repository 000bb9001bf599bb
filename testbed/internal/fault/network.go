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

// Network is a network namespace that has no name and no way out. The kernel takes
// it apart when its last user goes. It needs nsenter and iproute2.
type Network struct {
	// Path names it to other processes for as long as it is open.
	Path      string
	namespace *os.File
}

// NewNetwork returns one with only loopback.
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

// unshareNetwork sends the thread home rather than let it end, which would signal
// every child that it had started with Pdeathsig.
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

// Command returns one that becomes the given command, inside the namespace.
func (n *Network) Command(command ...string) []string {
	return append([]string{"nsenter", "--net=" + n.Path}, command...)
}

// Filter loads nftables rules. It needs nft.
func (n *Network) Filter(rules string) error { return n.run(rules, "nft", "-f", "-") }

// Link joins two namespaces, at two addresses of one /24. What this one sends is
// held to a rate, and queues for up to a second before any is dropped.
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

// Close lets go of the namespace.
func (n *Network) Close() error { return n.namespace.Close() }
