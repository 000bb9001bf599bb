package liveprobe

import (
	"fmt"
	"slices"
	"time"
)

// Measure says what a histogram's times measure.
type Measure string

// The measures.
const (
	Calls Measure = "calls"
	// Pairs run from an event to the one that closes it on the same thread.
	Pairs Measure = "pairs"
	// Gaps lie between one thread's hits of an event that nothing closes.
	Gaps Measure = "gaps"
)

// Ending is why a probe was detached.
type Ending string

// The endings.
const (
	Expired    Ending = "duration"
	OverBudget Ending = "budget"
	Exited     Ending = "exited"
	Stopped    Ending = "stopped"
	Failed     Ending = "failed"
)

// Result is what a probe has seen.
type Result struct {
	PID   int    `json:"pid"`
	Probe string `json:"probe"`
	// Attached is what Probe resolved to.
	Attached string  `json:"attached"`
	Measures Measure `json:"measures"`
	Histogram
	// Unmatched counts ends with no beginning, Unfinished beginnings with no end, and
	// Lost the calls for which the kernel had no room. None is in the histogram.
	Unmatched  uint64 `json:"unmatched"`
	Unfinished uint64 `json:"unfinished"`
	Lost       uint64 `json:"lost"`
	// Hits counts the times that the process reached any probed site.
	Hits    uint64        `json:"hits"`
	Elapsed time.Duration `json:"elapsed_ns"`
	// Cost is the estimated share of one CPU.
	Cost float64 `json:"cost"`
	// Ended is "" while the probe is attached. Why gives the ending in words.
	Ended   Ending   `json:"ended"`
	Why     string   `json:"why"`
	Notes   []string `json:"notes,omitempty"`
	Slowest []Call   `json:"slowest,omitempty"`
}

func (s *session) tally() (sum programsTally, err error) {
	var cpus []programsTally
	err = s.Maps[programsMapTallies].Lookup(uint32(0), &cpus)
	for _, t := range cpus {
		sum.Hits += t.Hits
		sum.ForeignHits += t.ForeignHits
		sum.Begun += t.Begun
		sum.Unmatched += t.Unmatched
		sum.Lost += t.Lost
		sum.SamplesLost += t.SamplesLost
		sum.Sum += t.Sum
		sum.Max = max(sum.Max, t.Max)
	}
	return sum, err
}

func (p *Probe) cost(t programsTally) time.Duration {
	return time.Duration(t.Hits)*p.plan.hitCost + time.Duration(t.ForeignHits)*foreignCost
}

func (p *Probe) read(now time.Time) (Result, error) {
	r := Result{
		PID: p.pid, Probe: p.request.Probe, Attached: p.plan.attached, Measures: p.plan.measures,
		Elapsed: now.Sub(p.started), Notes: slices.Clone(p.plan.notes), Slowest: slices.Clone(p.slowest.calls),
	}
	counts := make([]uint64, bucketCount)
	if err := p.session.Variables[programsVarBuckets].Get(counts); err != nil {
		return r, err
	}
	t, err := p.session.tally()
	r.Histogram, r.Unmatched, r.Lost, r.Hits = newHistogram(counts, t.Sum, t.Max), t.Unmatched, t.Lost, t.Hits
	r.Cost = float64(p.cost(t)) / float64(max(1, r.Elapsed))
	if r.Measures != Gaps { // with Gaps, each thread's last hit always stays open
		r.Unfinished = t.Begun - min(t.Begun, r.Count+t.Lost)
	}
	if r.Unfinished > 0 && p.plan.callers != nil {
		r.Notes = append(r.Notes, p.plan.callers.note())
	}
	if t.SamplesLost > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("the arguments of %d calls were lost, so slower ones may be missing from the list", t.SamplesLost))
	}
	return r, err
}
