package cause

// The causes. Their numbers are never stored or sent, only their names. Where two causes
// weigh the same in a verdict, the earlier wins.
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
	LockPool
	LockDatabase
	NetPeer
	NetRoundTrips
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
	QueueWorker
	Sleep

	// Causes is the number of causes.
	Causes int = iota
)

// causes has all that the rest of the program knows of each cause. [causeRow] explains the columns.
// After a change, run `make generate` for the docs, the alert rules and the dashboard.
var causes = [Causes]causeRow{
	Unknown: {
		name: "unknown", state: in(Unattributed), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: yes, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: no,
		title: "An unknown cause", shade: none,
		evidence: "Confidence is below 0.5",
		culprit:  none,
		words:    fixed("did what the kernel does not show"),
	},
	CPUUser: {
		name: "cpu.user", state: in(User), follow: EndChain, inRuntime: OwnWork,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: no,
		title: "Computation", shade: none,
		evidence: "On a CPU in user mode",
		culprit:  none,
		words:    fixed("ran its own code on the CPU"),
	},
	CPUSyscall: {
		name: "cpu.syscall", state: in(System), follow: EndChain, inRuntime: OwnWork,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Costly syscalls", shade: none,
		evidence: "On a CPU in syscalls. In a storm (a call every 20 µs or less, with a fifth of the time in the kernel) the user time between them counts too",
		culprit:  none,
		words:    syscallWords,
	},
	CPUContention: {
		name: "cpu.contention", state: in(RunQueue), follow: EndChain, inRuntime: OwnWorkAmongSiblings,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Contention for the CPU", shade: none,
		evidence: "Runnable while another task had the CPU",
		culprit:  "That task",
		words: func(f Facts) string {
			return "waited for a CPU" + with(", taken by ", f.Culprit)
		},
	},
	CPUThrottled: {
		name: "cpu.throttled", state: in(Throttled), follow: BlameQuotaUser, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "CPU throttling", shade: none,
		evidence: "Held by a cgroup's CPU quota",
		culprit:  "Another process that used most of the quota, or a sibling thread that ran twice as long",
		words: func(f Facts) string {
			return "was throttled by the CPU quota" + with(" of cgroup ", f.Resource) + with(", spent by ", f.Culprit)
		},
	},
	CPUSteal: {
		name: "cpu.steal", state: in(RunQueue), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "CPU stolen by the hypervisor", shade: "black 25%",
		evidence: "The hypervisor's steal counter grew while the thread ran, or waited for an idle CPU",
		culprit:  none,
		words:    fixed("was kept from the CPU by the hypervisor"),
	},
	DiskIO: {
		name: "disk.io", state: in(Disk), follow: BlameDiskUser, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Slow disk I/O", shade: "white 35%",
		evidence: "Blocked on a file or in block I/O, with the CPU time of those calls",
		culprit:  "Another process whose requests were in flight for half of the wait, and moved twice the bytes. For writeback, the one that first dirtied the file",
		words: func(f Facts) string {
			return "waited for the disk" + with(" in ", f.Syscall) + with(", on ", f.Resource) + f.behindIO()
		},
	},
	DiskSync: {
		name: "disk.sync", state: in(Disk), follow: BlameDiskUser, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Slow disk syncs", shade: none,
		evidence: "In `fsync` and its kin, or writing with `O_SYNC` or `O_DSYNC`",
		culprit:  "As for `disk.io`",
		words:    syncWords,
	},
	MemoryFault: {
		name: "memory.fault", state: in(Memory), follow: BlameDiskUser, inRuntime: OwnWorkOnCPU,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Page faults", shade: none,
		evidence: "Blocked in a page fault, also for writeback, or found in one by a tick",
		culprit:  "As for `disk.io`",
		words:    faultWords,
	},
	MemoryReclaim: {
		name: "memory.reclaim", state: in(Memory), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Memory reclaim", shade: "white 35%",
		evidence: "In reclaim or compaction, held by `memory.high`, or reading back what a target's reclaim evicted in the last 5 s",
		culprit:  none,
		words: func(f Facts) string {
			return "was short of memory, and had to reclaim it" + with(", in ", f.Resource)
		},
	},
	LockFutex: {
		name: "lock.futex", state: in(Lock), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: yes, awaitsSpan: yes, awaitsExit: yes, namesSyscall: no, alerts: yes,
		title: "A contended lock", shade: "white 35%",
		evidence: "On a futex that another thread woke, Python's GIL, a Go lock or channel, or an eventfd or signal that serves as a condition",
		culprit:  "The waker",
		words: func(f Facts) string {
			return "waited for a lock or a condition" + with(", released by ", f.Culprit)
		},
	},
	LockFile: {
		name: "lock.file", state: in(Lock), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "A held file lock", shade: none,
		evidence: "In `flock` or `fcntl`, or asleep between failed attempts at such a lock, as SQLite is",
		culprit:  "The waker, or the holder of a lock that is polled for",
		words: func(f Facts) string {
			return "waited for a file lock" + with(" on ", f.Resource) + with(", held by ", f.Culprit)
		},
	},
	LockKernel: {
		name: "lock.kernel", state: in(Lock), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "A contended kernel lock", shade: "black 22%",
		evidence: "On a mutex or semaphore of the kernel's, such as an address space's or an inode's",
		culprit:  "The waker",
		words: func(f Facts) string {
			return "waited for a lock in the kernel" + with(", in ", f.Syscall) + with(" on ", f.Resource) + with(", released by ", f.Culprit)
		},
	},
	LockPool: {
		name: "lock.pool", state: in(Lock), follow: ToHolders, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: no, alerts: yes,
		title: "An exhausted pool", shade: "var(--network) 35%",
		evidence: "The request went on to use a connection that others had held for all of its wait. Or it failed without a call, while they held the connections to one peer",
		culprit:  "The request that held a connection longest",
		words:    poolWords,
	},
	LockDatabase: {
		name: "lock.database", state: in(Lock), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: no, alerts: yes,
		title: "A lock in the database", shade: "black 40%",
		evidence: "A PostgreSQL backend's wait event is of the class `Lock`: a row's, a table's or an advisory lock",
		culprit:  "The backend that released it. After a timeout, the only one that was in a writing transaction throughout",
		words: func(f Facts) string {
			return "waited for a lock in the database" + with(", held by ", f.Culprit)
		},
	},
	NetPeer: {
		name: "net.peer", state: in(Network), follow: ToPeer, inRuntime: HoldsUp,
		mayBeIdle: yes, awaitsSpan: yes, awaitsExit: no, namesSyscall: yes, alerts: no,
		title: "A slow peer", shade: none,
		evidence: "A request was sent and its answer awaited, with none of the other network causes",
		culprit:  "The local peer",
		words: func(f Facts) string {
			return "waited for an answer from " + f.peer()
		},
	},
	NetRoundTrips: {
		name: "net.round_trips", state: in(Network), follow: BlamePeer, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: no, alerts: yes,
		title: "Many round trips", shade: "var(--user) 35%",
		evidence: "20 or more calls in a row to one peer, of 10 ms or less on average, and none with a quarter of their time. The request's work between them counts too",
		culprit:  "The local peer",
		words: func(f Facts) string {
			return "made " + f.calls("many") + " quick calls in a row to " + f.peer()
		},
	},
	NetRetransmit: {
		name: "net.retransmit", state: in(Network), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "TCP retransmits", shade: "black 25%",
		evidence: "From a segment's first sending, a SYN's too, until it was sent again",
		culprit:  none,
		words: func(f Facts) string {
			return "waited for a lost packet to be sent again" + with(", on the connection to ", f.Resource)
		},
	},
	NetConnect: {
		name: "net.connect", state: in(Network), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Slow connects", shade: "white 25%",
		evidence: "Connecting, with no retransmit",
		culprit:  none,
		words: func(f Facts) string {
			return "waited to connect" + with(" to ", f.Resource)
		},
	},
	NetAcceptQueue: {
		name: "net.accept_queue", state: in(Network), follow: ToPeer, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "A full accept queue", shade: "var(--child) 50%",
		evidence: "The local listener's queue was full, or the connection lay in it, also before a server's own span began",
		culprit:  "The listener",
		words: func(f Facts) string {
			return "waited for the accept queue of " + f.peer()
		},
	},
	NetBackpressure: {
		name: "net.backpressure", state: in(Network), follow: ToPeer, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Network backpressure", shade: "var(--system) 40%",
		evidence: "Waiting for room to send, or behind a zero window",
		culprit:  "The local reader",
		words: func(f Facts) string {
			return "waited for room to send to " + f.peer()
		},
	},
	NetDNS: {
		name: "net.dns", state: in(Network), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Slow DNS", shade: "white 55%",
		evidence: "Waiting on a socket whose peer is on port 53, or for the thread or task that does",
		culprit:  none,
		words: func(f Facts) string {
			return "waited for a DNS answer" + with(" from ", f.Resource)
		},
	},
	NetNagle: {
		name: "net.nagle", state: in(Network), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "Nagle's delay", shade: "gray 55%",
		evidence: "A short segment was held until an ACK came, on either local end",
		culprit:  none,
		words: func(f Facts) string {
			return "waited for a short segment that Nagle's algorithm held for an ACK" + with(", on the connection to ", f.Resource)
		},
	},
	PipeBackpressure: {
		name: "pipe.backpressure", state: in(Pipe), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: yes, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "A stalled pipe", shade: none,
		evidence: "Reading an empty pipe, or writing to a full pipe or terminal",
		culprit:  "The waker",
		words: func(f Facts) string {
			return "waited on a pipe" + with(" in ", f.Syscall) + with(", for ", f.Culprit)
		},
	},
	ProcessChild: {
		name: "process.child", state: in(Child), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: yes, awaitsSpan: no, awaitsExit: yes, namesSyscall: yes, alerts: yes,
		title: "A slow child process", shade: none,
		evidence: "Waiting for a child, or sleeping between polls for one",
		culprit:  "The child",
		words: func(f Facts) string {
			return "waited for its child" + with(" ", f.Culprit)
		},
	},
	// A stopped task is kept from the CPU from outside, as a throttled one is.
	ProcessStopped: {
		name: "process.stopped", state: in(Throttled), follow: EndChain, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "A stopped process", shade: "black 25%",
		evidence: "Stopped by a signal, a debugger or the freezer",
		culprit:  "Who resumed it",
		words: func(f Facts) string {
			return "was stopped by a signal, a debugger or the freezer" + with(", until resumed by ", f.Culprit)
		},
	},
	RuntimeGC: {
		name: "runtime.gc", state: in(Runtime), follow: ToWaker, inRuntime: HoldsUp,
		mayBeIdle: yes, awaitsSpan: no, awaitsExit: no, namesSyscall: no, alerts: yes,
		title: "Garbage collection", shade: none,
		evidence: "Woken by HotSpot's VM or collector threads; a goroutine that assists or awaits the collector, or is ready while it has the CPUs; found in V8's or CPython's collector by a tick",
		culprit:  "The JVM's thread",
		words:    fixed("waited for the garbage collector"),
	},
	RuntimeScheduler: {
		name: "runtime.scheduler", state: in(Runtime), follow: ToEventLoop, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: yes, alerts: yes,
		title: "A busy runtime scheduler", shade: "black 18%",
		evidence: "Ready, while Go or the event loop ran other work",
		culprit:  "The trace that had the loop",
		words:    schedulerWords,
	},
	QueueWorker: {
		name: "queue.worker", state: in(Runtime), follow: ToWorker, inRuntime: HoldsUp,
		mayBeIdle: no, awaitsSpan: no, awaitsExit: no, namesSyscall: no, alerts: yes,
		title: "No free worker", shade: "white 35%",
		evidence: "The thread that read the request, or that did a job for it, had been busy with others since the request arrived or handed the job over",
		culprit:  "That thread",
		words: func(f Facts) string {
			return "waited for a free worker" + with(", behind ", f.Culprit)
		},
	},
	Sleep: {
		name: "sleep", state: in(Asleep), follow: EndChain, inRuntime: OwnWork,
		mayBeIdle: yes, awaitsSpan: no, awaitsExit: no, namesSyscall: no, alerts: no,
		title: "Sleeping", shade: none,
		evidence: "The program chose to pause: a sleep, a timerfd, or a timed wait that nothing else could have ended",
		culprit:  none,
		words:    sleepWords,
	},
}
