package compare

import (
	"cmp"
	"maps"
	"slices"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/cause"
)

// Result is a comparison.
type Result struct {
	// Total is over the entry operations that both sides have, since a parent's time
	// repeats its children's; or if there is none, over all that both have.
	Total Breakdown `json:"total"`
	// Operations has first what surely grew, and then by the time that each added.
	Operations []*Operation `json:"operations"`
}

// Breakdown is the mean duration of some spans, and its parts. Each list has the most growth first.
type Breakdown struct {
	SpansBefore int    `json:"spans_before"`
	SpansAfter  int    `json:"spans_after"`
	Mean        Change `json:"mean"`
	// States add up to Mean. Causes and Culprits are the verdicts' impacts, and a
	// culprit goes by its name, since pids differ from run to run.
	States   []Change `json:"states"`
	Causes   []Change `json:"causes"`
	Culprits []Change `json:"culprits"`
}

// Operation compares the spans of one name. Either side may have none.
type Operation struct {
	Key
	// Entry is set if work comes into its service with it.
	Entry  bool   `json:"entry"`
	Median Change `json:"median"`
	P95    Change `json:"p95"`
	Breakdown
}

// Latency returns the median, the mean and the 95th percentile.
func (o *Operation) Latency() []Change { return []Change{o.Median, o.Mean, o.P95} }

// Exceeds reports whether any of these surely grew by more than both a share and a time.
func (o *Operation) Exceeds(share, ms float64) bool {
	return slices.ContainsFunc(o.Latency(), func(c Change) bool { return c.Exceeds(share, ms) })
}

// Spans compares before with after.
func Spans(before, after []*pb.Span) *Result { return Sets(SetOf(before), SetOf(after)) }

// Slow compares each operation's normal spans, as before, with its slowest tenth. That
// these are longer goes without saying: the parts tell where.
func Slow(spans []*pb.Span) *Result { return Sets(SetOf(spans).Split(0.9)) }

// Sets compares before with after.
func Sets(before, after *Set) *Result {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(before.operations)), maps.Keys(after.operations))
	slices.SortFunc(keys, Key.compare)
	r := &Result{Operations: []*Operation{}}
	var latencies, parts, totals family
	var entries, all total
	for _, key := range slices.Compact(keys) {
		b, a := inOrder(before.operations[key]), inOrder(after.operations[key])
		isEntry := func(o observation) bool { return o.entry }
		op := &Operation{Key: key, Entry: slices.ContainsFunc(b, isEntry) || slices.ContainsFunc(a, isEntry)}
		r.Operations = append(r.Operations, op)
		latency, part := &latencies, &parts
		if min(len(b), len(a)) < MinSpans {
			latency, part = &family{}, &family{}
		}
		found := measure(b, a)
		op.SpansBefore, op.SpansAfter = len(b), len(a)
		op.fill(found, latency, part)
		sortedB, sortedA := durations(b), durations(a)
		at := func(c *Change, name string, q float64) {
			qb, qa := quantileOf(b, sortedB, q), quantileOf(a, sortedA, q)
			*c = Change{Name: name, Before: qb.value, After: qa.value}
			latency.add(c, between(qb, qa))
		}
		at(&op.Median, "median", 0.5)
		at(&op.P95, "p95", 0.95)
		if all.add(found, len(b), len(a)); op.Entry {
			entries.add(found, len(b), len(a))
		}
	}
	if entries.after == 0 {
		entries = all
	}
	entries.fill(&r.Total, &totals)
	latencies.judge()
	parts.judge()
	totals.judge()
	r.sort()
	return r
}

func (r *Result) sort() {
	sortByGrowth(r.Total.States, r.Total.Causes, r.Total.Culprits)
	for _, op := range r.Operations {
		sortByGrowth(op.States, op.Causes, op.Culprits)
	}
	class := func(op *Operation) int {
		if op.Exceeds(0, 0) {
			return 0
		} else if min(op.SpansBefore, op.SpansAfter) > 0 {
			return 1
		}
		return 2
	}
	added := func(op *Operation) float64 { return op.Mean.Growth() * float64(op.SpansAfter) }
	slices.SortStableFunc(r.Operations, func(a, b *Operation) int {
		return cmp.Or(cmp.Compare(class(a), class(b)), cmp.Compare(added(b), added(a)))
	})
}

type aspect uint8

const (
	whole aspect = iota
	ofState
	ofCause
	ofCulprit
)

type part struct {
	aspect
	name string
}

// tallies holds a series for each of some keys.
type tallies[K comparable] map[K]*series

func (t tallies[K]) add(key K, n, count int, value float64) {
	if t[key] == nil {
		t[key] = &series{}
	}
	t[key].add(n, count, value)
}

func (t tallies[K]) against(after tallies[K], countBefore, countAfter int) map[K]means {
	found := map[K]means{}
	for _, side := range []tallies[K]{t, after} {
		for key := range side {
			found[key] = meansOf(t[key], after[key], countBefore, countAfter)
		}
	}
	return found
}

func measure(before, after []observation) map[part]means {
	tally := func(list []observation) tallies[part] {
		t := tallies[part]{}
		for n := range list {
			o := &list[n]
			t.add(part{whole, "mean"}, n, len(list), o.duration)
			for state, ms := range o.states {
				if ms > 0 {
					t.add(part{ofState, cause.State(state).String()}, n, len(list), float64(ms))
				}
			}
			for _, p := range []part{{ofCause, o.cause.Value()}, {ofCulprit, o.culprit.Value()}} {
				if p.name != "" && o.impact > 0 {
					t.add(p, n, len(list), o.impact)
				}
			}
		}
		return t
	}
	return tally(before).against(tally(after), len(before), len(after))
}

func (b *Breakdown) fill(found map[part]means, latency, parts *family) {
	b.States, b.Causes, b.Culprits = []Change{}, []Change{}, []Change{}
	lists := map[aspect]*[]Change{ofState: &b.States, ofCause: &b.Causes, ofCulprit: &b.Culprits}
	for p, m := range found {
		if c := (Change{Name: p.name, Before: m.before, After: m.after}); p.aspect == whole {
			b.Mean = c
			latency.add(&b.Mean, m.interval)
		} else {
			*lists[p.aspect] = append(*lists[p.aspect], c)
		}
	}
	for kind, list := range lists {
		for n, c := range *list {
			parts.add(&(*list)[n], found[part{kind, c.Name}].interval)
		}
	}
}

// total sums operations, each weighed by its count after.
type total struct {
	parts         map[part]means
	before, after int
}

func (t *total) add(found map[part]means, before, after int) {
	if min(before, after) == 0 {
		return
	} else if t.parts == nil {
		t.parts = map[part]means{}
	}
	t.before, t.after = t.before+before, t.after+after
	for p, m := range found {
		if min(before, after) < MinSpans {
			// So few spans do not show their own error: it may be as large as they are.
			m.variance = max(m.variance, m.before*m.before/float64(before)+m.after*m.after/float64(after))
			m.doubt = m.variance * m.variance / float64(min(before, after))
		}
		sum := t.parts[p]
		sum.add(m, float64(after))
		t.parts[p] = sum
	}
}

func (t *total) fill(b *Breakdown, f *family) {
	if b.SpansBefore, b.SpansAfter = t.before, t.after; min(t.before, t.after) < MinSpans {
		f = &family{}
	}
	found := map[part]means{}
	for p, sum := range t.parts {
		var m means
		m.add(sum, 1/float64(t.after))
		found[p] = m
	}
	b.fill(found, f, f)
}
