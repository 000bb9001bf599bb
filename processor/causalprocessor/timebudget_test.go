package causalprocessor

import (
	"context"
	"math"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

func TestExplainingKeepsToItsShare(t *testing.T) {
	b, now, cpus := timeBudget{share: 0.1}, time.Now(), time.Duration(runtime.GOMAXPROCS(0))
	// Every 10 ms, a request comes with more work than there is time for.
	var spent time.Duration
	for range 6000 {
		now = now.Add(10 * ms)
		a := timeAllowance{budget: &b, began: now, deadlines: deadlines{usual: now.Add(time.Hour)}}
		a.credit, a.innerCredit, a.capacity = b.balance(0, now)
		var work time.Duration
		for a.has(work, time.Second) {
			work += 100 * us
		}
		b.balance(work, now)
		spent += work
	}
	assert.InEpsilon(t, cpus*6*time.Second, spent, 0.1)
}

func TestTheLeastSlowAreShedFirst(t *testing.T) {
	now := time.Now()
	a := timeAllowance{budget: &timeBudget{share: 0.1}, began: now, deadlines: deadlines{usual: now.Add(time.Hour)}, credit: 300 * ms, capacity: time.Second}
	assert.Equal(t, []bool{false, false, true, true}, []bool{a.has(0, ms), a.has(0, 100*ms), a.has(0, time.Second), a.has(0, time.Hour)})
	assert.Equal(t, []bool{false, true}, []bool{a.has(200*ms, time.Second), a.has(200*ms, time.Minute)})
	a.deadlines.usual = now.Add(ms)
	assert.False(t, a.has(ms, time.Hour), "nothing goes past the request's deadline")
}

func TestWhatThereIsNoTimeForPassesAsShed(t *testing.T) {
	s := newService(t, func(c *Config) { c.CPUBudget = 0.1 })
	in := s.serve(request{call: ms}, request{call: 200 * ms})
	s.sources.time.balance(time.Hour, time.Now().Add(time.Hour))
	assert.Equal(t, "net.peer", get(s.send(clone(in))[1], "causal.root_cause"), "a collector that was only kept from the CPU has its reserve")
	s.sources.time.spendReserve(math.MaxInt32, time.Now().Add(time.Hour))
	spans := s.send(in)
	assert.Equal(t, []any{nil, "shed"}, []any{get(spans[0], "causal.unexplained"), get(spans[1], "causal.unexplained")})
}

func TestAClientIsHeldNoLongerThanItsQueueLasts(t *testing.T) {
	p, arrived := causalProcessor{config: createDefaultConfig().(*Config)}, time.Now()
	hold := func(ctx context.Context, spans int, filling, waited time.Duration) time.Duration {
		list := make([]times, spans)
		for i := range list {
			list[i].end = arrived.Add(-waited - filling*time.Duration(i)/time.Duration(spans-1)).UnixNano()
		}
		hold, _ := p.holdFor(ctx, glanceAt(batch(10, list...), arrived, p.config.ExplainAbove), arrived)
		return hold
	}
	hurried, cancel := context.WithDeadline(t.Context(), arrived.Add(200*ms))
	defer cancel()
	assert.Equal(t, []time.Duration{500 * ms, 500 * ms, 25 * ms, 15 * ms, 8 * ms, 100 * ms}, []time.Duration{
		hold(t.Context(), 100, ms, 0), hold(t.Context(), 512, 3*time.Second, 0), hold(t.Context(), 512, 75*ms, 0),
		hold(t.Context(), 512, 75*ms, 90*ms), hold(t.Context(), 512, ms, 0), hold(hurried, 100, ms, 0),
	})
}

func TestAFullBatchWithFewSlowSpansMayBeHeldLonger(t *testing.T) {
	p, arrived := causalProcessor{config: createDefaultConfig().(*Config)}, time.Now()
	hold := func(slow int, waited time.Duration) time.Duration {
		list := make([]times, fullBatch)
		for i := range list {
			list[i].end = arrived.Add(-waited - 60*ms*time.Duration(i)/(fullBatch-1)).UnixNano()
			list[i].start = list[i].end
			if i < slow {
				list[i].start -= int64(20 * ms)
			}
		}
		hold, isHurried := p.holdFor(t.Context(), glanceAt(batch(10, list...), arrived, p.config.ExplainAbove), arrived)
		assert.True(t, isHurried)
		return hold
	}
	assert.Equal(t, []time.Duration{20 * ms, 90 * ms, 20 * ms, 8 * ms}, []time.Duration{hold(0, 0), hold(3, 0), hold(100, 0), hold(3, 180*ms)})
}

func TestInAStormRequestsAreExplainedBeforeTheSpansInsideThem(t *testing.T) {
	s := newService(t, func(c *Config) { c.CPUBudget = 0.99 })
	in := s.serve(repeat(200, request{call: 100 * ms})...)
	list := in.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
	for _, parent := range spansOf(in) {
		call := list.AppendEmpty()
		parent.CopyTo(call)
		id := parent.SpanID()
		id[0] = 1
		call.SetName("call")
		call.SetSpanID(id)
		call.SetParentSpanID(parent.SpanID())
	}
	// With the clock ahead, nothing is earned meanwhile.
	s.sources.time.inner.Spend(time.Hour, time.Now().Add(time.Hour), cpubudget.Limits{Capacity: time.Hour})
	s.sources.time.spendReserve(math.MaxInt32, time.Now().Add(time.Hour))
	counts := map[[3]any]int{}
	for _, span := range s.send(in)[:400] {
		counts[[3]any{span.Name(), get(span, "causal.root_cause"), get(span, "causal.unexplained")}]++
	}
	assert.Equal(t, 200, counts[[3]any{"charge", "net.peer", nil}])
	assert.Greater(t, counts[[3]any{"call", nil, "shed"}], 100)
}

func TestTheReserveIsBoundedAndIsNotForAFullBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, arrived := timeBudget{share: 0.1}, time.Now()
		stepsOf := func(spans int) (steps int) {
			a := b.open(deadlinesFor(t.Context(), spans, arrived, defaultMaxWait))
			defer a.close()
			for a.admits(time.Second) {
				steps++
			}
			return steps
		}
		time.Sleep(defaultMaxWait)
		assert.Zero(t, stepsOf(fullBatch))
		assert.InDelta(t, 1250*runtime.GOMAXPROCS(0), stepsOf(100), 1)
		assert.Zero(t, stepsOf(100), "it is spent")
		time.Sleep(maxOverrun)
		assert.Zero(t, stepsOf(100), "the request has been held too long")
	})
}
