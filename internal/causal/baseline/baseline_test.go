package baseline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/cause"
)

const ms = time.Millisecond

type feed struct {
	*Table
	now time.Duration
}

func (f *feed) Observe(service, name string, end, duration, queued time.Duration) (*Operation, Usual) {
	op := f.Operation(service, name)
	return op, op.Observe(end, duration, queued)
}

// send returns the baseline that the last of n spans met.
func (f *feed) send(n int, every time.Duration, cpu, lock func() time.Duration) (usual *Breakdown) {
	for range n {
		var b Breakdown
		b.Own[cause.CPUUser], b.Others[cause.LockFile] = cpu(), lock()
		b.Duration, f.now = b.Own[cause.CPUUser]+b.Others[cause.LockFile], f.now+every
		op, _ := f.Observe("shop", "pay", f.now, b.Duration, 0)
		usual = op.Breakdown()
		op.Teach(f.now, &b)
	}
	return usual
}

func fixed(d time.Duration) func() time.Duration { return func() time.Duration { return d } }

func TestABaselineIsUsableAfterThirtySpansAndIgnoresOutliers(t *testing.T) {
	f := feed{Table: New(8)}
	assert.Nil(t, f.send(10, ms, fixed(64*ms), fixed(time.Hour)))
	assert.Nil(t, f.send(20, ms, fixed(64*ms), fixed(0)))
	usual := f.send(1, ms, fixed(64*ms), fixed(0))
	require.NotNil(t, usual)
	assert.Equal(t, []time.Duration{64 * ms, 64 * ms, 0}, []time.Duration{usual.Duration, usual.Own[cause.CPUUser], usual.Others[cause.LockFile]})
	_, other := f.Observe("another", "pay", 0, ms, 0)
	assert.Equal(t, Usual{Lacking: Block}, other)
}

func TestASpanThatIsNotTaughtGivesOnlyItsDuration(t *testing.T) {
	f := feed{Table: New(8)}
	f.send(30, ms, fixed(8*ms), fixed(0))
	observe := func(n int, d time.Duration) (op *Operation, usual Usual) {
		for range n {
			op, usual = f.Observe("shop", "pay", f.now, d, 2*ms)
		}
		return op, usual
	}
	op, usual := observe(3000, 8*ms)
	assert.Equal(t, []any{8 * ms, 0}, []any{usual.Duration, usual.Lacking})
	assert.InEpsilon(t, 10*ms, usual.Latency, 0.25)
	assert.Equal(t, 8*ms, op.Breakdown().Own[cause.CPUUser])
	assert.Zero(t, op.Breakdown().Own[cause.Unknown])

	_, usual = observe(31, 2*ms)
	assert.Equal(t, []any{2 * ms, Block}, []any{usual.Duration, usual.Lacking}, "its breakdown is from a cold start")
	f.send(30, ms, fixed(ms), fixed(ms))
	op, usual = observe(1, 2*ms)
	assert.Equal(t, []any{ms, ms, 0}, []any{op.Breakdown().Own[cause.CPUUser], op.Breakdown().Others[cause.LockFile], usual.Lacking})
}

func TestAnIncidentIsLearnedSlowlyAndAColdStartForgottenSoon(t *testing.T) {
	f := feed{Table: New(8)}
	f.send(30, ms, fixed(600*ms), fixed(0))
	assert.InEpsilon(t, 60*ms, f.send(300, ms, fixed(60*ms), fixed(0)).Duration, 0.05)
	assert.Less(t, f.send(60_000, ms, fixed(60*ms), fixed(30*ms)).Others[cause.LockFile], 4*ms, "a minute of it")
	assert.Greater(t, f.send(3600, time.Second, fixed(60*ms), fixed(30*ms)).Others[cause.LockFile], 29*ms, "an hour of it")
}

func TestAWideSpreadKeepsItsBaselineNearTheMedian(t *testing.T) {
	random, f := rand.New(rand.NewPCG(1, 1)), feed{Table: New(8)}
	spread := func() time.Duration { return 50*ms + time.Duration(random.Int64N(int64(100*ms))) }
	assert.InEpsilon(t, 100*ms, f.send(200_000, ms, spread, fixed(0)).Duration, 0.12)
}

func TestAFloodOfNamesIsBoundedAndSparesWhatIsEstablished(t *testing.T) {
	f := feed{Table: New(8)}
	f.send(30, ms, fixed(ms), fixed(0))
	for n := range 10_000 {
		f.Observe("shop", fmt.Sprint("GET /item/", n), 0, ms, 0)
	}
	assert.Equal(t, 9, f.Len())
	assert.NotNil(t, f.send(1, ms, fixed(ms), fixed(0)))
}

func TestTheMedianIsThatOfTheSortedTimes(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 1000 {
		var times [Block]float32
		for i := range times {
			times[i] = float32(random.Int64N(1 << random.IntN(40)))
		}
		got := median(times)
		slices.Sort(times[:])
		require.Equal(t, time.Duration((times[Block/2-1]+times[Block/2])/2), got)
	}
}

func TestAnOperationWhoseSpansNeverJoinIsTriedOnceABlock(t *testing.T) {
	op, tries := New(8).Operation("shop", "pay"), 0
	for n := range 2000 * Block {
		if op.Observe(0, ms, 0).Lacking > 0 && op.Try() && n >= 1000*Block {
			tries++
		}
	}
	assert.Equal(t, 1000, tries)
}
