package metrics

import "github.com/underspan/underspan/internal/model/attr"

type kind uint8

const (
	counter kind = iota
	histogram
	// A level and a gauge are measured anew in each interval. Two measurements for one series are
	// added up for a level, and the greater is kept for a gauge.
	level
	gauge
)

type metric struct {
	name        string
	kind        kind
	unit        string // a time is kept in nanoseconds, and sent in seconds
	keys        []string
	description string
	// ranked is set if the metric's label values are unbounded, so that only the heaviest get a
	// series.
	ranked bool
}

func (m *metric) isTime() bool { return m.unit == "s" }

var catalog []*metric

func define(name string, kind kind, unit, description string, keys ...string) *metric {
	catalog = append(catalog, &metric{name: name, kind: kind, unit: unit, keys: keys, description: description})
	return catalog[len(catalog)-1]
}

func ranked(m *metric) *metric {
	m.ranked = true
	return m
}

const (
	keySyscall, keyThread   = attr.Syscall, attr.ThreadName
	keyLock, keyPath        = "kernel.lock.type", "file.path"
	keyDevice, keyDirection = "system.device", "disk.io.direction"
	keyGroup                = "kernel.probe.group"
)

var (
	runDelay        = define("kernel.runqueue.delay", histogram, "s", "The time from becoming runnable to running.")
	switches        = define("process.context_switches", counter, "{context_switch}", "The times that a thread has left a CPU.", "process.context_switch.type")
	throttled       = define("kernel.cpu.throttled.time", counter, "s", "The time for which a CPU quota has held threads back.")
	faults          = define("process.paging.faults", counter, "{fault}", "Page faults.", "system.paging.fault.type")
	lockWait        = define("kernel.lock.wait.duration", histogram, "s", "The waits for locks.", keyLock)
	lockPairs       = ranked(define("kernel.lock.wait.time", counter, "s", "The time that the top waiters have waited for the top holders.", keyLock, keyThread, "kernel.lock.holder"))
	fileWait        = ranked(define("kernel.file.wait.time", counter, "s", "The time blocked in calls on files.", "kernel.file.operation", keyPath))
	poolUtilization = define("kernel.thread_pool.utilization", gauge, "1", "The share of the time in which a pool's threads were not idle.", keyThread)
	poolSize        = define("kernel.thread_pool.size", level, "{thread}", "The threads of a pool.", keyThread)

	calls           = define("kernel.syscall.count", counter, "{call}", "Syscalls, while the syscalls group is attached: see kernel.probe.coverage.", keySyscall)
	callErrors      = define("kernel.syscall.errors", counter, "{call}", "Failed syscalls, while the syscalls group is attached: see kernel.probe.coverage.", keySyscall, "error.type")
	callDuration    = define("kernel.syscall.duration", histogram, "s", "The time from a syscall's entry to its return.", keySyscall)
	syncDuration    = define("kernel.file.sync.duration", histogram, "s", "The calls that sync a file.")
	slowReads       = ranked(define("kernel.file.slow_read.duration", histogram, "s", "The slow reads of files.", keyPath))
	sharedMapped    = define("kernel.memory.shared.mapped", counter, "By", "Shared memory that has been mapped.", "kernel.memory.shared.type")
	largeAllocation = define("kernel.memory.large_allocation.size", histogram, "By", "The kernel's allocations over 32 KiB.")

	blockQueue   = define("kernel.block.queue.duration", histogram, "s", "A block request's time in the I/O scheduler.", keyDevice, keyDirection)
	blockService = define("kernel.block.service.duration", histogram, "s", "A block request's time with the driver and the device.", keyDevice, keyDirection)
	reclaim      = define("kernel.memory.reclaim.duration", histogram, "s", "The stalls to make room in memory.", "kernel.memory.reclaim.type")
	reclaimed    = define("kernel.memory.reclaim.pages", counter, "{page}", "The pages that those stalls have freed.")
	unixRTT      = define("kernel.unix.rtt", histogram, "s", "The time from a client's send on a Unix socket to its next receive.")
	tcpRTT       = define("kernel.tcp.rtt", histogram, "s", "The smoothed round-trip times of TCP connections.")
	tcpWindow    = define("kernel.tcp.congestion_window", histogram, "{segment}", "The congestion windows of TCP connections.")
	tcpResent    = define("kernel.tcp.retransmits", counter, "{segment}", "TCP segments that were sent again.")
	tcpEvents    = define("kernel.tcp.connections", counter, "{connection}", "TCP connections that have opened, failed or closed.", "kernel.tcp.event")
	tcpStates    = define("system.network.connection.count", level, "{connection}", "The TCP sockets that are open.", "network.connection.state", "network.transport")
	tcpBacklog   = define("kernel.tcp.accept_queue.size", level, "{connection}", "The connections that wait to be accepted.")

	gcPause    = define("go.memory.gc.pause.duration", histogram, "s", "The time for which each cycle of the collector has stopped the world.")
	gcCycles   = define("go.memory.gc.cycles", counter, "{gc_cycle}", "The collector's completed cycles.")
	allocated  = define("go.memory.allocated", counter, "By", "Memory that has been allocated on the heap.")
	goroutines = define("go.goroutine.count", level, "{goroutine}", "Live goroutines.")
	runnable   = define("kernel.goroutine.runnable", level, "{goroutine}", "The goroutines that wait for a processor.")

	cpuTime      = define("system.cpu.time", counter, "s", "The time that the CPUs have spent in each mode.", "cpu.mode")
	cpuFrequency = define("system.cpu.frequency", gauge, "Hz", "The frequency of each CPU.", keyCPU)
	coverage     = define("kernel.probe.coverage", gauge, "1", "The share of the interval for which a group of probes was attached.", keyGroup)
	probeTime    = define("kernel.probe.time", counter, "s", "The time for which a group of probes has been attached.", keyGroup)
	uncounted    = define("kernel.probe.uncounted", counter, "{event}", "Events for which the kernel's tables had no room at all.")
)

// keyCPU is the one label that is a number.
const keyCPU = "cpu.logical_number"
