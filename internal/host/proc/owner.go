package proc

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Owner is who made a socket.
type Owner struct {
	User uint32
	// Cgroup is the inode of the socket's group in the unified hierarchy, or 0.
	Cgroup uint64
}

// ErrNoOwner says that there is no such socket, or that it has been closed.
var ErrNoOwner = errors.New("no process has the socket")

const inetCgroup = 21

// OwnerOf looks for one end of a TCP connection in our network namespace. It is a lookup
// in the kernel's hash table, and takes no privilege.
func OwnerOf(local, remote netip.AddrPort) (Owner, error) {
	diag, err := diagSocket()
	if err != nil {
		return Owner{}, os.NewSyscallError("socket", err)
	}
	defer unix.Close(diag)

	body := make([]byte, inetRequestSize)
	body[0], body[1] = unix.AF_INET6, unix.IPPROTO_TCP
	if local.Addr().Is4() {
		body[0] = unix.AF_INET
	}
	binary.BigEndian.PutUint16(body[8:], local.Port())
	binary.BigEndian.PutUint16(body[10:], remote.Port())
	copy(body[12:], local.Addr().AsSlice())
	copy(body[28:], remote.Addr().AsSlice())
	native.PutUint64(body[48:], ^uint64(0)) // any cookie
	if err := send(diag, 0, body); err != nil {
		return Owner{}, os.NewSyscallError("sock_diag", err)
	}
	answer := make([]byte, 1024)
	n, _, err := unix.Recvfrom(diag, answer, unix.MSG_DONTWAIT) // the kernel has answered within the write
	if err != nil {
		return Owner{}, os.NewSyscallError("sock_diag", err)
	}
	owner, err := parseOwner(answer[:n])
	if errors.Is(err, unix.ENOENT) {
		// A kernel without tcp_diag answers ENOENT too. Only such a kernel also fails to list
		// an empty set of sockets.
		nothing := inetRequest(unix.AF_INET, unix.IPPROTO_TCP)
		native.PutUint32(nothing[4:], 0)
		if err = os.NewSyscallError("sock_diag", dump(diag, nothing, answer, func([]byte) bool { return true })); err == nil {
			err = ErrNoOwner
		}
	}
	return owner, err
}

func parseOwner(answer []byte) (Owner, error) {
	// The library reads a message's padding without looking whether it is there.
	messages, err := syscall.ParseNetlinkMessage(answer[:len(answer)&^3])
	if err != nil || len(messages) == 0 {
		return Owner{}, errors.New("sock_diag's answer is cut short")
	}
	message := messages[0].Data
	if messages[0].Header.Type == unix.NLMSG_ERROR && len(message) >= 4 {
		return Owner{}, unix.Errno(-int32(native.Uint32(message)))
	}
	s, ok := parseSocket(TCP, message)
	if !ok {
		return Owner{}, errors.New("sock_diag's answer is cut short")
	}
	// A socket that was closed reads as root's, and the lookup falls back to a listener on the port.
	if s.Inode == 0 || s.Listening {
		return Owner{}, ErrNoOwner
	}
	owner := Owner{User: native.Uint32(message[64:])}
	for kind, value := range attributes(message[inetMessageSize:]) {
		if kind == inetCgroup && len(value) == 8 {
			owner.Cgroup = native.Uint64(value)
		}
	}
	return owner, nil
}
