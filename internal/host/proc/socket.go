package proc

import (
	"encoding/binary"
	"iter"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Protocol is a socket's protocol.
type Protocol uint8

// The protocols that are listed.
const (
	TCP Protocol = iota + 1
	UDP
	Unix
)

// Socket is one end of a connection, or a listener.
type Socket struct {
	Protocol Protocol
	// Inode is 0 for a connection that has not been accepted, or has been closed.
	Inode                              uint64
	Listening, Connecting, Established bool

	Local, Remote netip.AddrPort
	// Unsent counts the bytes that a TCP socket still has to send.
	Unsent uint32
	// Sent and Received count a TCP socket's bytes. The times since the last of each are as
	// coarse as the kernel's tick.
	Sent, Received           uint64
	SinceSent, SinceReceived time.Duration

	// Path is a Unix socket's name, which an accepted socket has from its listener.
	Path string
	// PeerInode is the inode of a Unix socket's other end, and Pending those of a listener's clients
	// that it has yet to accept.
	PeerInode uint64
	Pending   []uint64
}

// From linux/inet_diag.h, linux/unix_diag.h and linux/tcp.h.
const (
	inetRequestSize                  = 56
	inetMessageSize, unixMessageSize = 72, 16

	inetInfo                      = 2
	unixName, unixPeer, unixIcons = 0, 2, 3

	infoLastSent, infoLastReceived      = 44, 52
	infoReceived, infoNotSent, infoSent = 128, 144, 200
)

var native = binary.NativeEndian

func (s *Socket) setState(state uint8) {
	s.Listening, s.Connecting, s.Established = state == unix.BPF_TCP_LISTEN, state == unix.BPF_TCP_SYN_SENT, state == unix.BPF_TCP_ESTABLISHED
}

// parseSocket reads the body of one of sock_diag's answers.
func parseSocket(protocol Protocol, message []byte) (Socket, bool) {
	if protocol == Unix {
		return parseUnix(message)
	}
	if len(message) < inetMessageSize {
		return Socket{}, false
	}
	address := func(ip, port int) netip.AddrPort {
		addr := netip.AddrFrom16([16]byte(message[ip:])).Unmap()
		if message[0] == unix.AF_INET {
			addr = netip.AddrFrom4([4]byte(message[ip:]))
		}
		return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(message[port:]))
	}
	s := Socket{Protocol: protocol, Inode: uint64(native.Uint32(message[68:])), Local: address(8, 4), Remote: address(24, 6)}
	s.setState(message[1])
	for kind, info := range attributes(message[inetMessageSize:]) {
		if kind == inetInfo && len(info) >= infoSent+8 {
			s.SinceSent = time.Duration(native.Uint32(info[infoLastSent:])) * time.Millisecond
			s.SinceReceived = time.Duration(native.Uint32(info[infoLastReceived:])) * time.Millisecond
			s.Sent, s.Received, s.Unsent = native.Uint64(info[infoSent:]), native.Uint64(info[infoReceived:]), native.Uint32(info[infoNotSent:])
		}
	}
	return s, true
}

func parseUnix(message []byte) (Socket, bool) {
	if len(message) < unixMessageSize {
		return Socket{}, false
	}
	s := Socket{Protocol: Unix, Inode: uint64(native.Uint32(message[4:]))}
	s.setState(message[2])
	for kind, value := range attributes(message[unixMessageSize:]) {
		switch {
		case kind == unixName:
			name := strings.TrimRight(string(value), "\x00")
			if abstract, ok := strings.CutPrefix(name, "\x00"); ok {
				name = "@" + abstract
			}
			s.Path = strings.ToValidUTF8(name, "\uFFFD")
		case kind == unixPeer && len(value) >= 4:
			s.PeerInode = uint64(native.Uint32(value))
		case kind == unixIcons:
			for ; len(value) >= 4; value = value[4:] {
				s.Pending = append(s.Pending, uint64(native.Uint32(value)))
			}
		}
	}
	return s, true
}

func attributes(rest []byte) iter.Seq2[uint16, []byte] {
	return func(yield func(uint16, []byte) bool) {
		for len(rest) >= unix.SizeofRtAttr {
			size := int(native.Uint16(rest))
			if size < unix.SizeofRtAttr || size > len(rest) || !yield(native.Uint16(rest[2:]), rest[unix.SizeofRtAttr:size]) {
				return
			}
			rest = rest[min(len(rest), (size+3)&^3):]
		}
	}
}
