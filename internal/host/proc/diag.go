package proc

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/model/record"
)

// maxSockets bounds the list of one network namespace.
const maxSockets = 100_000

// Network names a thread's network namespace.
func (Node) Network(tid record.TID) (string, error) { return os.Readlink(path(tid, "ns/net")) }

// Sockets lists the sockets of a thread's network namespace. With an error it returns those
// that it could list. Another namespace than ours takes CAP_SYS_ADMIN. /proc/net would not,
// but it lacks a Unix socket's peer, and the times of a connection's last bytes.
func (n Node) Sockets(tid record.TID) (sockets []Socket, err error) {
	diag, err := n.openDiag(tid)
	if err != nil {
		return nil, err
	}
	defer unix.Close(diag)
	buffer := make([]byte, 64<<10)
	for _, q := range []struct {
		protocol Protocol
		request  []byte
	}{
		{TCP, inetRequest(unix.AF_INET, unix.IPPROTO_TCP)}, {TCP, inetRequest(unix.AF_INET6, unix.IPPROTO_TCP)},
		{Unix, unixRequest()},
		{UDP, inetRequest(unix.AF_INET, unix.IPPROTO_UDP)}, {UDP, inetRequest(unix.AF_INET6, unix.IPPROTO_UDP)},
	} {
		dumpErr := dump(diag, q.request, buffer, func(message []byte) bool {
			if s, ok := parseSocket(q.protocol, message); ok {
				sockets = append(sockets, s)
			}
			return len(sockets) < maxSockets
		})
		if len(sockets) >= maxSockets {
			return sockets, fmt.Errorf("a network namespace has over %d sockets", maxSockets)
		} else if dumpErr != nil && err == nil {
			err = fmt.Errorf("listing sockets with sock_diag: %w", dumpErr)
		}
	}
	return sockets, err
}

func diagSocket() (int, error) {
	return unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
}

func (n Node) openDiag(tid record.TID) (diag int, err error) {
	theirs, err := n.Network(tid)
	if err != nil {
		return 0, err
	}
	if ours, _ := os.Readlink("/proc/thread-self/ns/net"); ours == theirs {
		return diagSocket()
	}
	namespace, err := os.Open(path(tid, "ns/net"))
	if err != nil {
		return 0, err
	}
	defer namespace.Close()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // never unlocked, so that nothing else runs in that namespace
		if err = os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET)); err == nil {
			diag, err = diagSocket()
		}
	}()
	<-done
	return diag, err
}

func inetRequest(family, protocol uint8) []byte {
	request := make([]byte, inetRequestSize)
	request[0], request[1], request[2] = family, protocol, 1<<(inetInfo-1)
	native.PutUint32(request[4:], 1<<(unix.BPF_TCP_CLOSING+1)-1-1<<unix.BPF_TCP_TIME_WAIT)
	return request
}

func unixRequest() []byte {
	request := make([]byte, 24)
	request[0] = unix.AF_UNIX
	native.PutUint32(request[4:], ^uint32(0))
	native.PutUint32(request[12:], 1<<unixName|1<<unixPeer|1<<unixIcons)
	return request
}

func send(diag int, flags uint16, request []byte) error {
	header := make([]byte, unix.NLMSG_HDRLEN)
	native.PutUint32(header, uint32(len(header)+len(request)))
	native.PutUint16(header[4:], unix.SOCK_DIAG_BY_FAMILY)
	native.PutUint16(header[6:], unix.NLM_F_REQUEST|flags)
	_, err := unix.Write(diag, append(header, request...))
	return err
}

func dump(diag int, request, buffer []byte, visit func([]byte) bool) error {
	if err := send(diag, unix.NLM_F_DUMP, request); err != nil {
		return err
	}
	for {
		n, err := unix.Read(diag, buffer)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return err
		}
		messages, err := syscall.ParseNetlinkMessage(buffer[:n])
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR {
				if len(m.Data) >= 4 && native.Uint32(m.Data) != 0 {
					return unix.Errno(-int32(native.Uint32(m.Data)))
				}
				return nil
			}
			if !visit(m.Data) {
				return nil
			}
		}
	}
}
