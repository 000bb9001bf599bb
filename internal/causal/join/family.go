package join

import (
	"cmp"
	"iter"
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// MaxDepth bounds a walk up the parents, which a sender can tie into a ring.
const MaxDepth = 64

// maxNeighbours bounds the other spans that one span is compared with.
const maxNeighbours = 4096

// family is how the spans of a batch stand to each other. It is worked out when
// first asked for.
type family struct {
	parents []int // of each span; -1 if not in the batch
	// under lists the joined descendants of each span, and hasCalls is set if any is a client span.
	under    map[int][]int
	hasCalls bool
	byID     map[[8]byte]int
	// byActor lists the joined spans by actor and start; latest is the greatest
	// end among that actor's spans so far, and place each span's position.
	byActor []int
	latest  []record.Time
	place   []int
	// byEnd lists the same by actor and end.
	byEnd []int
}

func (f *family) reset() {
	f.parents, f.byActor = f.parents[:0], f.byActor[:0]
	f.under, f.hasCalls, f.byEnd = nil, false, f.byEnd[:0]
	clear(f.byID)
}

// Parent returns the position of a span's parent in the batch, or -1.
func (b *Batch) Parent(i int) int {
	f := &b.family
	if len(f.parents) == 0 {
		if f.byID == nil {
			f.byID = map[[8]byte]int{}
		}
		for j := range b.Spans {
			f.byID[b.Spans[j].ID] = j
		}
		for j := range b.Spans {
			parent, ok := f.byID[b.Spans[j].Parent]
			if !ok || parent == j || b.Spans[parent].Trace != b.Spans[j].Trace {
				parent = -1
			}
			f.parents = append(f.parents, parent)
		}
	}
	return f.parents[i]
}

// Ancestors yields the positions of a span's parent, its parent, and so on.
func (b *Batch) Ancestors(i int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for range MaxDepth {
			if i = b.Parent(i); i < 0 || !yield(i) {
				return
			}
		}
	}
}

func (b *Batch) descends(i, from int) bool {
	if b.Spans[i].Trace != b.Spans[from].Trace {
		return false
	}
	for ancestor := range b.Ancestors(i) {
		if ancestor == from {
			return true
		}
	}
	return false
}

// Encloses reports whether one span had all of another's waits too. It is the other's ancestor, or lies
// round it in the same trace on the same actor, as middleware does. Calls that overlap are each their own.
func (b *Batch) Encloses(outer, inner int) bool {
	if b.descends(inner, outer) {
		return true
	}
	o, m := &b.Matches[outer], &b.Matches[inner]
	return outer != inner && b.Spans[outer].Trace == b.Spans[inner].Trace && b.Spans[outer].Kind != Client &&
		o.Method > ByProcess && m.Method > ByProcess && o.Actor.Is(m.Actor) && o.From <= m.From.Add(m.slack) && m.To <= o.To.Add(o.slack)
}

// consultRelatives settles a span among its candidates by its parent or child.
func (b *Batch) consultRelatives() {
	if !slices.ContainsFunc(b.Matches, func(m Match) bool { return m.rivals != nil }) {
		return
	}
	lend := func(from, to *Match) {
		if from.Method <= ByProcess {
			return
		}
		if i := slices.IndexFunc(to.rivals, func(c candidate) bool { return c.Is(from.Actor) }); i >= 0 {
			to.take(to.rivals[i], 0.92*from.Confidence, from.slack)
		}
	}
	// Children end first, so they come first: up in one pass, down in the other.
	for i := range b.Spans {
		if parent := b.Parent(i); parent >= 0 {
			lend(&b.Matches[i], &b.Matches[parent])
		}
	}
	for i := range slices.Backward(b.Spans) {
		if parent := b.Parent(i); parent >= 0 {
			lend(&b.Matches[parent], &b.Matches[i])
		}
	}
	for i := range b.Spans {
		if b.Matches[i].rivals != nil {
			b.takeAlike(i)
		}
	}
}

