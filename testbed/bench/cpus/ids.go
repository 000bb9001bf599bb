package main

import (
	"encoding/hex"
	"net/netip"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/record/layout"
)

// These bits mark ids in a recording.
const (
	shortLived = 1 << 62
	foreign    = 1 << 31 // a task of another process, or none
)

// taskFields returns the offset of each pid in a record. A tid follows each.
func taskFields(r record.Record) []int {
	switch r.Type() {
	case record.TypeTask:
		return taskOffsets[:]
	case record.TypeWait:
		return waitOffsets[:1+(len(r)-layout.AtWaitParties)/layout.SizeofParty]
	default:
		return taskOffsets[:1]
	}
}

var (
	taskOffsets      = [...]int{layout.AtHeaderPID, layout.AtTaskOwnPID}
	waitOffsets      = [...]int{layout.AtHeaderPID, layout.AtWaitParties, layout.AtWaitParties + layout.SizeofParty}
	goroutineOffsets = [...]int{layout.AtGoroutineID, layout.AtGoroutineObject}
)

func goroutineFields(r record.Record) []int {
	switch {
	case r.Type() != record.TypeGoroutine:
		return nil
	case record.Sighting{Record: r}.Event() == record.Readied:
		return goroutineOffsets[:]
	default:
		return goroutineOffsets[:1]
	}
}

// socketField returns the offset of a record's socket or pipe, or 0.
func socketField(r record.Record) int {
	switch r.Type() {
	case record.TypeTransfer:
		return layout.AtTransferObject
	case record.TypeEndpoints:
		return layout.AtEndpointsObject
	case record.TypeConnection:
		return layout.AtConnectionObject
	case record.TypeWait:
		if kind := (record.Wait{Record: r}).Kind(); kind == record.Socket || kind == record.Pipe {
			return layout.AtWaitObject
		}
	case record.TypeGoroutine:
		if s := (record.Sighting{Record: r}); s.Event() != record.Readied && s.Park() == record.ParkNetwork {
			return layout.AtGoroutineObject
		}
	default:
	}
	return 0
}

// moveDue moves the time at which a parked goroutine's timer is due.
func moveDue(r record.Record, move func(record.Time) record.Time) {
	s := record.Sighting{Record: r}
	if r.Type() == record.TypeGoroutine && s.Event() != record.Readied && (s.Park() == record.ParkSleep || s.Park() == record.ParkChannel) && s.Due() != 0 {
		le.PutUint64(r[layout.AtGoroutineObject:], uint64(move(s.Due())))
	}
}

// identity tells one playing of a recording from every other.
type identity struct {
	// number is that of the copy, and lap counts its periods.
	number, lap   int
	pid, firstTID uint32
	// shift is simulated time less recorded time.
	shift record.Time
}

// apply changes a record of a recording in place. Each copy runs on CPUs of its own, as far as they go.
func (id *identity) apply(r record.Record) {
	cpu := (2*id.number + r.CPU()) % *cpus
	le.PutUint16(r[layout.AtHeaderCPU:], uint16(cpu))
	le.PutUint64(r[layout.AtHeaderTime:], uint64(r.End()+id.shift))
	moveDue(r, func(t record.Time) record.Time { return t + id.shift })
	for _, at := range taskFields(r) {
		for i, base := range [...]uint32{id.pid, id.firstTID} {
			field := r[at+4*i:]
			if task := le.Uint32(field); task&foreign != 0 {
				le.PutUint32(field, task&^foreign)
			} else {
				le.PutUint32(field, task+base)
			}
		}
	}
	eachObject(r, func(o object, field []byte) {
		if o.id&shortLived != 0 {
			o.id = o.id&^shortLived + uint64(id.lap+1)<<32
		}
		if o.id != 0 {
			le.PutUint64(field, o.id+uint64(id.number)<<48)
		}
	})
	if r.Type() == record.TypeTransfer && len(r) > layout.AtTransferTraceID {
		prefix := id.tracePrefix()
		hex.Encode(r[layout.AtTransferTraceID:], prefix[:])
	}
	if r.Type() == record.TypeEndpoints && r[layout.AtEndpointsIPLocal] == 127 {
		le.PutUint16(r[layout.AtEndpointsIPLocal+1:], uint16(id.number))
		le.PutUint16(r[layout.AtEndpointsIPRemote+1:], uint16(id.number))
	}
}

func (id *identity) tracePrefix() (prefix [4]byte) {
	le.PutUint32(prefix[:], uint32(id.number<<16|id.lap))
	return prefix
}

func (id *identity) traceID(recorded pcommon.TraceID) pcommon.TraceID {
	prefix := id.tracePrefix()
	copy(recorded[:], prefix[:])
	return recorded
}

// address is the copy's own in place of 127.0.0.1.
func (id *identity) address() string {
	return netip.AddrFrom4([4]byte{127, byte(id.number), byte(id.number >> 8), 1}).String()
}
