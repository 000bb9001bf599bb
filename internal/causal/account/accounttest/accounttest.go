// Package accounttest shows a lane's account in a form that tests can compare.
package accounttest

import (
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/timeline"
)

// States returns a lane's time in each state that has any, in whole milliseconds.
func States(t *timeline.Timeline, l lane.Lane, span timeline.Interval) map[string]int {
	var a account.Account
	a.Settle(t, l, span, true)
	got := map[string]int{}
	for state, d := range a.States {
		if n := int(d.Round(time.Millisecond) / time.Millisecond); n > 0 {
			got[cause.State(state).String()] = n
		}
	}
	return got
}
