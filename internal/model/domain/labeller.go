package domain

import (
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
)

// maxCachedNames bounds the span names whose candidates IsLate remembers.
const maxCachedNames = 4096

// A Labeller applies rules to batches of spans. It is safe for concurrent use.
type Labeller struct {
	rules  *Rules
	memory *memory
	// byName holds the candidates of the names that IsLate has seen.
	byName *lru.Cache[string, []candidate]
}

// NewLabeller returns one that keeps so many bytes about earlier batches.
func NewLabeller(rules *Rules, memoryBytes int) *Labeller {
	byName, _ := lru.New[string, []candidate](maxCachedNames) // a valid size
	return &Labeller{rules, newMemory(max(0, memoryBytes)), byName}
}

// IsLate reports whether Label would give a span a miss that its verdict can explain. It remembers nothing of the span.
func (l *Labeller) IsLate(s *Span) bool {
	candidates, known := l.byName.Get(s.Name)
	if !known {
		if candidates = l.rules.candidates(s.Name); len(s.Name) <= maxValue {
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

// Label returns a label for each span. They may come in any order, and from any
// number of traces.
func (l *Labeller) Label(spans []Span) []Label {
	b := batch{
		Labeller: l, spans: spans, index: make(map[Key]int, len(spans)), candidates: map[string][]candidate{},
		heritages: make([]*heritage, len(spans)), labels: make([]Label, len(spans)),
	}
	order := make([]int, len(spans))
	for i := range spans {
		if order[i] = i; spans[i].Key.valid() {
			b.index[spans[i].Key] = i
		}
	}
	// A link leads to a span that began earlier, which is then labelled already.
	slices.SortStableFunc(order, func(i, j int) int { return spans[i].Start.Compare(spans[j].Start) })
	var path []int
	for _, i := range order {
		// Marking the way up ends the climb in a ring of parents.
		path = path[:0]
		for found := true; found && b.heritages[i] == nil; i, found = b.index[spans[i].parent()] {
			path, b.heritages[i] = append(path, i), nothing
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
	spans     []Span
	index     map[Key]int
	heritages []*heritage
	labels    []Label
	// candidates spares the patterns: a batch has few names, and most match nothing.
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

func (b *batch) heritageOf(key Key) *heritage {
	if i, ok := b.index[key]; ok && b.heritages[i] != nil {
		return b.heritages[i]
	}
	if !key.valid() {
		return nothing
	}
	return b.memory.recall(key)
}

func (b *batch) label(i int) {
	s, label := &b.spans[i], &b.labels[i]
	h := b.heritageOf(s.parent())
	var r *rule
	if !s.IsKernel {
		var m match
		r, m = b.find(s)
		if h = h.withValues(b.rules.keys, s, m); r != nil {
			h = h.withEvent(r, b.event(r, s, h))
		}
	}
	if h != nothing && s.Key.valid() {
		b.memory.keep(s.Key, h)
	}
	if b.heritages[i] = h; h.event == nil {
		return
	}
	verdict := s.Verdict()
	if label.Event, label.Inherited = h.event, r == nil; r != nil {
		label.Timing = r.judge(s, verdict)
	}
	label.Summary = summarize(label, s, verdict)
}
