package compare

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/cause"
	ct "github.com/underspan/underspan/internal/present/compare/comparetest"
	"github.com/underspan/underspan/internal/storage/rows"
)

// usually is a request of about 20 ms, with some more work.
func usually(r *rand.Rand, more func(n int) ct.Work) func(int) ct.Work {
	return func(n int) ct.Work {
		w := ct.Work{cause.NetPeer: skewed(r, 14, 0.1), cause.CPUUser: skewed(r, 5, 0.2), cause.DiskIO: skewed(r, 0.6, 1)}
		if more != nil {
			for c, ms := range more(n) {
				w[c] += ms
			}
		}
		return w
	}
}

func named(list []Change, name string) Change {
	if at := slices.IndexFunc(list, func(c Change) bool { return c.Name == name }); at >= 0 {
		return list[at]
	}
	return Change{}
}

func sumOf(list []Change) (sum Change) {
	for _, c := range list {
		sum.Before, sum.After = sum.Before+c.Before, sum.After+c.After
	}
	return sum
}

func TestThinnedSpansGiveTheAnswerOfAll(t *testing.T) {
	r := rand.New(rand.NewPCG(6, 6))
	always := func(c cause.Cause, ms float64) func(int) ct.Work {
		return func(int) ct.Work { return ct.Work{c: skewed(r, ms, 0.1)} }
	}
	locked := func(every int) func(int) ct.Work {
		return func(n int) ct.Work { return ct.Work{cause.LockFile: skewed(r, 200, 0.3) * float64(n%every/(every-1))} }
	}
	var trials, misses int
	for _, c := range []struct {
		name          string
		before, after func(int) ct.Work
		collector     ct.Collector
		// state and cause are what surely grew, if anything.
		state, cause string
	}{
		{"healthy twice", nil, nil, ct.Collector{UsualMs: 20}, "", ""},
		{"too small for a verdict", nil, always(cause.Sleep, 6), ct.Collector{UsualMs: 20}, "sleep", ""},
		{"a rare incident", nil, locked(25), ct.Collector{UsualMs: 20}, "lock", "lock.file"},
		{"a storm of brief verdicts", nil, locked(2), ct.Collector{UsualMs: 20, BriefUnderMs: 400}, "lock", "lock.file"},
		{"the usual cause grows", nil, always(cause.NetPeer, 20), ct.Collector{UsualMs: 20}, "network", "net.peer"},
		{"past 100 ms", always(cause.NetPeer, 65), always(cause.NetPeer, 95), ct.Collector{UsualMs: 85}, "network", "net.peer"},
	} {
		t.Run(c.name, func(t *testing.T) {
			b, a := ct.Explained(r, 0, 2000, usually(r, c.before)), ct.Explained(r, 0, 2000, usually(r, c.after))
			truth, learning := compareSpans(b, a).Total, c.collector
			learning.Learning = 30
			for range 10 {
				trials++
				op := compareSpans(learning.Thin(r, b), c.collector.Thin(r, a)).Operations[0]
				assert.InDelta(t, truth.Mean.Growth(), op.Mean.Growth(), 1e-6)
				assert.Equal(t, c.state != "", op.Exceeds(0.2, 1))
				assert.InDelta(t, op.Mean.Before, sumOf(op.States).Before, 1e-3)
				assert.InDelta(t, op.Mean.After, sumOf(op.States).After, 1e-3)
				assert.Less(t, named(op.States, "unattributed").After, 1e-3)
				missed := false
				for n, list := range [][]Change{op.States, op.Causes, op.Culprits} {
					for _, got := range list {
						want := named([][]Change{truth.States, truth.Causes, truth.Culprits}[n], got.Name)
						missed = missed || want.Growth() < got.Low-1e-3 || want.Growth() > got.High+1e-3
						missed = missed || got.Sure() && !slices.Contains([]string{c.state, c.cause, "backup"}, got.Name) && !want.Sure()
					}
				}
				if missed {
					misses++
				}
				for name, list := range map[string][2][]Change{c.state: {op.States, truth.States}, c.cause: {op.Causes, truth.Causes}} {
					if name != "" {
						got, want := list[0], named(list[1], name)
						assert.Equal(t, name, got[0].Name)
						assert.True(t, got[0].Sure(), got[0])
						assert.InEpsilon(t, want.Growth(), got[0].Growth(), 0.2)
						assert.InDelta(t, want.Before, got[0].Before, 0.1*op.Mean.Before)
					}
				}
			}
		})
	}
	assert.LessOrEqual(t, float64(misses), (1-Level)*float64(trials))
}

