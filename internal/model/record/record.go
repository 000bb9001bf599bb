// Package record reads the records that the probes write (bpf/records.h).
//
// A record is never copied into a struct: each type is a view of its bytes, and
// reads a field when asked. [Next] checks a record once, so that no view can read
// past its end. The offsets come from package layout, which is generated from the probes.
package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// Time is the kernel's monotonic clock, in nanoseconds. It is not wall time.
type Time int64

// Add returns the time d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// MaxTime bounds every time in a timeline, so that sums of two cannot overflow.
const MaxTime Time = 1 << 61

// PID is a process's id, as the Collector's PID namespace numbers it.
type PID uint32

// TID is a thread's id, numbered as a [PID] is.
type TID uint32

// Object is the id of a file, socket, pipe, futex or cgroup.
type Object uint64

// Type tells the records apart.
type Type uint8

// The types of format 1. Readers skip any other.
const (
	TypeRun        Type = layout.RecordRun
	TypeWait       Type = layout.RecordWait
	TypeTask       Type = layout.RecordTask
	TypeExit       Type = layout.RecordExit
	TypeName       Type = layout.RecordName
	TypeEndpoints  Type = layout.RecordEndpoints
	TypeTransfer   Type = layout.RecordTransfer
	TypeBlock      Type = layout.RecordBlock
	TypeGoroutine  Type = layout.RecordGoroutine
	TypeContext    Type = layout.RecordContext
	TypeStall      Type = layout.RecordStall
	TypeConnection Type = layout.RecordConnection
)

// HeaderSize is the length of the part that every record has.
const HeaderSize = layout.SizeofHeader

var le = binary.LittleEndian

// Record is the bytes of one record.
type Record []byte

// Size is the record's length, by its own header.
func (r Record) Size() int { return int(le.Uint16(r[layout.AtHeaderSize:])) }

// Type says which view fits the record.
func (r Record) Type() Type { return Type(r[layout.AtHeaderType]) }

// CPU is the one on which the probe wrote the record.
func (r Record) CPU() int { return int(le.Uint16(r[layout.AtHeaderCPU:])) }

// PID is the process that the record is about.
func (r Record) PID() PID { return PID(le.Uint32(r[layout.AtHeaderPID:])) }

// TID is the thread that the record is about.
func (r Record) TID() TID { return TID(le.Uint32(r[layout.AtHeaderTID:])) }

// End is when the record was written.
func (r Record) End() Time { return Time(le.Uint64(r[layout.AtHeaderTime:])) }

// Duration is how long before End the record's subject began.
func (r Record) Duration() time.Duration {
	return time.Duration(le.Uint64(r[layout.AtHeaderDuration:]))
}

// Start is End less Duration.
func (r Record) Start() Time { return r.End().Add(-r.Duration()) }

func (r Record) detail() uint8 { return r[layout.AtHeaderDetail] }
func (r Record) flags() uint16 { return le.Uint16(r[layout.AtHeaderFlags:]) }

// Next splits the first record off a sequence of records, and returns the rest too.
func Next(records []byte) (Record, []byte, error) {
	if len(records) < HeaderSize {
		return nil, nil, fmt.Errorf("%d bytes are too few for a record", len(records))
	}
	r := Record(records)
	size := r.Size()
	if size > len(records) || size < r.minSize() {
		return nil, nil, fmt.Errorf("a record of type %d claims %d bytes: it needs %d, and %d remain",
			r.Type(), size, r.minSize(), len(records))
	}
	if r.End() < 0 || r.End() > MaxTime || r.Duration() < 0 || r.Start() < 0 {
		return nil, nil, fmt.Errorf("a record of type %d has impossible times", r.Type())
	}
	return r[:size:size], records[size:], nil
}

// minSize is the length that the record's view needs. A field that is added to a struct in
// bpf/records.h must not raise it, since stored records lack that field.
func (r Record) minSize() int {
	switch r.Type() {
	case TypeRun:
		return layout.AtRunCalls + layout.SizeofCall*int(r.detail())
	case TypeWait:
		return layout.AtWaitParties + layout.SizeofParty*Wait{r}.parties()
	case TypeTask:
		return layout.AtTaskInstance
	case TypeName:
		return layout.AtNameParts
	case TypeEndpoints:
		return layout.AtEndpointsIPRemote + layout.SizeofEndpointsIPRemote
	case TypeTransfer:
		if r.flags()&layout.TransferTrace != 0 {
			return layout.AtTransferSpanID + layout.SizeofTransferSpanID
		}
		return layout.AtTransferTraceID
	case TypeBlock:
		if r.flags()&layout.BlockOwned != 0 {
			return layout.AtBlockOwner + layout.SizeofParty
		}
		return layout.AtBlockOwner
	case TypeGoroutine:
		return layout.SizeofGoroutine
	case TypeContext:
		return layout.SizeofContext
	case TypeStall:
		return layout.SizeofStall
	case TypeConnection:
		if (Connection{r}).Event() == Answered {
			return layout.AtConnectionPeer + layout.SizeofParty
		}
		return layout.AtConnectionListener + 8
	default:
		return HeaderSize
	}
}

// text makes a C string fit for OTLP, whose strings must be UTF-8.
func text(b []byte) string {
	if end := bytes.IndexByte(b, 0); end >= 0 {
		b = b[:end]
	}
	return strings.ToValidUTF8(string(b), "\uFFFD")
}
