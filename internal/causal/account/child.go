package account

import (
	"strings"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// pollsChild reports whether the i-th piece, a sleep, lies between two calls that ask
// whether a child has ended. That is how a program waits for a child with a timeout.
func (a *Account) pollsChild(l lane.Lane, i int) bool {
	asks := func(j int) bool {
		if j < 0 || j >= len(l) || !l[j].IsRun() {
			return false
		}
		run := record.Run{Record: l[j].Slice}
		for n := range run.Calls() {
			if nr := run.Call(n).Syscall; strings.HasPrefix(a.table.Lookup(nr).Name, "wait") {
				return true
			}
		}
		return false
	}
	return asks(i-1) && asks(i+1)
}

// polledChild returns the only child of a thread's process that ended during a lane, or nobody.
func (a *Account) polledChild(l lane.Lane, parent *timeline.Thread) record.Party {
	if a.polled == nil && a.detailed {
		a.polled = parent.Process.OnlyChildToEnd(timeline.Interval{From: l[0].From, To: l[len(l)-1].To})
		if a.polled == nil {
			a.polled = parent
		}
	}
	if a.polled == nil || a.polled == parent {
		return record.Party{}
	}
	return a.polled.Party()
}
