// Package account cuts a span's time into states, and books each stretch to a
// cause. What a lane does not cover is unattributed: it is never spread over the
// rest.
package account

import (
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Entry is time that is booked to one cause.
type Entry struct {
	timeline.Interval
	// Time is the part of the interval that the entry stands for: all of it for a
	// wait, and one kind of work's share for a run.
	Time  time.Duration
	Cause cause.Cause
	Doubt float64
	// IsWait is set for time off the CPU.
	IsWait bool
	// Timeout is set for a sleep that something other than its timer could have ended.
	Timeout bool

	// The rest says more about a wait, where it is known.
	Thread  *timeline.Thread
	Wait    record.Wait
	Kind    record.ObjectKind
	Object  record.Object
	Culprit record.Party
	Readier lane.Actor
	Behind  [16]byte
}

// Account is one span's time. It keeps its buffers from one use to the next.
type Account struct {
	// Language is the span's telemetry.sdk.language. The caller sets it.
	Language string

	Duration time.Duration
	// States sum to Duration exactly.
	States [cause.States]time.Duration
	// Causes do too: the time with no cause is cause.Unknown's.
	Causes  [cause.Causes]time.Duration
	Entries []Entry
	Faults  int
	// Timed is set if the syscall probes were on for all of the span's runs; only
	// then is Calls whole.
	Timed bool
	Calls []Call
	// Ticks counts the samples behind the split of time on the CPU, and Collections
	// those that found a garbage collector.
	Ticks, Collections int

	// Missing is what the timeline lacked meanwhile. Only a detailed account has it.
	Missing timeline.Detail

	Timeline   *timeline.Timeline
	table      syscalls.Table
	faults     float64
	polled     *timeline.Thread // the child that the span polled for
	detailed   bool
	samples    []sample
	hindrances []hindrance
	// onDisk lists the syscalls in which the span waited for the disk.
	onDisk []diskCall
}

type diskCall struct {
	syscall record.Syscall
	fd      int32
	cause   cause.Cause
}

// Settle accounts for a lane over an interval. It lists Entries only if detailed.
func (a *Account) Settle(t *timeline.Timeline, l lane.Lane, during timeline.Interval, detailed bool) {
	*a = Account{
		Language: a.Language, Duration: during.Duration(), Timed: len(l) > 0, Timeline: t, table: t.Syscalls, detailed: detailed,
		Entries: a.Entries[:0], Calls: a.Calls[:0], onDisk: a.onDisk[:0], samples: a.samples[:0], hindrances: a.hindrances[:0],
	}
	if a.sample(l); detailed {
		a.Missing, _ = t.Missing(during)
	}
	// Waits come first: they decide what the work around them was for.
	for i := range l {
		if p := &l[i]; p.Slice == nil {
			a.parked(p)
		} else if p.Slice.Type() == record.TypeWait {
			a.waited(l, i)
		}
	}
	for i := range l {
		if p := &l[i]; p.Slice != nil && p.Slice.Type() == record.TypeRun {
			a.ran(p)
		}
	}
	a.Faults = int(a.faults + 0.5)
	a.States[cause.Unattributed] = a.Duration
	for _, d := range a.States[:cause.Unattributed] {
		a.States[cause.Unattributed] -= d
	}
	a.Causes[cause.Unknown] = a.Duration
	for _, d := range a.Causes[cause.Unknown+1:] {
		a.Causes[cause.Unknown] -= d
	}
}

// Release drops the account's hold on a timeline.
func (a *Account) Release() {
	clear(a.Entries[:cap(a.Entries)])
	a.Timeline, a.polled = nil, nil
}

func (a *Account) book(state cause.State, e Entry) {
	if e.Time <= 0 {
		return
	}
	a.States[state] += e.Time
	a.Causes[e.Cause] += e.Time
	if a.detailed && e.Cause != cause.Unknown {
		e.Doubt = Either(e.Doubt, a.doubtWithout(&e))
		a.Entries = append(a.Entries, e)
	}
}

// doubtWithout is the chance that a missing group of probes would have told of
// another cause.
func (a *Account) doubtWithout(e *Entry) float64 {
	switch {
	case a.Missing&timeline.TCP != 0 && e.Cause.State() == cause.Network,
		a.Missing&timeline.Memory != 0 && e.Cause == cause.MemoryFault:
		return 0.15
	case a.Missing&timeline.Sockets != 0 && e.Cause == cause.Sleep && e.Wait.Record == nil:
		return 0.3 // a timer beside a call that was not seen
	case a.Missing&timeline.Sockets != 0 && e.Cause == cause.NetRetransmit:
		return 0.3 // a full accept queue
	}
	return 0
}

// Resource names the file, peer or cgroup of an entry, or is "".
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

func (a *Account) parked(p *lane.Piece) {
	e := Entry{Interval: p.Interval, Time: p.Duration(), Doubt: p.Doubt, IsWait: true, Thread: p.Thread, Readier: p.Readier, Behind: p.Behind}
	switch p.Park {
	case record.ParkNetwork:
		e.Kind, e.Object = record.Socket, p.Socket
		if e.Cause = a.forPeer(p.Socket); p.Sending {
			e.Cause = cause.NetBackpressure
		}
	case record.ParkSleep:
		e.Cause, e.Timeout = cause.Sleep, p.Timeout
	case record.ParkLock:
		e.Cause = cause.LockFutex
	case record.ParkGC:
		e.Cause = cause.RuntimeGC
	case record.ParkRunnable:
		e.Cause = cause.RuntimeScheduler
	default:
	}
	a.bookWait(e)
}
