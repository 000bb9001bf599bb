package account

import (
	"sort"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// tick is a scheduler tick that ended one of the span's runs.
type tick struct {
	at   record.Time
	inGC bool
}

func (a *Account) findTicks(l lane.Lane) {
	for i := range l {
		if run := (record.Run{Record: l[i].Slice}); l[i].IsRun() && run.EndsAtTick() {
			a.ticks = append(a.ticks, tick{l[i].To, run.InGC()})
			if run.InGC() {
				a.GCTicks++
			}
		}
	}
}

// isInGC reports whether the tick nearest to an interval's end found the thread in a garbage collector.
func (a *Account) isInGC(during timeline.Interval) bool {
	if len(a.ticks) == 0 || a.GCTicks == 0 || a.sum.piece != nil {
		return false
	}
	i := sort.Search(len(a.ticks), func(i int) bool { return a.ticks[i].at >= during.To })
	distance := func(t tick) time.Duration { return max(t.at.Sub(during.To), during.From.Sub(t.at)) }
	if i == len(a.ticks) || i > 0 && a.ticks[i].at != during.To && distance(a.ticks[i-1]) < distance(a.ticks[i]) {
		i--
	}
	return a.ticks[i].inGC && distance(a.ticks[i]) <= tickReach
}
