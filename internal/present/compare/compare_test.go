package compare

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
)

// spans makes an operation's, each of which computes and then waits for a lock.
func spans(name string, count int, times func(n int) (user, lock float64)) (list []*pb.Span) {
	for n := range count {
		user, lock := times(n)
		s := &pb.Span{Service: "shop", Name: name, Entry: true, StartTimeUnixNano: int64(n), DurationNano: int64(1e6 * (user + lock))}
		s.Attributes = &structpb.Struct{Fields: map[string]*structpb.Value{
			attr.Time[cause.User]: structpb.NewNumberValue(user), attr.Time[cause.Lock]: structpb.NewNumberValue(lock),
		}}
		s.Verdict = (&pb.Verdict{RootCause: "cpu.user", ImpactMs: user})
		if lock > user {
			s.Verdict = &pb.Verdict{RootCause: "lock.file", ImpactMs: lock, Culprit: &pb.Task{Name: "backup", Pid: uint32(n)}}
		}
		list = append(list, s)
	}
	return list
}

func skewed(r *rand.Rand, median, sigma float64) float64 {
	return median * math.Exp(sigma*r.NormFloat64())
}

func TestTheSameThingTwiceIsRarelyAChange(t *testing.T) {
	var r *rand.Rand
	var level float64
	for name, draw := range map[string]func(int) (float64, float64){
		"skewed":     func(int) (float64, float64) { return skewed(r, 10, 1.5), 0 },
		"heavy tail": func(int) (float64, float64) { return 10 / math.Pow(1-r.Float64(), 1/1.2), 0 },
		"two modes":  func(int) (float64, float64) { return skewed(r, 10, 0.1), 200 * float64(r.IntN(20)/19) },
		"drifting": func(int) (float64, float64) {
			level = 0.9*level + 0.2*r.NormFloat64()
			return skewed(r, 10, 0.1) * math.Exp(level), 0
		},
	} {
		r = rand.New(rand.NewPCG(1, 1))
		for _, counts := range [][2]int{{8, 400}, {400, 8}, {30, 30}, {400, 400}} {
			if name == "drifting" && min(counts[0], counts[1]) < 400 {
				continue // a run that is shorter than its drift cannot show it
			}
			const trials = 100
			alarms := 0
			for range trials {
				var before, after []*pb.Span
				for _, op := range []string{"a", "b", "c"} {
					before, after = append(before, spans(op, counts[0], draw)...), append(after, spans(op, counts[1], draw)...)
				}
				if slices.ContainsFunc(compareSpans(before, after).Operations, func(op *Operation) bool { return slices.ContainsFunc(op.Latency(), Change.Sure) }) {
					alarms++
				}
			}
			assert.LessOrEqual(t, alarms, 8, "%s %v", name, counts)
		}
	}
}

func TestWhatGrewIsNamedAndBounded(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	calm := func(int) (float64, float64) { return skewed(r, 10, 0.3), 0 }
	locked := func(n int) (float64, float64) { return skewed(r, 10, 0.3), 100 * float64(n%10/9) }
	result := compareSpans(slices.Concat(spans("pay", 500, calm), spans("list", 500, calm), spans("old", 9, calm)), slices.Concat(spans("pay", 500, locked), spans("list", 500, calm)))

	pay, list, old := result.Operations[0], result.Operations[1], result.Operations[2]
	assert.Equal(t, []string{"pay", "list", "old"}, []string{pay.Name, list.Name, old.Name})
	assert.Equal(t, []bool{false, true, true}, []bool{pay.Median.Sure(), pay.Mean.Sure(), pay.P95.Sure()})
	assert.False(t, list.Exceeds(0, 0) || old.Mean.Judged)
	assert.True(t, pay.Exceeds(1, 1))
	for name, c := range map[string]Change{"lock": pay.States[0], "lock.file": pay.Causes[0], "backup": pay.Culprits[0]} {
		assert.Equal(t, name, c.Name)
		assert.InDelta(t, 10, c.Growth(), 1e-3)
		assert.True(t, c.Sure() && c.Low > 0 && c.Low < 10 && c.High > 10, c)
	}
	assert.InDelta(t, pay.Mean.Growth(), pay.States[0].Growth()+pay.States[1].Growth(), 1e-3)
	assert.InDelta(t, 5, result.Total.Causes[0].Growth(), 1e-3)
}

