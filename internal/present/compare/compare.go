package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/underspan/underspan/internal/model/cause"
)

// Result is a comparison.
type Result struct {
	// Total is over the entry operations that both sides have, since a parent's time
	// repeats its children's; or if there is none, over all operations that both have.
	Total Breakdown `json:"total"`
	// Operations has first what surely grew, and then by the time that each added.
	Operations []*Operation `json:"operations"`
}

// Breakdown is the mean duration of some spans, and its parts. Each list has the most growth first.
type Breakdown struct {
	SpansBefore int    `json:"spans_before"`
	SpansAfter  int    `json:"spans_after"`
	Mean        Change `json:"mean"`
	// BasisBefore and BasisAfter say how far the parts rest on the sample.
	BasisBefore Basis `json:"basis_before"`
	BasisAfter  Basis `json:"basis_after"`
	// States add up to Mean, and may include Unsampled. Causes and Culprits are the verdicts'
	// impacts, and a culprit goes by its name, since pids differ from run to run.
	States   []Change `json:"states"`
	Causes   []Change `json:"causes"`
	Culprits []Change `json:"culprits"`
}

// Operation compares the spans of one name. Either side may have none.
type Operation struct {
	Key
	// Entry is set if the operation's spans are those by which work enters their service.
	Entry  bool   `json:"entry"`
	Median Change `json:"median"`
	P95    Change `json:"p95"`
	Breakdown
}

// Latency returns the median, the mean and the 95th percentile.
func (o *Operation) Latency() []Change { return []Change{o.Median, o.Mean, o.P95} }

// Exceeds reports whether the median, the mean or the 95th percentile surely grew by more than both a share and a time.
func (o *Operation) Exceeds(share, ms float64) bool {
	return slices.ContainsFunc(o.Latency(), func(c Change) bool { return c.Exceeds(share, ms) })
}

// SlowQuantile is where an operation's slow spans begin.
const SlowQuantile = 0.9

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
		eb, ea := estimateOf(b, before.extra[key], before.Ignored), estimateOf(a, after.extra[key], after.Ignored)
		found := measure(eb, ea)
		op.SpansBefore, op.SpansAfter, op.BasisBefore, op.BasisAfter = len(b), len(a), eb.basis(), ea.basis()
		op.fill(found, latency, part)
		quantileB, quantileA := eb.quantiles(), ea.quantiles()
		at := func(c *Change, name string, q float64) {
			qb, qa := quantileB(q), quantileA(q)
			*c = Change{Name: name, Before: qb.value, After: qa.value}
			latency.add(c, between(qb, qa))
		}
		at(&op.Median, "median", 0.5)
		at(&op.P95, "p95", 0.95)
		all.add(found, &op.Breakdown)
		if op.Entry {
			entries.add(found, &op.Breakdown)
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
	r.Total.settle()
	for _, op := range r.Operations {
		op.settle()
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

// settle sorts the parts. Where much of a side's time is unsampled, a state that did not surely
// move is not judged: its figure for that side is no more than a lower bound.
func (b *Breakdown) settle() {
	sortByGrowth(b.States, b.Causes, b.Culprits)
	const maxUnsampledShare = 0.05
	var lacking bool
	for _, c := range b.States {
		lacking = lacking || c.Name == Unsampled && (c.Before > maxUnsampledShare*b.Mean.Before || c.After > maxUnsampledShare*b.Mean.After)
	}
	for n, c := range b.States {
		if c.Name == Unsampled || lacking && !c.Sure() {
			b.States[n] = Change{Name: c.Name, Before: c.Before, After: c.After}
		}
	}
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

func measure(before, after *estimate) map[part]means {
	found := before.tally().against(after.tally(), len(before.list), len(after.list))
	for p, m := range found {
		state, isState := stateNamed[p.name]
		switch {
		case p.aspect == whole:
			m.addErrors(before.ignoredError(), after.ignoredError())
		case p.aspect == ofState && isState:
			m.addErrors(before.stateError(state), after.stateError(state))
		}
		found[p] = m
	}
	addUsualCosts(found, before, after)
	return found
}

var stateNamed = func() map[string]cause.State {
	byName := map[string]cause.State{}
	for state := range cause.State(cause.States) {
		byName[state.String()] = state
	}
	return byName
}()

func (e *estimate) tally() tallies[part] {
	t := tallies[part]{}
	for n := range e.list {
		o := &e.list[n]
		add := func(p part, ms float64) {
			if ms > 0 && p.name != "" {
				t.add(p, n, len(e.list), ms)
			}
		}
		duration := o.duration
		states, unsampled := e.statesOf(o)
		for state, ms := range states {
			if e.ignored[state] {
				duration -= ms
			} else {
				add(part{ofState, cause.State(state).String()}, ms)
			}
		}
		add(part{ofState, Unsampled}, unsampled)
		t.add(part{whole, "mean"}, n, len(e.list), max(duration, 0))
		for _, p := range o.blamed() {
			add(p, e.impactOf(o))
		}
	}
	return t
}

func (o *observation) blamed() [2]part {
	return [2]part{{ofCause, o.cause.Value()}, {ofCulprit, o.culprit.Value()}}
}

func (e *estimate) impactOf(o *observation) float64 {
	if state, ok := StateOf(o.cause.Value()); ok && e.ignored[state] {
		return 0
	}
	return o.impact
}

func (b *Breakdown) fill(found map[part]means, latency, parts *family) {
	b.States, b.Causes, b.Culprits = []Change{}, []Change{}, []Change{}
	lists := map[aspect]*[]Change{ofState: &b.States, ofCause: &b.Causes, ofCulprit: &b.Culprits}
	for p, m := range found {
		c := Change{Name: p.name, Before: m.before, After: m.after}
		if p.aspect == whole {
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
	bases         [2]Basis
}

func (t *total) add(found map[part]means, op *Breakdown) {
	before, after := op.SpansBefore, op.SpansAfter
	if min(before, after) == 0 {
		return
	} else if t.parts == nil {
		t.parts = map[part]means{}
	}
	t.before, t.after = t.before+before, t.after+after
	t.bases[0].Add(op.BasisBefore)
	t.bases[1].Add(op.BasisAfter)
	for p, m := range found {
		if min(before, after) < MinSpans {
			// So few spans do not show their own error: it may be as large as they are.
			m.variance = max(m.variance, m.before*m.before/float64(before)+m.after*m.after/float64(after))
			m.varianceTerm = m.variance * m.variance / float64(min(before, after))
		}
		sum := t.parts[p]
		sum.add(m, float64(after))
		t.parts[p] = sum
	}
}

func (t *total) fill(b *Breakdown, f *family) {
	b.BasisBefore, b.BasisAfter = t.bases[0], t.bases[1]
	b.SpansBefore, b.SpansAfter = t.before, t.after
	if min(t.before, t.after) < MinSpans {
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
