package probe

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"time"
	"unsafe"

	"github.com/cilium/ebpf/link"

	"github.com/underspan/underspan/internal/model/record"
)

// Binary identifies an executable file.
type Binary = probesBinary

// Thread is a thread of a target, as a census found it.
type Thread struct {
	Owner   OwnerID
	PID     record.PID
	TID     record.TID
	Started record.Time // when its process started
	// Name is the thread's name with every digit replaced by 0, so that the threads of a pool
	// agree.
	Name [16]byte
	// Watched is when the probes began to watch the thread, and Idle how long it has waited for
	// work since.
	Watched record.Time
	Idle    time.Duration
	Binary  Binary
	// Code is the address at which the program's code begins.
	Code uint64
	Go   bool
	// GStatus is the offset of the status in a Go runtime's g, or 0 if that is not known.
	GStatus uint64
}

// Census calls each for every thread of the targets, and has their TCP sockets counted for the next
// Take. It skips the threads if Scheduler is detached, and the sockets if TCP is.
func (c *Counter) Census(each func(Thread)) error {
	p := c.probes
	last := c.census
	c.census = p.reader.now()
	var list bytes.Buffer
	err := errors.Join(
		p.core.Variables[probesVarLastCensus].Set(uint64(last)), p.core.Variables[probesVarCensusBegan].Set(uint64(c.census)),
		p.visit(Scheduler, probesProgCountThreads, &list), p.visit(TCP, probesProgCountSockets, io.Discard))
	var h probesCensusEntry
	for raw := unsafe.Slice((*byte)(unsafe.Pointer(&h)), unsafe.Sizeof(h)); list.Len() >= len(raw); {
		copy(raw, list.Next(len(raw)))
		each(Thread{
			OwnerID(h.Owner), record.PID(h.Pid), record.TID(h.Tid), record.Time(h.Started), *(*[16]byte)(unsafe.Pointer(&h.Name)),
			record.Time(h.Watched), time.Duration(h.Idle), h.Binary, h.Code, h.IsGo != 0, uint64(h.G_status),
		})
	}
	return err
}

// claimSockets gives an owner to the sockets that the targets opened while no probe watched.
// Without it, the connections of a server that was already listening would not count until a
// census.
func (p *Probes) claimSockets() {
	if p.options.Counting {
		_ = p.visit(TCP, probesProgClaimSockets, io.Discard) // Census would fail in the same way, and reports it
	}
}

// visit runs one of a group's iterators, if the group is attached.
func (p *Probes) visit(g Group, program string, to io.Writer) error {
	if !p.isAttached(g.index()) {
		return nil
	}
	iterator, err := link.AttachIter(link.IterOptions{Program: p.groups[g.index()].programs.Programs[program]})
	if err != nil {
		return fmt.Errorf("attaching the iterator %s: %w", program, err)
	}
	return errors.Join(walk(iterator, to), iterator.Close())
}
