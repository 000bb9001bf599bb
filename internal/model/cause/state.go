package cause

// State is where a stretch of a span's time went. The states exclude each other.
type State uint8

// The states, in the order in which they are shown. Unattributed must stay last.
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

	// States is the number of states.
	States int = iota
)

// The streams into which kernel events are sorted, which are also their Kafka topics.
const (
	SchedStream   = "kernel.sched"
	SyscallStream = "kernel.syscall"
	FaultStream   = "kernel.fault"
	TCPStream     = "kernel.tcp"
)

// stateRow is one state in the table. The methods of [State] explain the columns.
type stateRow struct {
	name                string
	hasRivals           answer
	stream              string
	title, meaning, doc string
}

var states = [States]stateRow{
	User: {
		name: "user", hasRivals: no, stream: SchedStream,
		title: "On a CPU, in its own code", meaning: "On a CPU, in its own code",
		doc: "on a CPU, in its own code",
	},
	System: {
		name: "system", hasRivals: no, stream: SyscallStream,
		title: "On a CPU, in the kernel", meaning: "On a CPU, in the kernel",
		doc: "on a CPU, in the kernel (syscalls and page faults)",
	},
	RunQueue: {
		name: "runqueue", hasRivals: yes, stream: SchedStream,
		title: "Waiting for a CPU", meaning: "Ready, and waiting for a CPU",
		doc: "ready and waiting for a CPU, or robbed of it by the hypervisor",
	},
	Throttled: {
		name: "throttled", hasRivals: yes, stream: SchedStream,
		title: "Throttled or stopped", meaning: "Held by a CPU quota, or stopped",
		doc: "kept from the CPU by a quota, a stop signal or the freezer",
	},
	Disk: {
		name: "disk", hasRivals: yes, stream: SyscallStream,
		title: "Waiting for a disk", meaning: "Waiting for a file or device",
		doc: "blocked on a file or device",
	},
	Memory: {
		name: "memory", hasRivals: yes, stream: FaultStream,
		title: "Waiting for memory", meaning: "Waiting for a page, or for memory",
		doc: "blocked in a page fault, or for want of memory",
	},
	Lock: {
		name: "lock", hasRivals: no, stream: SyscallStream,
		title: "Waiting for a lock", meaning: "Waiting for a lock",
		doc: "blocked on a lock",
	},
	Network: {
		name: "network", hasRivals: no, stream: TCPStream,
		title: "Waiting for the network", meaning: "Waiting for the network or a peer",
		doc: "blocked on the network",
	},
	Pipe: {
		name: "pipe", hasRivals: no, stream: SyscallStream,
		title: "Waiting for a pipe", meaning: "Waiting for a pipe",
		doc: "blocked on a pipe",
	},
	Asleep: {
		name: "sleep", hasRivals: no, stream: SyscallStream,
		title: "Asleep on its own timer", meaning: "Asleep on its own timer",
		doc: "waiting for a timer that it set",
	},
	Child: {
		name: "child", hasRivals: no, stream: SyscallStream,
		title: "Waiting for a child process", meaning: "Waiting for a child process",
		doc: "waiting for a child process",
	},
	Runtime: {
		name: "runtime", hasRivals: no, stream: SchedStream,
		title: "Held up by its runtime", meaning: "Held up by its language's runtime",
		doc: "held up by its language's scheduler or garbage collector",
	},
	Unattributed: {
		name: "unattributed", hasRivals: no, stream: SyscallStream,
		title: "Not known", meaning: "Not known",
		doc: "doing what the evidence does not show. This time is never spread over the other states",
	},
}

func (s State) String() string { return states[s].name }

// HasRivals reports whether a culprit in this state only competed with the waiter, for a CPU,
// a disk or memory. In the other states the culprit worked for the waiter, or held what it needed.
func (s State) HasRivals() bool { return states[s].hasRivals == yes }

// Stream is the stream of the kernel events in this state.
func (s State) Stream() string { return states[s].stream }

// Title labels the state in the dashboard.
func (s State) Title() string { return states[s].title }

// Meaning explains the state in a report.
func (s State) Meaning() string { return states[s].meaning }

// Doc completes "The thread or request was" in the docs.
func (s State) Doc() string { return states[s].doc }