// compare orders by actor, and then by a moment of the match's against the other's.
func (m *Match) compare(other lane.Actor, at, othersAt record.Time) int {
	key := func(a lane.Actor) (record.PID, uint64) {
		if a.Goroutine != 0 {
			return a.Thread.Process.PID, uint64(a.Goroutine)
		}
		return 0, uint64(a.Thread.TID)
	}
	p, x := key(m.Actor)
	q, y := key(other)
	return cmp.Or(cmp.Compare(p, q), cmp.Compare(x, y), cmp.Compare(at, othersAt))
}

func (b *Batch) sortByActor() {
	f := &b.family
	for i := range b.Matches {
		if b.Matches[i].Method > ByProcess {
			f.byActor = append(f.byActor, i)
		}
	}
	slices.SortFunc(f.byActor, func(i, j int) int {
		return b.Matches[i].compare(b.Matches[j].Actor, b.Matches[i].From, b.Matches[j].From)
	})
	f.latest, f.place = f.latest[:0], slices.Grow(f.place[:0], len(b.Matches))[:len(b.Matches)]
	for at, i := range f.byActor {
		end := b.Matches[i].To
		if at > 0 && b.Matches[f.byActor[at-1]].Actor.Is(b.Matches[i].Actor) {
			end = max(end, f.latest[at-1])
		}
		f.latest, f.place[i] = append(f.latest, end), at
	}
}

// neighbours yields the other spans of the same actor that overlap a span, or lie
// within its slack.
func (b *Batch) neighbours(i int) iter.Seq[int] {
	f, m := &b.family, &b.Matches[i]
	return func(yield func(int) bool) {
		if len(f.byActor) == 0 {
			b.sortByActor()
		}
		for at := f.place[i] - 1; at >= max(0, f.place[i]-maxNeighbours); at-- {
			other := &b.Matches[f.byActor[at]]
			if !other.Actor.Is(m.Actor) || f.latest[at] <= m.From {
				break
			}
			if other.To > m.From && !yield(f.byActor[at]) {
				return
			}
		}
		for at := f.place[i] + 1; at < min(len(f.byActor), f.place[i]+maxNeighbours); at++ {
			other := &b.Matches[f.byActor[at]]
			if !other.Actor.Is(m.Actor) || other.From >= m.To.Add(m.slack) || !yield(f.byActor[at]) {
				return
			}
		}
	}
}

// edgesIn yields the spans of an actor that begin in an interval, or with isEnd, those that end in it.
func (b *Batch) edgesIn(actor lane.Actor, during timeline.Interval, isEnd bool) iter.Seq[int] {
	f := &b.family
	if len(f.byActor) == 0 {
		b.sortByActor()
	}
	if isEnd && len(f.byEnd) == 0 {
		f.byEnd = append(f.byEnd, f.byActor...)
		slices.SortFunc(f.byEnd, func(i, j int) int { return b.Matches[i].compare(b.Matches[j].Actor, b.Matches[i].To, b.Matches[j].To) })
	}
	list := f.byActor
	if isEnd {
		list = f.byEnd
	}
	against := func(i int, at record.Time) int {
		if m := &b.Matches[i]; isEnd {
			return m.compare(actor, m.To, at)
		}
		return b.Matches[i].compare(actor, b.Matches[i].From, at)
	}
	return func(yield func(int) bool) {
		first, _ := slices.BinarySearchFunc(list, during.From, against)
		for _, i := range list[first:min(len(list), first+maxNeighbours)] {
			if against(i, during.To) > 0 || !yield(i) {
				return
			}
		}
	}
}

// descendants lists those of a span that have been joined.
func (b *Batch) descendants(i int) []int {
	f := &b.family
	if f.under == nil {
		f.under = map[int][]int{}
		for j := range b.Spans {
			if b.Matches[j].Method == None {
				continue
			}
			for ancestor := range b.Ancestors(j) {
				f.under[ancestor], f.hasCalls = append(f.under[ancestor], j), f.hasCalls || b.Spans[j].Kind == Client
			}
		}
	}
	return f.under[i]
}