func TestOneHiccupNeitherMakesNorHidesAChange(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	run := func(median, hiccup float64) []*pb.Span {
		return spans("pay", 1000, func(n int) (float64, float64) {
			if n >= 500 && n < 580 {
				return skewed(r, median, 0.1), hiccup
			}
			return skewed(r, median, 0.1), 0
		})
	}
	assert.False(t, compareSpans(run(10, 0), run(10, 2000)).Operations[0].Exceeds(0.1, 0))
	assert.True(t, compareSpans(run(10, 2000), run(15, 0)).Operations[0].Median.Exceeds(0.3, 0))
}

func TestANewMixOfTrafficIsNoChange(t *testing.T) {
	quick, long := func(int) (float64, float64) { return 1, 0 }, func(int) (float64, float64) { return 100, 0 }
	total := compareSpans(append(spans("a", 90, quick), spans("b", 10, long)...), append(spans("a", 10, quick), spans("b", 90, long)...)).Total
	assert.InDelta(t, 0, total.Mean.Growth(), 1e-9)
	assert.True(t, total.Mean.Judged && !total.Mean.Sure())
}

func TestSlowSpansAreSetAgainstTheirOwnOperation(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	result := compareSlow(append(
		spans("pay", 200, func(n int) (float64, float64) { return skewed(r, 10, 0.1), 50 * float64(n%5/4) }),
		spans("export", 200, func(int) (float64, float64) { return skewed(r, 500, 0.001), 0 })...))
	assert.Equal(t, []int{200, 40}, []int{result.Total.SpansBefore, result.Total.SpansAfter})
	assert.Equal(t, "backup", result.Total.Culprits[0].Name)
	assert.Equal(t, "lock", result.Total.States[0].Name)
	assert.True(t, result.Total.States[0].Sure())
}

func TestFewSpansAreNotJudged(t *testing.T) {
	for count := range MinSpans {
		result := compareSpans(spans("a", count, func(int) (float64, float64) { return 1, 0 }), spans("a", 50, func(int) (float64, float64) { return 99, 0 }))
		assert.False(t, result.Operations[0].Mean.Judged || result.Operations[0].Exceeds(0, 0) || result.Total.Mean.Judged)
		_, err := json.Marshal(result) // it refuses what is not finite
		require.NoError(t, err)
	}
	assert.Empty(t, compareSlow(nil).Operations)
}

func TestStudentsT(t *testing.T) {
	_, high := means{variance: 1, varianceTerm: 1.0 / 10}.interval(0.05)
	assert.InDelta(t, 2.228, high, 1e-3)
}

func TestStacksAreComparedForEachSpan(t *testing.T) {
	samples := func(count int, stacks map[string]float64) (events []*pb.Event) {
		for n := range count {
			events = append(events, &pb.Event{Kind: "wait", SpanId: "other", WeightMs: 1})
			for leaf, ms := range stacks {
				events = append(events, &pb.Event{Kind: "sample", SpanId: fmt.Sprint(n), Stack: []string{"main", leaf}, WeightMs: ms + float64(n%2)})
			}
		}
		return events
	}
	stacks := Stacks(samples(100, map[string]float64{"parse": 5}), samples(10, map[string]float64{"parse": 5, "hash": 20}))
	require.Len(t, stacks, 2)
	assert.Equal(t, []string{"main", "hash"}, stacks[0].Frames)
	assert.Equal(t, []any{20.5, true, 0.0, false}, []any{stacks[0].Growth(), stacks[0].Sure(), stacks[1].Growth(), stacks[1].Sure()})
}

func BenchmarkSpans(b *testing.B) {
	r := rand.New(rand.NewPCG(5, 5))
	var sides [2][]*pb.Span
	for n := range 200 {
		sides[n%2] = append(sides[n%2], spans(fmt.Sprint(n/2), 1000, func(int) (float64, float64) { return skewed(r, 10, 1), skewed(r, 3, 1) })...)
	}
	for b.Loop() {
		compareSpans(sides[0], sides[1])
	}
	b.ReportMetric(float64(200_000*b.N)/b.Elapsed().Seconds(), "spans/s")
}

func compareSpans(before, after []*pb.Span) *Result { return Sets(SetOf(before), SetOf(after)) }

// compareSlow compares each operation's faster half with its slowest tenth.
func compareSlow(spans []*pb.Span) *Result { return Sets(SetOf(spans).Split(SlowQuantile)) }
