package record

import (
	"time"

	"github.com/underspan/underspan/internal/model/record/layout"
)

// StallKind tells the stalls apart.
type StallKind uint8

// The kinds of stall.
const (
	Reclaiming StallKind = layout.StallReclaim // on the CPU, freeing or compacting memory
	Stolen     StallKind = layout.StallSteal   // the hypervisor had the CPU
	OnDevice   StallKind = layout.StallDisk    // the wait that ends at the same time was on Device
)

// Stall is something that held a thread up, and that its slices do not show.
type Stall struct{ Record }

// Kind says whether the stall was reclaim, steal or a disk wait.
func (s Stall) Kind() StallKind { return StallKind(s.detail()) }

// Amount is the part of the record's duration that the thread lost to the stall.
func (s Stall) Amount() time.Duration {
	return time.Duration(min(le.Uint64(s.Record[layout.AtStallAmount:]), uint64(s.Duration())))
}

// Cgroup is the thread's group in the memory controller, for Reclaiming.
func (s Stall) Cgroup() Object { return Object(le.Uint64(s.Record[layout.AtStallCgroup:])) }

// Device is the disk's name under /dev, for OnDevice.
func (s Stall) Device() string {
	return text(s.Record[layout.AtStallDevice:][:layout.SizeofStallDevice])
}
