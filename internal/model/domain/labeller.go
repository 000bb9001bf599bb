package domain

import (
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxCachedNames bounds the span names whose candidates IsLate remembers.
const maxCachedNames = 4096

// A Labeller applies rules to batches of spans. It is safe for concurrent use.
type Labeller struct {
	rules *Rules
	cache *contextCache
	// byName holds the candidates of the names that IsLate has seen.
	byName *lru.Cache[string, []candidate]
}

// NewLabeller returns a Labeller that keeps up to memoryBytes of context from earlier batches.
func NewLabeller(rules *Rules, memoryBytes int) *Labeller {
	byName, _ := lru.New[string, []candidate](maxCachedNames) // a valid size
	return &Labeller{rules, newContextCache(max(0, memoryBytes)), byName}
}

// IsLate reports whether Label would give a span a miss that its verdict can explain. It remembers nothing of the span.
func (l *Labeller) IsLate(s *Span) bool {
	candidates, known := l.byName.Get(s.Name)
	if !known {
		candidates = l.rules.candidates(s.Name)
		if len(s.Name) <= maxValue {
			l.byName.Add(s.Name, candidates)
		}
	}
	r, _ := firstMatch(candidates, s)
	if r == nil {
		return false
	}
	kind := r.judge(s, Verdict{}).Miss.Kind
	return kind == MissedDeadline || kind == MissedWindow
}

// Label returns a label for each span, at the same index. The spans may come in any order, and from
// any number of traces.
func (l *Labeller) Label(spans []Span) []Label {
	b := batch{
		Labeller: l, spans: spans, index: make(map[Key]int, len(spans)), candidates: map[string][]candidate{},
		contexts: make([]*spanContext, len(spans)), labels: make([]Label, len(spans)),
	}
	order := make([]int, len(spans))
	for i := range spans {
		order[i] = i
		if spans[i].Key.valid() {
			b.index[spans[i].Key] = i
		}
	}
	// Label in order of start: a link leads to a span that began earlier, which then has its label
	// already.
	slices.SortStableFunc(order, func(i, j int) int { return spans[i].Start.Compare(spans[j].Start) })
	var path []int
	for _, i := range order {
		// Climb to the first labelled ancestor, then label on the way down. Marking each span on
		// the way up ends the climb if the parents form a cycle.
		path = path[:0]
		for found := true; found && b.contexts[i] == nil; i, found = b.index[spans[i].parent()] {
			path, b.contexts[i] = append(path, i), emptyContext
		}
		for _, i := range slices.Backward(path) {
			b.label(i)
		}
	}
	return b.labels
}

func (s *Span) parent() Key { return Key{s.Key.Trace, s.Parent} }

type batch struct {
	*Labeller
	spans    []Span
	index    map[Key]int
	contexts []*spanContext
	labels   []Label
	// candidates caches the matching of names: a batch has few distinct names, and most match no
	// rule.
	candidates map[string][]candidate
}

// find returns the first rule that a span matches, or nil.
func (b *batch) find(s *Span) (*rule, match) {
	candidates, known := b.candidates[s.Name]
	if !known {
		candidates = b.rules.candidates(s.Name)
		b.candidates[s.Name] = candidates
	}
	return firstMatch(candidates, s)
}

func firstMatch(candidates []candidate, s *Span) (*rule, match) {
	for _, c := range candidates {
		if c.match.fitsAttributes(s) {
			return c.rule, c.match
		}
	}
	return nil, nil
}

func (b *batch) contextOf(key Key) *spanContext {
	if i, ok := b.index[key]; ok && b.contexts[i] != nil {
		return b.contexts[i]
	}
	if !key.valid() {
		return emptyContext
	}
	return b.cache.get(key)
}

func (b *batch) label(i int) {
	s, label := &b.spans[i], &b.labels[i]
	h := b.contextOf(s.parent())
	var r *rule
	if !s.IsKernel {
		var m match
		r, m = b.find(s)
		h = h.withValues(b.rules.keys, s, m)
		if r != nil {
			h = h.withEvent(r, b.event(r, s, h))
		}
	}
	if h != emptyContext && s.Key.valid() {
		b.cache.put(s.Key, h)
	}
	b.contexts[i] = h
	if h.event == nil {
		return
	}
	verdict := s.Verdict()
	label.Event, label.Inherited = h.event, r == nil
	if r != nil {
		label.Timing = r.judge(s, verdict)
	}
	label.Summary = summarize(label, s, verdict)
}
