package account

import (
	"sort"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// A tick stands for what its thread did up to this long before and after it.
const sampleReach = 8 * time.Millisecond

type sample struct {
	at         record.Time
	collecting bool
}

func (a *Account) sample(l lane.Lane) {
	runOf := func(p *lane.Piece) (record.Run, bool) {
		return record.Run{Record: p.Slice}, p.Slice != nil && p.Slice.Type() == record.TypeRun
	}
	for i := range l {
		if run, ok := runOf(&l[i]); ok && run.EndsAtTick() {
			if a.samples = append(a.samples, sample{l[i].To, run.Collecting()}); run.Collecting() {
				a.Collections++
			}
		}
	}
}

// collects reports whether the tick nearest to an interval's end found the thread
// in a garbage collector.
func (a *Account) collects(during timeline.Interval) bool {
	if a.Collections == 0 {
		return false
	}
	i := sort.Search(len(a.samples), func(i int) bool { return a.samples[i].at >= during.To })
	distance := func(s sample) time.Duration { return max(s.at.Sub(during.To), during.From.Sub(s.at)) }
	if i == len(a.samples) || i > 0 && a.samples[i].at != during.To && distance(a.samples[i-1]) < distance(a.samples[i]) {
		i--
	}
	return a.samples[i].collecting && distance(a.samples[i]) <= sampleReach
}
