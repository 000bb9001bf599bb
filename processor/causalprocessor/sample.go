package causalprocessor

import (
	"math"
	"sync"
	"time"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/attr"
)

const (
	// maxSteadyRate is the spans a second above which a service is busy. Its sample is halved as its rate doubles,
	// and so still has a span a second.
	maxSteadyRate = 1024
	// maxBurst is how many spans beyond that rate all services together may send before any sample is made smaller.
	maxBurst = 64 * maxSteadyRate
)

// sampleBudget bounds what the sample costs in a second. Its zero value is ready, and it is safe for concurrent use.
type sampleBudget struct {
	mu sync.Mutex
	// spans counts each span as the time that it takes to earn it.
	spans cpubudget.Bucket
}

// every returns the number of a resource's traces of which one is in the sample. It never goes by the traces' ids,
// so a sampled span stands for that many.
func (b *sampleBudget) every(spans []join.Span, now time.Time) uint16 {
	const perSpan = time.Second / maxSteadyRate
	worth := time.Duration(len(spans)) * perSpan
	b.mu.Lock()
	left := b.spans.Spend(worth, now, cpubudget.Limits{Rate: 1, Capacity: maxBurst * perSpan, MaxDebt: time.Second})
	b.mu.Unlock()
	if left > 0 || len(spans) < fullBatch/2 {
		return attr.SampleEvery
	}
	first, last := int64(math.MaxInt64), int64(0)
	for i := range spans {
		first, last = min(first, max(0, spans[i].End)), max(last, spans[i].End)
	}
	if worth <= time.Duration(last-first) {
		return attr.SampleEvery
	}
	every := uint16(maxSteadyRate)
	for ; every < attr.MaxSampleEvery && worth/2 > time.Duration(last-first); worth /= 2 {
		every *= 2
	}
	return every
}

func (e *explainer) isBusy() bool { return e.sampleEvery > attr.SampleEvery }

// staysInSample reports whether a span of the largest sample is in its batch's sample too, and records the span's weight.
// The probes record so few of a Go server's quick requests that their sample is never made smaller.
func (e *explainer) staysInSample(i int) bool {
	c := &e.choices[i]
	c.sampleEvery = e.sampleEvery
	if e.isBusy() && e.batch.MayBeQuick(i) {
		c.sampleEvery = attr.SampleEvery
	}
	return attr.IsOneIn(c.sampleEvery, e.batch.Spans[i].Trace)
}