func TestARunThatExplainsAllDiffersInNothingFromOneThatDoesNot(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	op := compareSpans(ct.Explained(r, 0, 3000, usually(r, nil)), ct.Collector{UsualMs: 20}.Thin(r, ct.Explained(r, 0, 3000, usually(r, nil)))).Operations[0]
	for _, c := range slices.Concat(op.Latency(), op.States, op.Causes) {
		assert.False(t, c.Sure(), c)
		assert.InDelta(t, 0, c.Growth(), 1, c)
	}
	assert.Zero(t, op.BasisBefore)
	assert.InDelta(t, 3000/ct.OneIn, op.BasisAfter.Sampled, 20)
}

func TestIntervalsRestOnTheSampledTracesAndNotOnTheirWeight(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 8))
	either := func(int) ct.Work {
		share := r.Float64()
		return ct.Work{cause.NetPeer: 20 * share, cause.CPUUser: 20 * (1 - share)}
	}
	b, a := ct.Explained(r, 0, 4000, either), ct.Explained(r, 0, 4000, either)
	width := func(b, a []*pb.Span) float64 {
		c := named(compareSpans(b, a).Total.States, "user")
		return c.High - c.Low
	}
	full := width(b, a)
	b, a = ct.Collector{UsualMs: 20}.Thin(r, b), ct.Collector{UsualMs: 20}.Thin(r, a)
	assert.InDelta(t, 7, width(b, a)/full, 2.5)
	// Spans of one trace that repeat each other tell no more than one.
	assert.InEpsilon(t, width(b, a), width(slices.Repeat(b, 5), slices.Repeat(a, 5)), 0.05)
}

func TestTooSmallASampleClaimsOnlyWhatTheDurationsProve(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 9))
	run := func(learning int, more ct.Work) []*pb.Span {
		spans := ct.Collector{UsualMs: 20, Learning: learning}.Thin(r, ct.Explained(r, 0, 100, usually(r, func(int) ct.Work { return more })))
		return slices.DeleteFunc(spans, func(s *pb.Span) bool { return rows.SampleWeight(s) > 0 })
	}
	result := compareSpans(run(0, nil), run(0, ct.Work{cause.LockFile: 200}))
	op := result.Operations[0]
	assert.True(t, op.States[0].Name == "lock" && op.States[0].Sure() && op.Causes[0].Sure(), op)
	assert.False(t, named(op.States, "user").Judged || named(op.States, Unsampled).Judged)
	assert.InDelta(t, op.Mean.Before, named(op.States, Unsampled).Before, 0.5)
	assert.Equal(t, op.BasisBefore.Estimated, op.BasisBefore.Unsure)
	_, err := json.Marshal(result) // it refuses what is not finite
	require.NoError(t, err)

	op = compareSpans(run(30, nil), run(30, ct.Work{cause.Sleep: 6})).Operations[0]
	assert.True(t, op.Exceeds(0.2, 1))
	assert.Equal(t, []any{"sleep", false}, []any{op.States[0].Name, op.States[0].Sure()})
	assert.InDelta(t, 6, op.States[0].Growth(), 0.5)
}

func TestIgnoredStatesAreTakenOutOfSpansWithoutStates(t *testing.T) {
	r := rand.New(rand.NewPCG(10, 10))
	run := func(more func(int) ct.Work) *Set {
		s := SetOf(ct.Collector{UsualMs: 25}.Thin(r, ct.Explained(r, 0, 6000, usually(r, more))))
		s.Ignored[cause.RunQueue] = true
		return s
	}
	crowded := func(n int) ct.Work { return ct.Work{cause.CPUContention: 12 * float64(n%2)} }
	op := Sets(run(nil), run(crowded)).Operations[0]
	for _, c := range op.Latency() {
		assert.False(t, c.Sure(), c)
		assert.InDelta(t, 0, c.Growth(), 2, c)
	}
	assert.True(t, Sets(run(crowded), run(func(int) ct.Work { return ct.Work{cause.Sleep: 7} })).Operations[0].Exceeds(0.2, 1))
}
