package sampler

import (
	"math"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/profile"
)

// totals are the sums since the last report.
type totals struct {
	began        time.Time
	sums         map[sample]sum // keyed by a sample with its times and weight zeroed
	bytes        int
	lost, unsure uint64
}

type sum struct{ count, value int64 }

func newTotals() totals { return totals{began: time.Now(), sums: map[sample]sum{}} }

func (t *totals) add(s *sample, value int64) {
	key := *s
	key.time, key.until, key.weight = 0, 0, 0
	was, known := t.sums[key]
	t.sums[key] = (sum{was.count + 1, was.value + value})
	if !known {
		t.bytes += sampleBytes + s.site.Bytes()
	}
}

func (t *totals) profile(o *Options) *profile.Profile {
	p := &profile.Profile{Start: t.began, Duration: time.Since(t.began), Period: o.period(), Lost: t.lost, Unsure: t.unsure}
	for s, sum := range t.sums {
		if named := s.named(sum); s.kind != profile.OffCPU || o.Idle || !isIdle(&named, s.site.Compiled) {
			p.Add(named, math.MaxInt)
		}
	}
	return p
}

func (s *sample) named(of sum) profile.Sample {
	named := profile.Sample{
		Kind: s.kind, Process: s.site.process, Thread: s.site.thread, Stack: s.site.Names(), Count: of.count, Value: of.value, Time: int64(s.time),
	}
	if s.waker != nil {
		named.Waker = slices.Concat([]string{s.waker.thread}, s.waker.Names())
	} else if s.wokenBy != "" {
		named.Waker = []string{s.wokenBy}
	}
	return named
}
