package record

import "time"

const stallSize = 64

// StallKind tells the stalls apart.
type StallKind uint8

// The kinds of stall.
const (
	Reclaiming StallKind = iota + 1 // on the CPU, freeing or compacting memory
	Stolen                          // the hypervisor had the CPU
	OnDevice                        // the wait that ends with it was on Device
)

// Stall is something that held a thread up, and that its slices do not show.
type Stall struct{ Record }

// Kind is what it was.
func (s Stall) Kind() StallKind { return StallKind(s.detail()) }

// Amount is the part of its duration that it took.
func (s Stall) Amount() time.Duration {
	return time.Duration(min(le.Uint64(s.Record[32:]), uint64(s.Duration())))
}

// Cgroup is the thread's group in the memory controller, for Reclaiming.
func (s Stall) Cgroup() Object { return Object(le.Uint64(s.Record[40:])) }

// Device is the disk's name under /dev, for OnDevice.
func (s Stall) Device() string { return text(s.Record[48:64]) }
