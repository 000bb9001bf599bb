package timeline

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/underspan/underspan/internal/model/record"
)

// Detail is a set of things that a timeline can lack: groups of probes, and the other details
// that the governor sheds.
type Detail uint16

// The details. The groups come first, in the order of bpf/state.h.
const (
	Scheduler Detail = 1 << iota
	Sockets
	TCP
	Block
	Memory
	Locks
	Syscalls
	Untraced   // the short records of processes that send no spans
	GoQueues   // goroutines that make no call of their own
	ShortSpans // the threads and states of spans too short for a verdict
	Profiles
	LiveProbes
	Recorder    // the flight recorder
	BusyThreads // the short slices of threads that switch thousands of times a second

	// Every is the set of all details.
	Every = BusyThreads<<1 - 1
	// OutsideTimeline are the details that are shed like the rest, but add no records to a timeline.
	OutsideTimeline = Profiles | LiveProbes | Recorder
	// Groups are all the groups of probes.
	Groups = Untraced - 1
)

var detailNames = []string{"scheduler", "sockets", "tcp", "block", "memory", "locks", "syscalls", "untraced", "go_queues", "short_spans", "profiles", "live_probes", "recorder", "busy_threads"}

// DetailOf returns the set with some names. It passes over those that it does not know.
func DetailOf(names ...string) (d Detail) {
	for _, name := range names {
		if i := slices.Index(detailNames, name); i >= 0 {
			d |= 1 << i
		}
	}
	return d
}

// Index is the position of a single detail in the list of constants.
func (d Detail) Index() int { return bits.TrailingZeros16(uint16(d)) }

// Names lists the names of the details in the set.
func (d Detail) Names() (names []string) {
	for ; d != 0; d &= d - 1 {
		names = append(names, detailNames[d.Index()])
	}
	return names
}

// phase is a stretch in which the same details were missing.
type phase struct {
	Interval
	detached, shed Detail
}

func (t *Timeline) notePhase(c Chunk) {
	shed := DetailOf(c.Shed...)
	next := phase{Interval{t.watermark, max(t.watermark, c.Read)}, Groups &^ DetailOf(c.Probes...), shed}
	if last := len(t.phases) - 1; last >= 0 {
		next.To = max(next.To, t.phases[last].To)
		if t.phases[last].detached == next.detached && t.phases[last].shed == shed {
			t.phases[last].To = next.To
			return
		}
	}
	t.phases = append(t.phases, next)
}

// Missing returns the details that the timeline lacks for any part of an interval,
// and those among them that were shed for their cost.
func (t *Timeline) Missing(during Interval) (missing, shed Detail) {
	detached, shed := t.Detached(during)
	return detached | shed, shed
}

// Detached returns the groups of probes that were detached for any part of an interval, and the details that
// were shed. A group that was shed and not detached kept its probes of rare events.
func (t *Timeline) Detached(during Interval) (detached, shed Detail) {
	first := sort.Search(len(t.phases), func(i int) bool { return t.phases[i].To >= during.From })
	for _, p := range t.phases[first:] {
		if p.From > during.To {
			break
		}
		detached, shed = detached|p.detached, shed|p.shed
	}
	return detached, shed
}

// Lacks reports whether any of some details is missing for any part of an interval.
func (t *Timeline) Lacks(d Detail, during Interval) bool {
	missing, _ := t.Missing(during)
	return missing&d != 0
}

func (t *Timeline) trimPhases(horizon record.Time) {
	t.phases = slices.DeleteFunc(t.phases, func(p phase) bool { return p.To < horizon })
}
