package compare

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

// Stack is the mean time under exactly these frames, over the spans that have samples. Its
// Name is the frames with semicolons between.
type Stack struct {
	// Frames has the outermost first.
	Frames []string `json:"frames"`
	Change
}

// Stacks compares the events of kind "sample", and passes over the others. The most growth comes first.
func Stacks(before, after []*pb.Event) []Stack {
	frames := map[string][]string{}
	b, countBefore := tallyStacks(before, frames)
	a, countAfter := tallyStacks(after, frames)
	stacks := make([]Stack, 0, len(frames))
	var f family
	for key, m := range b.against(a, countBefore, countAfter) {
		stacks = append(stacks, Stack{frames[key], Change{Name: strings.Join(frames[key], ";"), Before: m.before, After: m.after}})
		if min(countBefore, countAfter) >= MinSpans {
			f.add(&stacks[len(stacks)-1].Change, m.interval)
		}
	}
	f.judge()
	slices.SortFunc(stacks, func(a, b Stack) int { return cmp.Or(byGrowth(a.Change, b.Change), slices.Compare(a.Frames, b.Frames)) })
	return stacks
}

func tallyStacks(events []*pb.Event, frames map[string][]string) (_ tallies[string], spans int) {
	type sampled struct {
		id    string
		start int64
		ms    map[string]float64
	}
	byID := map[string]*sampled{}
	for _, e := range events {
		if e.Kind != "sample" || len(e.Stack) == 0 {
			continue
		}
		id, key := e.TraceId+e.SpanId, strings.Join(e.Stack, "\x00")
		if byID[id] == nil {
			byID[id] = &sampled{id, e.StartTimeUnixNano, map[string]float64{}}
		}
		s := byID[id]
		s.start, frames[key] = min(s.start, e.StartTimeUnixNano), e.Stack
		s.ms[key] += cmp.Or(e.WeightMs, float64(e.DurationNano)/1e6)
	}
	t := tallies[string]{}
	for n, s := range slices.SortedFunc(maps.Values(byID), func(a, b *sampled) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.id, b.id)) }) {
		for key, ms := range s.ms {
			t.add(key, n, len(byID), ms)
		}
	}
	return t, len(byID)
}
