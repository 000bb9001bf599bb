// Package attr holds the names of the attributes that spans gain. Users script
// against them: see docs/attributes.md.
package attr

import "github.com/underspan/underspan/internal/model/cause"

// Scope is the instrumentation scope of the kernel child spans.
const Scope = "underspan"

// GraphVersion is the version of the causal graph's format that the kernel child spans make.
const GraphVersion = 1

// The attributes of an application's span.
const (
	SyscallCount = "kernel.syscall.count"
	SyscallTop   = "kernel.syscall.top"
	FaultCount   = "kernel.fault.count"
	Host         = "kernel.host"
	PID          = "kernel.pid"
	TID          = "kernel.tid"
	Container    = "kernel.container.id"
	Cgroup       = "kernel.cgroup"
	Goroutine    = "kernel.goroutine"
	AcceptQueue  = "kernel.accept_queue_ms"

	Join        = "causal.join"
	Unexplained = "causal.unexplained"
	Missing     = "causal.missing"
	RootCause   = "causal.root_cause"
	Chain       = "causal.chain"
	Wait        = "causal.wait"
	Impact      = "causal.impact_ms"
	Baseline    = "causal.baseline_ms"
	Excess      = "causal.excess_ms"
	Confidence  = "causal.confidence"
	Resource    = "causal.resource"
	Summary     = "causal.summary"
	TimedOut    = "causal.timed_out"
	Queued      = "causal.queued_ms"
	Calls       = "causal.calls"
	Stack       = "causal.stack"
	StackTime   = "causal.stack_ms"
	// Sample is the number of spans that the states of a span in the sample stand for.
	Sample = "causal.sample"
	// Brief marks a verdict that comes without its kernel spans, its events and some attributes.
	Brief = "causal.brief"

	CulpritPID       = "causal.culprit.pid"
	CulpritTID       = "causal.culprit.tid"
	CulpritGoroutine = "causal.culprit.goroutine"
	CulpritName      = "causal.culprit.name"
	CulpritContainer = "causal.culprit.container"
	CulpritTraceID   = "causal.culprit.trace_id"
)

// The attributes that only kernel child spans have.
const (
	Cause         = "kernel.cause"
	WaitCount     = "kernel.wait.count"
	WaitTime      = "kernel.wait.total_ms"
	CPU           = "kernel.cpu"
	Syscall       = "kernel.syscall.name"
	FD            = "kernel.fd"
	BlockDevice   = "kernel.block.device"
	BlockRequests = "kernel.block.requests"
	BlockBytes    = "kernel.block.bytes"
	ThreadName    = "kernel.thread.name"

	Graph        = "causal.graph.version"
	Depth        = "causal.graph.depth"
	EdgeWeight   = "causal.edge.weight_ms"
	EdgeEvidence = "causal.edge.evidence"
	EdgeCritical = "causal.edge.critical"
)

// EventScope is the instrumentation scope of the log records that are kernel events.
const EventScope = "underspan.evidence"

// EventVersion is the version of the kernel events' format.
const EventVersion = 1

// The attributes that only kernel events have. Stream is an attribute of their resource.
const (
	Event           = "kernel.event.version"
	EventDuration   = "kernel.event.duration_ms"
	EventsOmitted   = "kernel.event.omitted"
	ConnectionEvent = "kernel.connection.event"
	TransferWay     = "kernel.transfer.direction"
	TransferBytes   = "kernel.transfer.bytes"
	Stream          = "kernel.stream"
)

// RecordingsStream is the Stream of recordings, and so their Kafka topic.
const RecordingsStream = "kernel.recordings"

// ProfileScope is the instrumentation scope of profiles.
const ProfileScope = "underspan.profiles"

// The attributes of samples, as events and in profiles. SamplesLost and SamplesUnsure are attributes of a scope.
const (
	SampleType    = "kernel.sample.type"
	SampleStack   = "kernel.stack"
	WakerStack    = "kernel.waker.stack"
	SamplesLost   = "kernel.samples.lost"
	SamplesUnsure = "kernel.samples.unsure"
)

// Time holds the name of each state's attribute.
var Time = func() (names [cause.States]string) {
	for state := range names {
		names[state] = "kernel.time." + cause.State(state).String() + "_ms"
	}
	return names
}()

// MissingShortSlices is listed in Missing if the span's history had been coarsened. The list's other names are details that a timeline lacked.
const MissingShortSlices = "short_slices"
