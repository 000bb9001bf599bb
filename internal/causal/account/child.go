package account

import (
	"cmp"
	"strings"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/cause"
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

// outwaitedChild stands in for pollsChild while syscalls are not recorded. It returns the child that
// the i-th piece, which a rule fits, was a sleep for, or nil.
func (a *Account) outwaitedChild(l lane.Lane, i int, by *rule.Rule) *timeline.Thread {
	if a.Missing&timeline.Syscalls == 0 || by.Cause() != cause.Sleep {
		return nil
	}
	if !a.soughtChild {
		a.awaitedChild, a.soughtChild = a.childEndingSleeps(l), true
	}
	if a.awaitedChild == nil || a.awaitedChild.Process.Started > l[i].From {
		return nil
	}
	return a.awaitedChild
}

// childEndingSleeps returns the only child that ran through a lane's last minChildPolls sleeps, and ended
// during the last one or after it. It returns nil if there is none.
func (a *Account) childEndingSleeps(l lane.Lane) *timeline.Thread {
	var last *lane.Piece
	for i, sleeps := len(l)-1, 0; i >= 0; i-- {
		p := &l[i]
		if p.Slice == nil || !p.IsBlocked() || classify(a.Timeline, record.Wait{Record: p.Slice}).Cause() != cause.Sleep {
			continue
		}
		sleeps++
		last = cmp.Or(last, p)
		if sleeps == minChildPolls {
			// A child can end between the call that asks for it and the next sleep.
			child := last.Thread.Process.OnlyChildToEnd(timeline.Interval{From: last.From.Add(-maxRetryPause), To: l[len(l)-1].To})
			if child == nil || child.Process.Started > p.From {
				return nil
			}
			return child
		}
	}
	return nil
}
