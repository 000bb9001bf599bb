package judge

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/syscalls"
	"github.com/underspan/underspan/internal/timeline"
)

// Waits with the same cause that are no further apart than this make one episode.
const episodeGap = time.Millisecond

// Episode is a wait, or a row of like waits, that is worth showing.
type Episode struct {
	timeline.Interval
	Cause cause.Cause
	// Name is the cause, then the syscall where that says more: "disk.sync fsync".
	Name    string
	Syscall string
	Evidence
}

// Episodes returns the longest that waited at least least, up to most of them, in
// order of time. It leaves out those that shown reports.
func Episodes(a *account.Account, least time.Duration, most int, shown func(cause.Cause, timeline.Interval) bool) []Episode {
	var list []Episode
	var open [cause.Causes]int // one more than the position of the cause's last episode
	for i := range a.Entries {
		e := &a.Entries[i]
		if !e.IsWait {
			continue
		}
		if at := open[e.Cause] - 1; at >= 0 && e.From.Sub(list[at].To) <= episodeGap {
			list[at].To, list[at].Time = e.To, list[at].Time+e.Time
			continue
		}
		list = append(list, Episode{Interval: e.Interval, Cause: e.Cause, Evidence: Evidence{Time: e.Time}})
		open[e.Cause] = len(list)
	}
	list = slices.DeleteFunc(list, func(e Episode) bool { return e.Time < least || shown(e.Cause, e.Interval) })
	slices.SortStableFunc(list, func(x, y Episode) int { return cmp.Compare(y.Time, x.Time) })
	list = list[:min(most, len(list))]
	slices.SortFunc(list, func(x, y Episode) int { return cmp.Compare(x.From, y.From) })
	for i := range list {
		ep := &list[i]
		ep.Evidence = gather(a, func(e *account.Entry) bool { return e.Cause == ep.Cause && ep.Contains(e.From) })
		ep.Name, ep.Syscall = ep.Cause.String(), syscallOf(a, ep.Longest)
		// Only syscalls of the table get into a name, which keeps the names few.
		if ep.Syscall != "" && a.Timeline.Syscalls.Class(ep.Longest.Wait.Syscall()) != syscalls.Other &&
			ep.Cause != cause.Sleep && ep.Cause != cause.LockFutex {
			ep.Name += " " + ep.Syscall
		}
	}
	return list
}

// syscallOf names the syscall in which an entry was blocked, or is "".
func syscallOf(a *account.Account, e *account.Entry) string {
	if e == nil || e.Wait.Record == nil || e.Cause == cause.CPUContention || e.Wait.Syscall() == record.NoSyscall {
		return ""
	}
	return a.Timeline.Syscalls.Name(e.Wait.Syscall())
}
