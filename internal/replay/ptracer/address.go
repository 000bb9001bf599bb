package ptracer

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net/netip"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Family returns the address family of a socket address.
func Family(address []byte) int {
	if len(address) < 2 {
		return unix.AF_UNSPEC
	}
	return int(binary.LittleEndian.Uint16(address))
}

// Endpoint decodes an internet socket address. For any other family, the result is not valid.
func Endpoint(address []byte) netip.AddrPort {
	var ip netip.Addr
	switch family := Family(address); {
	case family == unix.AF_INET && len(address) >= 8:
		ip = netip.AddrFrom4([4]byte(address[4:]))
	case family == unix.AF_INET6 && len(address) >= 24:
		ip = netip.AddrFrom16([16]byte(address[8:])).Unmap()
	default:
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(ip, binary.BigEndian.Uint16(address[2:]))
}

// AddressName writes a socket address as HOST:PORT, a path, or @NAME.
func AddressName(address []byte) string {
	switch family := Family(address); {
	case Endpoint(address).IsValid():
		return Endpoint(address).String()
	case family == unix.AF_UNIX && len(address) > 2 && address[2] == 0:
		return "@" + string(bytes.TrimRight(address[3:], "\x00"))
	case family == unix.AF_UNIX:
		path, _, _ := bytes.Cut(address[2:], []byte{0})
		return string(path)
	case family == unix.AF_NETLINK:
		return "netlink"
	default:
		return fmt.Sprint("address family ", family)
	}
}

// Reaches says whether a connection to one address would find a listener on another.
func Reaches(destination, listener []byte) bool {
	to, on := Endpoint(destination), Endpoint(listener)
	if !to.IsValid() || !on.IsValid() {
		return AddressName(destination) == AddressName(listener)
	}
	local := to.Addr().IsLoopback() || to.Addr().IsUnspecified()
	return to == on || to.Port() == on.Port() && on.Addr().IsUnspecified() && local && (to.Addr().Is4() || on.Addr().Is6())
}

// Addresses returns the socket addresses of the two ends of one of the task's sockets.
func (t *Task) Addresses(fd int) (local, peer []byte) {
	t.Borrow(fd, func(own int) {
		local, peer = address(unix.SYS_GETSOCKNAME, own), address(unix.SYS_GETPEERNAME, own)
	})
	return local, peer
}

func address(call uintptr, fd int) []byte {
	buffer, n := make([]byte, maxAddress), uint32(maxAddress)
	if _, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(unsafe.Pointer(&n))); errno != 0 {
		return nil
	}
	return buffer[:min(n, maxAddress)]
}
