package flight

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"
)

// The kinds and flags of bpf/flight/types.h.
const (
	started = iota + 1
	described
	sent
	received
	connected
	closed
	segment
)

const (
	isDialed = 1 << iota
	isFirst
	isTCP
	isDatagram
	isOmitted
	isOpaque
	isConnected
)

const (
	recordSize      = 40
	descriptionSize = 8 + 2*16 + 112
)

// kernelRecord is a struct record of bpf/flight/types.h. Its data is valid until the next record is
// read.
type kernelRecord struct {
	time          time.Duration // by the kernel's clock
	stream        uint64
	service       uint32
	written, read uint32
	result        int
	kind, flags   uint8
	family        uint16
	data          []byte
}

var native = binary.NativeEndian

func parseRecord(b []byte) (n kernelRecord, ok bool) {
	if len(b) < recordSize {
		return n, false
	}
	n = kernelRecord{
		time: time.Duration(native.Uint64(b)), stream: native.Uint64(b[8:]), service: native.Uint32(b[16:]),
		written: native.Uint32(b[24:]), read: native.Uint32(b[28:]), result: int(int32(native.Uint32(b[32:]))),
		kind: b[36], flags: b[37], family: native.Uint16(b[38:]), data: b[recordSize:],
	}
	switch n.kind {
	case described:
		return n, len(n.data) >= descriptionSize && native.Uint32(n.data[4:]) <= 108
	case segment:
		ok = int(n.written) < n.result && n.result <= len(n.data)
		if ok {
			n.data = n.data[n.written:n.result]
		}
		return n, ok
	}
	return n, true
}

// addresses returns the socket addresses in a description, as the kernel lays them out for a
// program.
func (n *kernelRecord) addresses() (local, peer []byte) {
	family := native.AppendUint16(nil, n.family)
	if n.family == unix.AF_UNIX {
		listener := append(family[:2:2], n.data[40:40+native.Uint32(n.data[4:])]...)
		if n.flags&isDialed != 0 {
			return family, listener
		}
		return listener, family
	}
	address := func(port uint16, ip []byte) []byte {
		a := binary.BigEndian.AppendUint16(family[:2:2], port)
		if n.family == unix.AF_INET {
			return append(append(a, ip[:4]...), make([]byte, 8)...)
		}
		return append(append(append(a, 0, 0, 0, 0), ip[:16]...), 0, 0, 0, 0)
	}
	return address(native.Uint16(n.data), n.data[8:]), address(native.Uint16(n.data[2:]), n.data[24:])
}
