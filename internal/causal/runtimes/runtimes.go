// Package runtimes is the one seam between the verdict's logic and language runtimes.
//
// The logic assumes that a request has a thread to itself, and that a wait is what its syscall
// says. A [Runtime] corrects that for the processes that it recognises. Each is a package below
// this one, and has a row in the table of package registry, through which the logic calls them.
//
// A process can have several runtimes: one that runs asyncio is CPython and an event loop.
package runtimes

import (
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Runtime is what one runtime knows that the kernel's records do not say. It holds no state, and
// is called concurrently. Embed [Defaults], and write Recognise and only the methods that differ.
type Runtime interface {
	// Recognise reports whether a process may run on the runtime, and its traits if so. language is
	// the telemetry.sdk.language of the process's spans, or "" for a process that was only waited for.
	// A runtime that shows in single threads recognises every process, and tests threads in its other methods.
	Recognise(p *timeline.Process, language string) (Traits, bool)

	// Prior returns a factor for the odds that one thread opened a span and one closed it. Both were
	// on a CPU at those moments, and they may be the same thread. 1 means no opinion.
	Prior(span *Span, opener, closer *timeline.Thread) float64

	// NamedTask returns the task that a span's own attributes name, if the probes have seen it. It is then the span's actor.
	NamedTask(span *Span, p *timeline.Process) (lane.Actor, bool)

	// HidesTask reports whether a thread that fits a span only ran it for a task that the
	// probes cannot see. The thread's waits are then not the span's, and it is no candidate.
	HidesTask(span *Span, thread *timeline.Thread) bool

	// Lane builds the lane of a joined span in buffer, which is empty.
	Lane(buffer lane.Lane, request *Request) (lane.Lane, Outcome)

	// AwaitedLane builds in buffer, which is empty, what an actor did to keep another waiting during
	// an interval. It goes through at most about maxSlices records. It reports false to
	// leave that to another runtime, or to the actor's thread.
	AwaitedLane(buffer lane.Lane, awaited *lane.Awaited, during timeline.Interval, maxSlices int) (lane.Lane, bool)

	// RoleOf says whether a thread is one of the runtime's own.
	RoleOf(thread *timeline.Thread) Role

	// RefineFutexWait may change the rule and the waker of a thread's wait on a futex.
	RefineFutexWait(wait *FutexWait)
}

// Traits are the facts about a runtime that need no code.
type Traits struct {
	// Tasks is set if the probes follow the runtime's tasks. Those are then the process's actors, and
	// no later runtime of the registry is asked about it.
	Tasks Tasks
	// OwnThreadIDs is set if a span's thread.id is the runtime's number, which can equal a kernel's by chance.
	OwnThreadIDs bool
	// EndsSpansAfterReply is set if a server span always ends after its response has been written.
	EndsSpansAfterReply bool
	// AlwaysOnLoop is set if every span runs on an event loop.
	AlwaysOnLoop bool
	// AnchorsClock is set if the SDK reads the wall clock once for a request, so that all its spans are as early as the first.
	AnchorsClock bool
}

// Role is what a thread is for.
type Role uint8

// The roles.
const (
	RunsProgram Role = iota
	// HelpsRuntime is for a thread that runs none of the program's code, such as a compiler's.
	HelpsRuntime
	// StopsTheWorld is for such a thread that runs only while the garbage collector has stopped the program.
	StopsTheWorld
)

// Span is what a runtime may ask of a span that is being joined.
type Span struct {
	timeline.Interval
	// Language is the telemetry.sdk.language of its resource.
	Language           string
	IsServer, IsClient bool
	// ThreadID and ThreadName are its thread.id and the first 16 bytes of its thread.name, or zero.
	ThreadID   int64
	ThreadName string
	// Missing is what the timeline lacks of its time.
	Missing timeline.Detail
}

// MaxSlack is the most by which an SDK's times lie before the truth. Node's cuts a span's start to the millisecond.
const MaxSlack = time.Millisecond

// Request is a span that has been joined to an actor.
type Request struct {
	Actor lane.Actor
	timeline.Interval
	Trace [16]byte
	// Slack is how much later than Interval the span may really lie.
	Slack time.Duration
	// IsCoarse is set if its SDK cuts times to the millisecond.
	IsCoarse bool
	// HasGap is set if records of its time were lost.
	HasGap bool
	// Traits are those of all the runtimes of its process.
	Traits Traits
	Others Others
}

// Outcome is what came of [Runtime.Lane].
type Outcome uint8

// The outcomes.
const (
	// Declined leaves the span to another runtime, or to its thread.
	Declined Outcome = iota
	// Built means that the lane, which may be empty, is the span's.
	Built
	// Ambiguous means that the span's time cannot be told from that of other requests.
	Ambiguous
	// Shed means that the records that would tell were left out for their cost.
	Shed
)

// FutexWait is a thread's wait on a futex, as it is understood so far.
type FutexWait struct {
	record.Wait
	Thread *timeline.Thread
	// Language is that of the process's spans, or "".
	Language string
	// InGC is set if the scheduler tick nearest to the wait found the thread in a garbage collector.
	InGC bool
	// Rule names the cause, and Culprit is the task that was waited for, or zero.
	Rule    *rule.Rule
	Culprit record.Party
	// IsNoSleep is set by a runtime whose own sleep does not wait so. If the wait timed out, it gave up on something.
	IsNoSleep bool
}

// Defaults is a [Runtime] with no opinion on anything, less Recognise.
type Defaults struct{}

// Prior favours no thread.
func (Defaults) Prior(*Span, *timeline.Thread, *timeline.Thread) float64 { return 1 }

// NamedTask finds none.
func (Defaults) NamedTask(*Span, *timeline.Process) (lane.Actor, bool) { return lane.Actor{}, false }

// HidesTask rules out no thread.
func (Defaults) HidesTask(*Span, *timeline.Thread) bool { return false }

// Lane declines.
func (Defaults) Lane(buffer lane.Lane, _ *Request) (lane.Lane, Outcome) { return buffer, Declined }

// AwaitedLane declines.
func (Defaults) AwaitedLane(buffer lane.Lane, _ *lane.Awaited, _ timeline.Interval, _ int) (lane.Lane, bool) {
	return buffer, false
}

// RoleOf takes every thread for the program's.
func (Defaults) RoleOf(*timeline.Thread) Role { return RunsProgram }

// RefineFutexWait changes nothing.
func (Defaults) RefineFutexWait(*FutexWait) {}

// IsNamed reports whether a thread's name begins with any of some prefixes.
func IsNamed(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
