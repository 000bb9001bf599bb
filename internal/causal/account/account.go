// Package account cuts a span's time into states, and charges each stretch to a cause.
// Time that the span's lane does not cover is unattributed: it is never spread over the rest.
package account

import (
	"math"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Entry is time that is charged to one cause.
type Entry struct {
	timeline.Interval
	// Time is the part of the interval that the entry stands for: all of it for a
	// wait, and one kind of work's share for a run.
	Time time.Duration
	// Rule is the last inference behind the entry. Doubt combines the doubts of all of them.
	Rule  *rule.Rule
	Doubt float64
	Cause cause.Cause
	// IsWait is set for time off the CPU.
	IsWait bool
	// IsSummed is set for the total of many short runs or waits that lay anywhere in the interval. They cannot be followed.
	IsSummed bool
	// Timeout is set for a sleep that something other than its timer could have ended.
	Timeout bool
	// TimedOut is set for a wait for something else, which its own timeout ended.
	TimedOut bool
	// ForWork is that of [lane.Piece].
	ForWork bool

	// The remaining fields say more about a wait, where it is known.
	Kind    record.ObjectKind
	Object  record.Object
	Thread  *timeline.Thread
	Wait    record.Wait
	Culprit record.Party
	// Readier and Behind are those of [lane.Piece].
	Readier lane.Actor
	Behind  [16]byte
}

// Account is one span's time. It keeps its buffers from one use to the next.
type Account struct {
	// Language is the span's telemetry.sdk.language. The caller sets it.
	Language string

	Duration time.Duration
	// Queued is the time before the span that some of the entries lie in. It is no part of States and Causes.
	Queued time.Duration
	// States sum to Duration exactly.
	States [cause.States]time.Duration
	// Causes sum to Duration too. Time with no cause is that of cause.Unknown.
	Causes  [cause.Causes]time.Duration
	Entries []Entry
	Faults  int
	// Timed is set if the syscall probes were on for all of the span's runs. Only then is Calls complete.
	Timed bool
	Calls []Call
	// Ticks counts the scheduler ticks that sampled the span's time on the CPU, and GCTicks
	// those that found a garbage collector.
	Ticks, GCTicks int

	// Missing is what the timeline lacked meanwhile. Only a detailed account has it.
	Missing timeline.Detail

	Timeline *timeline.Timeline
	table    syscalls.Table
	faults   float64
	polled   *timeline.Thread // the child that the span polled for, or its own thread if that is unknown
	// detached and shed are the two parts of Missing, as [timeline.Timeline.Detached] gives them.
	detached, shed timeline.Detail
	// awaitedChild is the child that ended with the span's last sleep, once soughtChild is set. It may be nil.
	awaitedChild *timeline.Thread
	soughtChild  bool
	detailed     bool
	ticks        []tick
	delays       []connectionDelay
	// onDisk lists the syscalls in which the span waited for the disk.
	onDisk []diskCall
	// piece is the one that is being charged.
	piece *lane.Piece
	// sum is the part of a sum that is being charged, and part is the lane of that part's record.
	sum  scaledPart
	part [1]lane.Piece
	// runtimes are those of process, and futexWait is what they are asked about.
	process   *timeline.Process
	runtimes  registry.Set
	futexWait runtimes.FutexWait
}

type diskCall struct {
	syscall record.Syscall
	fd      int32
	cause   cause.Cause
}

// Settle fills the account from a lane and the interval that the lane lies in. It lists Entries only if detailed.
func (a *Account) Settle(t *timeline.Timeline, l lane.Lane, during timeline.Interval, detailed bool) {
	*a = Account{
		Language: a.Language, Duration: during.Duration(), Timed: len(l) > 0, Timeline: t, table: t.Syscalls, detailed: detailed,
		Entries: a.Entries[:0], Calls: a.Calls[:0], onDisk: a.onDisk[:0], ticks: a.ticks[:0], delays: a.delays[:0],
	}
	a.findTicks(l)
	if detailed {
		a.detached, a.shed = t.Detached(during)
		a.Missing = a.detached | a.shed
	}
	// Waits come first: they decide what the work around them was for.
	for i := range l {
		p := &l[i]
		a.piece = p
		if p.Slice == nil {
			a.parked(p)
		} else if p.Slice.Type() == record.TypeWait {
			a.waited(l, i)
		} else if p.IsSum() {
			a.summed(p)
		}
	}
	for i := range l {
		if p := &l[i]; p.IsRun() {
			a.piece = p
			a.ran(p)
		}
	}
	a.piece = nil
	a.doubtUserTime(l)
	a.Faults = int(math.Round(a.faults))
	a.States[cause.Unattributed] = a.Duration
	for _, d := range a.States[:cause.Unattributed] {
		a.States[cause.Unattributed] -= d
	}
	a.Causes[cause.Unknown] = a.Duration
	for _, d := range a.Causes[cause.Unknown+1:] {
		a.Causes[cause.Unknown] -= d
	}
}

// AddQueue adds to a settled account the entries of the lane that the request had before its span, for some time.
// What the lane leaves out of that time counts only if it dwarfs the span, whose own cause is then beside the point.
func (a *Account) AddQueue(l lane.Lane, queued time.Duration) {
	states, causes := a.States, a.Causes
	for i := range l {
		if l[i].Slice == nil {
			a.parked(&l[i])
		} else {
			a.waited(l, i)
		}
	}
	if queued < minUnexplainedQueueFactor*a.Duration {
		queued = 0
		for i := range l {
			queued += l[i].Duration()
		}
	}
	a.States, a.Causes, a.Queued = states, causes, queued
}

// Attribute moves unattributed time to a state, as far as there is any. A child span's verdict has explained that time.
func (a *Account) Attribute(state cause.State, d time.Duration) {
	d = min(d, a.States[cause.Unattributed])
	a.States[cause.Unattributed] -= d
	a.States[state] += d
}

// Latency is the span's duration, with the time before it that has been accounted for.
func (a *Account) Latency() time.Duration { return a.Duration + a.Queued }

// Release drops the account's references to the timeline.
func (a *Account) Release() {
	clear(a.Entries[:cap(a.Entries)])
	a.part[0] = lane.Piece{}
	a.Timeline, a.polled, a.awaitedChild, a.process, a.futexWait = nil, nil, nil, nil, runtimes.FutexWait{}
}

// charge adds an entry's time to a state, and to the entry's cause.
func (a *Account) charge(state cause.State, e Entry) {
	if a.sum.piece != nil {
		e.Interval, e.Time, e.IsSummed = a.sum.piece.Interval, time.Duration(a.sum.scale*float64(e.Time)), true
		e.Doubt = rule.Either(e.Doubt, summedSlices.Doubt())
	}
	if e.Time <= 0 {
		return
	}
	if a.piece != nil && a.piece.Trips != 0 && a.isCostOfTrips(&e) {
		e.Cause, e.Kind, e.Object, e.Culprit = cause.NetRoundTrips, record.Socket, a.piece.Trips, record.Party{}
		e.Rule, e.Doubt, e.IsWait = roundTrips, roundTrips.Doubt(), state == cause.Network
	}
	a.States[state] += e.Time
	a.Causes[e.Cause] += e.Time
	if a.detailed && e.Cause != cause.Unknown {
		e.Doubt = rule.Either(e.Doubt, a.missingProbes(&e).Doubt())
		a.Entries = append(a.Entries, e)
	}
}

// Resource names the file, peer or cgroup that an object is, or returns "".
func (a *Account) Resource(kind record.ObjectKind, object record.Object) string {
	switch kind {
	case record.File, record.Cgroup:
		return a.Timeline.Name(object)
	case record.Socket:
		return a.Timeline.Socket(object).Peer()
	default:
		return ""
	}
}
