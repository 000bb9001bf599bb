package api

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/causal/sender"
	"github.com/underspan/underspan/internal/host/proc"
)

// client is the other end of a connection on this host.
type client struct {
	user uint32
	// isForeign reports whether the client runs, or may run, in another container than the server.
	// It can be slow.
	isForeign func() bool
}

// clientOf asks the kernel who owns the other end of a connection. It needs no privilege.
func clientOf(conn net.Conn) (client, error) {
	switch conn := conn.(type) {
	case *tls.Conn:
		return clientOf(conn.NetConn())
	case *net.TCPConn:
		return tcpClient(addressOf(conn.RemoteAddr()), addressOf(conn.LocalAddr()))
	case *net.UnixConn:
		return unixClient(conn)
	default:
		return client{}, errors.New("it uses neither TCP nor a Unix socket")
	}
}

func addressOf(address net.Addr) netip.AddrPort {
	both := address.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(both.Addr().Unmap(), both.Port())
}

func tcpClient(from, to netip.AddrPort) (client, error) {
	theirs, err := proc.OwnerOf(from, to)
	if err != nil {
		return client{}, err
	}
	ours, err := proc.OwnerOf(to, from)
	return client{theirs.User, func() bool {
		if theirs.Cgroup == ours.Cgroup {
			return false
		}
		path := sender.CgroupPath(theirs.Cgroup)
		hidden := path == "" && theirs.Cgroup > rootCgroup // the client is outside the server's cgroup namespace
		return hidden || isOtherContainer(path, sender.CgroupPath(ours.Cgroup))
	}}, err
}

func unixClient(conn *net.UnixConn) (client, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return client{}, err
	}
	var peer *unix.Ucred
	var refused error
	err = raw.Control(func(fd uintptr) { peer, refused = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	if err := errors.Join(err, refused); err != nil {
		return client{}, err
	}
	return client{peer.Uid, func() bool {
		// A container can reach a socket's file only if that was mounted into it on purpose. It can
		// reach an abstract socket just by sharing the network namespace.
		if !strings.HasPrefix(conn.LocalAddr().String(), "@") {
			return false
		}
		theirs, err := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", peer.Pid))
		ours, _ := os.ReadFile("/proc/self/cgroup") // if this fails, the server counts as in no container
		return err != nil || isOtherContainer(string(theirs), string(ours))
	}}, nil
}

// rootCgroup is the inode of the root of the cgroup v2 hierarchy.
const rootCgroup = 1

// container matches a cgroup's path up to its innermost container: an OCI runtime's, LXC's or systemd-nspawn's.
var container = regexp.MustCompile(`.*([0-9a-f]{64}|/lxc(\.payload)?[./][^/\n]+|/machine\.slice/[^/\n]+)`)

func isOtherContainer(theirs, ours string) bool {
	found := container.FindString(theirs)
	return found != "" && found != container.FindString(ours)
}
