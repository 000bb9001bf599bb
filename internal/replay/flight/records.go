package flight

import (
	"encoding/binary"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/flight/layout"
)

// The kinds and flags of bpf/flight/types.h.
const (
	started   = layout.Started
	described = layout.Described
	sent      = layout.Sent
	received  = layout.Received
	connected = layout.Connected
	closed    = layout.Closed
	segment   = layout.Segment

	isDialed    = layout.IsDialed
	isFirst     = layout.IsFirst
	isTCP       = layout.IsTCP
	isDatagram  = layout.IsDatagram
	isOmitted   = layout.IsOmitted
	isOpaque    = layout.IsOpaque
	isConnected = layout.IsConnected
)

const (
	recordSize = layout.SizeofRecord

	// These count from the end of the record that begins a description.
	descriptionSize = layout.SizeofDescription - recordSize
	atLocalPort     = layout.AtDescriptionLocalPort - recordSize
	atPeerPort      = layout.AtDescriptionPeerPort - recordSize
	atPathLength    = layout.AtDescriptionPathLength - recordSize
	atLocal         = layout.AtDescriptionLocal - recordSize
	atPeer          = layout.AtDescriptionPeer - recordSize
	atPath          = layout.AtDescriptionPath - recordSize

	// maxPathBytes is the size of sun_path.
	maxPathBytes = 108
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
		time:    time.Duration(native.Uint64(b[layout.AtRecordTime:])),
		stream:  native.Uint64(b[layout.AtRecordStream:]),
		service: native.Uint32(b[layout.AtRecordService:]),
		written: native.Uint32(b[layout.AtRecordWritten:]),
		read:    native.Uint32(b[layout.AtRecordRead:]),
		result:  int(int32(native.Uint32(b[layout.AtRecordResult:]))),
		kind:    b[layout.AtRecordKind],
		flags:   b[layout.AtRecordFlags],
		family:  native.Uint16(b[layout.AtRecordFamily:]),
		data:    b[recordSize:],
	}
	switch n.kind {
	case described:
		return n, len(n.data) >= descriptionSize && native.Uint32(n.data[atPathLength:]) <= maxPathBytes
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
		listener := append(family[:2:2], n.data[atPath:][:native.Uint32(n.data[atPathLength:])]...)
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
	return address(native.Uint16(n.data[atLocalPort:]), n.data[atLocal:]), address(native.Uint16(n.data[atPeerPort:]), n.data[atPeer:])
}
