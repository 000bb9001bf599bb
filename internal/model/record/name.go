package record

import (
	"bytes"
	"net/netip"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// Address families, as Linux numbers them.
const (
	familyUnix  = 1
	familyInet  = 2
	familyInet6 = 10
)

// Name gives the path of a file or cgroup.
type Name struct{ Record }

// Object is what the record names.
func (n Name) Object() Object { return Object(le.Uint64(n.Record[layout.AtNameObject:])) }

// Path is as the task's mount namespace sees it. A path too deep or too long for
// the probe keeps its end, after "...".
func (n Name) Path() string {
	var parts []string
	for part := range bytes.SplitSeq(n.Record[layout.AtNameParts:], []byte{0}) {
		if len(part) > 0 {
			parts = append(parts, text(part))
		}
	}
	slices.Reverse(parts)
	path := "/" + strings.Join(parts, "/")
	if n.flags()&layout.NameTruncated != 0 {
		return "..." + path
	}
	return path
}

// Endpoints gives the addresses of a socket.
type Endpoints struct{ Record }

// Object is the socket.
func (e Endpoints) Object() Object { return Object(le.Uint64(e.Record[layout.AtEndpointsObject:])) }

// Local is the socket's own address. It is invalid for a Unix socket.
func (e Endpoints) Local() netip.AddrPort {
	return e.address(layout.AtEndpointsIPLocal, layout.AtEndpointsLocalPort)
}

// Remote is the peer's address. Its port is 0 for a socket that is not connected.
func (e Endpoints) Remote() netip.AddrPort {
	return e.address(layout.AtEndpointsIPRemote, layout.AtEndpointsRemotePort)
}

// IsStream reports whether the socket carries a stream of bytes, and not datagrams.
func (e Endpoints) IsStream() bool {
	const sockStream = 1
	return e.flags() == sockStream
}

// IsAccepted reports whether a listener accepted the socket. isKnown is false for all but TCP sockets, and in older records.
func (e Endpoints) IsAccepted() (isAccepted, isKnown bool) {
	side := le.Uint32(e.Record[layout.AtEndpointsSide:])
	return side == layout.SideAccepted, e.detail() != familyUnix && side != layout.SideUnknown
}

// Path is the name of a Unix socket or of its peer; an abstract name starts with "@".
func (e Endpoints) Path() string {
	if e.detail() != familyUnix {
		return ""
	}
	path := e.Record[layout.AtEndpointsPath:]
	path = path[:min(uint32(len(path)), le.Uint32(e.Record[layout.AtEndpointsPathLen:]))]
	if len(path) > 0 && path[0] == 0 {
		return "@" + text(path[1:])
	}
	return text(path)
}

// OtherEnd is the other end of a Unix socket, or 0.
func (e Endpoints) OtherEnd() Object {
	if e.detail() != familyUnix || len(e.Record) < layout.AtEndpointsMate+8 {
		return 0
	}
	return Object(le.Uint64(e.Record[layout.AtEndpointsMate:]))
}

func (e Endpoints) address(ip, port int) netip.AddrPort {
	var addr netip.Addr
	switch e.detail() {
	case familyInet:
		addr = netip.AddrFrom4([4]byte(e.Record[ip:]))
	case familyInet6:
		addr = netip.AddrFrom16([16]byte(e.Record[ip:])).Unmap()
	}
	return netip.AddrPortFrom(addr, le.Uint16(e.Record[port:]))
}
