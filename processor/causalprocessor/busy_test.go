package causalprocessor

import (
	"maps"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

// spendBurst stands for a node that has been busy for a while.
func spendBurst(s *sources) { s.sample.every(make([]join.Span, maxBurst+maxSteadyRate), time.Now()) }

func TestOnlyABusyServiceHasASmallerSampleAndItStandsForAllItsSpans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(t)
		weights := func(call time.Duration, speedUp int) map[any]int {
			found, traces := map[any]int{}, s.serve(repeat(attr.MaxSampleEvery, request{call: call})...)
			// Spans of no duration in traces outside the sample raise the batch's rate.
			spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
			for range speedUp - 1 {
				for _, span := range spansOf(outOfSample(clone(traces), 1))[:attr.MaxSampleEvery] {
					span.SetName("event")
					span.SetStartTimestamp(span.EndTimestamp())
					span.CopyTo(spans.AppendEmpty())
				}
			}
			for _, span := range s.send(traces) {
				if weight := get(span, attr.Sample); weight != nil {
					found[weight]++
				}
			}
			return found
		}
		weights(100*us, 1) // the baseline is learned
		assert.Equal(t, map[any]int{int64(64): 64}, weights(100*us, 4), "a burst")
		spendBurst(s.sources)
		assert.Equal(t, map[any]int{int64(1024): 4}, weights(100*us, 2), "1,500 spans a second")
		assert.Equal(t, map[any]int{int64(2048): 2}, weights(100*us, 4), "3,100 spans a second")
		assert.Equal(t, map[any]int{int64(4096): 1}, weights(100*us, 12), "9,200 spans a second")
		assert.Equal(t, map[any]int{int64(64): 64}, weights(100*us, 1), "770 spans a second")
		time.Sleep(time.Minute)
		assert.Equal(t, map[any]int{int64(64): 64}, weights(100*us, 4), "another burst")
	})
}

// The parent's own thread is not on record, so only its healthy child, which syncs a file, can explain it.
func TestASlowParentGetsTheVerdictOfABusyServicesEarlierChild(t *testing.T) {
	chainOf := func(t *testing.T, isBusy, hasChild bool, batchesBetween int) any {
		r, b := newRig(t), tt.New()
		worker := b.Thread(10, 10).Name(1, "/data/wal")
		var children []times
		for range 32 {
			from := worker.Now
			worker.Run(100*us).Wait(60*ms, tt.Wait{Syscall: "fsync", Kind: record.File, Object: 1}).Run(100 * us)
			children = append(children, between(from+50*us, worker.Now-50*us))
			worker.Sleep(ms)
		}
		end := worker.Now - ms
		r.feed(b.Chunk(end + time.Second))
		named := func(name string, mark byte, list ...times) ptrace.Traces {
			traces := outOfSample(batch(10, list...), mark)
			for _, span := range spansOf(traces) {
				span.SetName(name)
			}
			return traces
		}
		r.send(named("write", 1, children[:31]...))
		if isBusy {
			spendBurst(r.sources)
		}
		filler := func(mark byte) ptrace.Traces {
			list := make([]times, fullBatch)
			for i := range list {
				list[i] = between(end+ms/2, end+ms/2+us)
			}
			return named("quick", mark, list...)
		}
		first, child := filler(2), spansOf(named("write", 9, children[31]))[0]
		child.SetParentSpanID([8]byte{9})
		if hasChild {
			child.CopyTo(spansOf(first)[0])
		}
		kept := reflect.ValueOf(&r.sources.list[0].backlog).Elem().FieldByName("spans")
		before := kept.Int()
		r.send(first)
		require.Equal(t, isBusy && hasChild, kept.Int() > before, "the child waits in the backlog")
		for range batchesBetween {
			r.send(filler(3))
		}
		parent := named("handle", 9, between(end-61500*us, end+500*us))
		spansOf(parent)[0].SetSpanID([8]byte{9})
		spansOf(parent)[0].Status().SetCode(ptrace.StatusCodeError)
		return get(r.send(parent)[0], attr.Chain)
	}
	synctest.Test(t, func(t *testing.T) {
		want := []any{"disk.sync"}
		assert.NotEqual(t, want, chainOf(t, false, false, 0), "with no child")
		assert.Equal(t, want, chainOf(t, false, true, 0), "on a quiet node")
		assert.Equal(t, want, chainOf(t, true, true, 0), "in the next batch")
		assert.Equal(t, want, chainOf(t, true, true, 2), "in a later batch")
	})
}

func TestABusyServicesJoinRateCountsEverySpanAndTellsAHurryFromAGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, b := newRig(t, func(c *Config) { c.MaxWait = hurriedBelow / 2 }), tt.New()
		b.Thread(10, 10).Run(10 * ms).Sleep(ms)
		r.feed(b.Chunk(11 * ms))
		// count sends a round of batches whose spans begin at a moment, and returns how the round was counted.
		count := func(at time.Duration) cause.Tally {
			list := make([]times, fullBatch)
			for i := range list {
				from := at + time.Duration(i)*10*us
				list[i] = between(from, from+us)
			}
			before := r.host.Counters.Read().Joins
			for n := range standInBatches + 1 {
				spendBurst(r.sources)
				r.send(outOfSample(batch(10, list...), byte(n)))
			}
			joins := r.host.Counters.Read().Joins
			for outcome, n := range before {
				joins[outcome] -= n
			}
			maps.DeleteFunc(joins, func(_ cause.Outcome, n int64) bool { return n == 0 })
			return joins
		}
		const round = (standInBatches + 1) * fullBatch
		assert.Equal(t, cause.Tally{{Method: "timing"}: round}, count(ms+us))
		assert.Equal(t, cause.Tally{{Method: "process", Reason: cause.Shed}: round}, count(50*ms))
		assert.Equal(t, cause.Tally{{Method: cause.NotJoined, Reason: cause.Gap}: round}, count(500*ms))
	})
}

func TestAFullBatchDoesNotWaitForATimelineThatIsBeingWritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.CPUBudget = 0.1 }).feed(slowSync(tt.New()))
		r.sources.mu.Lock()
		defer r.sources.mu.Unlock()
		began := time.Now()
		spans := r.send(batch(10, slices.Repeat([]times{slow}, fullBatch)...))
		assert.LessOrEqual(t, time.Since(began), minHold)
		require.Len(t, spans, fullBatch)
		assertUnjoined(t, "shed", spans[:1])
	})
}
