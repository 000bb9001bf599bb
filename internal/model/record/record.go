// Package record reads the records that the probes write (bpf/records.h).
//
// A record is never copied into a struct: each type is a view of its bytes, and
// reads a field when asked. [Next] checks a record once, so that no view can read
// past its end.
package record

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
	"time"
)

// Time is the kernel's monotonic clock, in nanoseconds. It is not wall time.
type Time int64

// Add returns the time d later.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns the time from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// MaxTime bounds every time in a timeline, so that sums of two cannot overflow.
const MaxTime Time = 1 << 61

// PID is a process's id, as the collector's PID namespace numbers it.
type PID uint32

// TID is a thread's id, numbered as a [PID] is.
type TID uint32

// Object stands for a file, socket, pipe, futex or cgroup.
type Object uint64

// Type tells the records apart.
type Type uint8

// The types of format 1. Readers skip any other.
const (
	TypeRun Type = iota + 1
	TypeWait
	TypeTask
	TypeExit
	TypeName
	TypeEndpoints
	TypeTransfer
	TypeBlock
	TypeGoroutine
	TypeContext
	TypeStall
	TypeConnection
)

// HeaderSize is the length of the part that every record has.
const HeaderSize = 32

var le = binary.LittleEndian

// Record is the bytes of one record.
type Record []byte

// Size is the record's length, by its own header.
func (r Record) Size() int { return int(le.Uint16(r)) }

// Type says which view fits the record.
func (r Record) Type() Type { return Type(r[2]) }

// CPU is where the record was written.
func (r Record) CPU() int { return int(le.Uint16(r[4:])) }

// PID is the process that the record is about.
func (r Record) PID() PID { return PID(le.Uint32(r[8:])) }

// TID is the thread that the record is about.
func (r Record) TID() TID { return TID(le.Uint32(r[12:])) }

// End is when the record was written.
func (r Record) End() Time { return Time(le.Uint64(r[16:])) }

// Duration is how long before End the record's subject began.
func (r Record) Duration() time.Duration { return time.Duration(le.Uint64(r[24:])) }

// Start is End less Duration.
func (r Record) Start() Time { return r.End().Add(-r.Duration()) }

func (r Record) detail() uint8 { return r[3] }
func (r Record) flags() uint16 { return le.Uint16(r[6:]) }

// Next splits the first record off a run of them.
func Next(records []byte) (Record, []byte, error) {
	if len(records) < HeaderSize {
		return nil, nil, fmt.Errorf("%d bytes are too few for a record", len(records))
	}
	r := Record(records)
	size := r.Size()
	if size > len(records) || size < r.leastSize() {
		return nil, nil, fmt.Errorf("a record of type %d claims %d bytes: it needs %d, and %d remain",
			r.Type(), size, r.leastSize(), len(records))
	}
	if r.End() < 0 || r.End() > MaxTime || r.Duration() < 0 || r.Start() < 0 {
		return nil, nil, fmt.Errorf("a record of type %d has impossible times", r.Type())
	}
	return r[:size:size], records[size:], nil
}

func (r Record) leastSize() int {
	switch r.Type() {
	case TypeRun:
		return runSize + callSize*int(r.detail())
	case TypeWait:
		return waitSize + partySize*Wait{r}.parties()
	case TypeTask:
		return taskSize
	case TypeName:
		return nameSize
	case TypeEndpoints:
		return endpointsSize
	case TypeTransfer:
		if r.flags()&transferTrace != 0 {
			return transferSize + traceIDsSize
		}
		return transferSize
	case TypeBlock:
		if r.flags()&blockOwned != 0 {
			return blockSize + partySize
		}
		return blockSize
	case TypeGoroutine:
		return sightingSize
	case TypeContext:
		return contextSize
	case TypeStall:
		return stallSize
	case TypeConnection:
		if (Connection{r}).Event() == Answered {
			return connectionSize - 8 + partySize
		}
		return connectionSize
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
