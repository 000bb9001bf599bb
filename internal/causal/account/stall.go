package account

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// stalls returns how much of an interval the hypervisor took from a thread, and how
// much the thread spent reclaiming, in which cgroup.
func stalls(thread *timeline.Thread, during timeline.Interval) (stolen, reclaiming time.Duration, cgroup record.Object) {
	// Stolen time is recorded only at the next tick, so its record can follow some shorter stalls.
	const maxBeyond = 8
	list, beyond := thread.Stalls(), 0
	for i := list.Search(during.From + 1); i < list.Len() && beyond < maxBeyond; i++ {
		s := record.Stall{Record: list.At(i)}
		shared := timeline.Of(s.Record).Clip(during).Duration()
		if s.End() > during.To {
			beyond++
		}
		if shared == 0 {
			continue
		}
		switch amount := time.Duration(float64(s.Amount()) * float64(shared) / float64(s.Duration())); s.Kind() {
		case record.Stolen:
			stolen += amount
		case record.Reclaiming:
			reclaiming, cgroup = reclaiming+amount, s.Cgroup()
		default:
		}
	}
	return min(stolen, during.Duration()), reclaiming, cgroup
}
