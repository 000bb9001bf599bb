// Package cause names the states that a span's time is cut into, and the causes
// that a verdict can give. Users script against these names.
package cause

import (
	"fmt"
	"strings"
)

// State is where a stretch of a span's time went. The states exclude each other.
type State uint8

// The states, in the order in which they are shown.
const (
	User State = iota
	System
	RunQueue
	Throttled
	Disk
	Memory
	Lock
	Network
	Pipe
	Asleep
	Child
	Runtime
	Unattributed

	States = int(Unattributed) + 1
)

var stateNames = [States]string{
	"user", "system", "runqueue", "throttled", "disk", "memory", "lock",
	"network", "pipe", "sleep", "child", "runtime", "unattributed",
}

func (s State) String() string { return stateNames[s] }

// Cause is why time was spent.
type Cause uint8

// The causes.
const (
	Unknown Cause = iota
	CPUUser
	CPUSyscall
	CPUContention
	CPUThrottled
	CPUSteal
	DiskIO
	DiskSync
	MemoryFault
	MemoryReclaim
	LockFutex
	LockFile
	LockKernel
	NetPeer
	NetRetransmit
	NetConnect
	NetAcceptQueue
	NetBackpressure
	NetDNS
	NetNagle
	PipeBackpressure
	ProcessChild
	ProcessStopped
	RuntimeGC
	RuntimeScheduler
	Sleep

	Causes = int(Sleep) + 1
)

var causes = [Causes]struct {
	name  string
	state State // of a thread that waits for this reason
}{
	Unknown:          {"unknown", Unattributed},
	CPUUser:          {"cpu.user", User},
	CPUSyscall:       {"cpu.syscall", System},
	CPUContention:    {"cpu.contention", RunQueue},
	CPUThrottled:     {"cpu.throttled", Throttled},
	CPUSteal:         {"cpu.steal", RunQueue},
	DiskIO:           {"disk.io", Disk},
	DiskSync:         {"disk.sync", Disk},
	MemoryFault:      {"memory.fault", Memory},
	MemoryReclaim:    {"memory.reclaim", Memory},
	LockFutex:        {"lock.futex", Lock},
	LockFile:         {"lock.file", Lock},
	LockKernel:       {"lock.kernel", Lock},
	NetPeer:          {"net.peer", Network},
	NetRetransmit:    {"net.retransmit", Network},
	NetAcceptQueue:   {"net.accept_queue", Network},
	NetNagle:         {"net.nagle", Network},
	NetConnect:       {"net.connect", Network},
	NetBackpressure:  {"net.backpressure", Network},
	NetDNS:           {"net.dns", Network},
	PipeBackpressure: {"pipe.backpressure", Pipe},
	ProcessChild:     {"process.child", Child},
	// A stopped task is kept from the CPU from outside, as a throttled one is.
	ProcessStopped:   {"process.stopped", Throttled},
	RuntimeGC:        {"runtime.gc", Runtime},
	RuntimeScheduler: {"runtime.scheduler", Runtime},
	Sleep:            {"sleep", Asleep},
}

func (c Cause) String() string { return causes[c].name }

// Named returns the cause of a name, or Unknown if there is none.
func Named(name string) (_ Cause, ok bool) {
	for c := range Cause(Causes) {
		if causes[c].name == name {
			return c, true
		}
	}
	return Unknown, false
}

// Check keeps a misspelt cause from passing for one that never happens.
func Check(name string) error {
	var names []string
	for _, c := range causes {
		if names = append(names, c.name); name == c.name {
			return nil
		}
	}
	return fmt.Errorf("%.80q is no cause; they are %s", name, strings.Join(names, ", "))
}

// State is that of a thread that waits for this cause.
func (c Cause) State() State { return causes[c].state }
