package join

import (
	"cmp"
	"iter"
	"slices"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// MaxDepth bounds a walk up the parents, which a sender can tie into a cycle.
const MaxDepth = 64

// maxNeighbours bounds the other spans that one span is compared with.
const maxNeighbours = 4096

// spanTree indexes the spans of a batch by parent and by actor. Each index is built when it is first needed.
type spanTree struct {
	parents []int // the position of each span's parent, or -1 if that is not in the batch
	// under lists the joined descendants of each span, and hasCalls is set if any of them is a client span.
	under    map[int][]int
	hasCalls bool
	byID     map[[8]byte]int
	// byActor lists the joined spans by actor and start. latest has, for each place in that list, the
	// latest end among the actor's spans so far. place has each span's place in the list.
	byActor []int
	latest  []record.Time
	place   []int
	// byEnd lists the joined spans by actor and end.
	byEnd []int
}

func (t *spanTree) reset() {
	t.parents, t.byActor = t.parents[:0], t.byActor[:0]
	t.under, t.hasCalls, t.byEnd = nil, false, t.byEnd[:0]
	clear(t.byID)
}

// Parent returns the position of a span's parent in the batch, or -1.
func (b *Batch) Parent(i int) int {
	t := &b.tree
	if len(t.parents) == 0 {
		if t.byID == nil {
			t.byID = map[[8]byte]int{}
		}
		for j := range b.Spans {
			t.byID[b.Spans[j].ID] = j
		}
		for j := range b.Spans {
			parent, ok := t.byID[b.Spans[j].Parent]
			if !ok || parent == j || b.Spans[parent].Trace != b.Spans[j].Trace {
				parent = -1
			}
			t.parents = append(t.parents, parent)
		}
	}
	return t.parents[i]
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

// Encloses reports whether all the waits of one span were another's too. That holds for an ancestor,
// and for a span of the same trace that lies around it on the same actor, as middleware's does. It
// does not hold between client spans, which can overlap and each await their own peer.
func (b *Batch) Encloses(outer, inner int) bool {
	if b.descends(inner, outer) {
		return true
	}
	o, m := &b.Matches[outer], &b.Matches[inner]
	return outer != inner && b.Spans[outer].Trace == b.Spans[inner].Trace && b.Spans[outer].Kind != Client &&
		o.Method > ByProcess && m.Method > ByProcess && o.Actor.Is(m.Actor) && o.From <= m.From.Add(m.slack) && m.To <= o.To.Add(o.slack)
}

// compare orders a match and a moment of it against another actor and moment: first by actor, then by time.
func (m *Match) compare(other lane.Actor, at, othersAt record.Time) int {
	key := func(a lane.Actor) (record.PID, uint64) {
		if a.Task != 0 {
			return a.Thread.Process.PID, uint64(a.Task)
		}
		return 0, uint64(a.Thread.TID)
	}
	p, x := key(m.Actor)
	q, y := key(other)
	return cmp.Or(cmp.Compare(p, q), cmp.Compare(x, y), cmp.Compare(at, othersAt))
}

func (b *Batch) sortByActor() {
	t := &b.tree
	for i := range b.Matches {
		if b.Matches[i].Method > ByProcess {
			t.byActor = append(t.byActor, i)
		}
	}
	slices.SortFunc(t.byActor, func(i, j int) int {
		return b.Matches[i].compare(b.Matches[j].Actor, b.Matches[i].From, b.Matches[j].From)
	})
	t.latest, t.place = t.latest[:0], slices.Grow(t.place[:0], len(b.Matches))[:len(b.Matches)]
	for at, i := range t.byActor {
		end := b.Matches[i].To
		if at > 0 && b.Matches[t.byActor[at-1]].Actor.Is(b.Matches[i].Actor) {
			end = max(end, t.latest[at-1])
		}
		t.latest, t.place[i] = append(t.latest, end), at
	}
}

// neighbours yields the other spans of the same actor that overlap a span, or lie
// within its slack.
func (b *Batch) neighbours(i int) iter.Seq[int] {
	t, m := &b.tree, &b.Matches[i]
	return func(yield func(int) bool) {
		if len(t.byActor) == 0 {
			b.sortByActor()
		}
		for at := t.place[i] - 1; at >= max(0, t.place[i]-maxNeighbours); at-- {
			other := &b.Matches[t.byActor[at]]
			if !other.Actor.Is(m.Actor) || t.latest[at] <= m.From {
				break
			}
			if other.To > m.From && !yield(t.byActor[at]) {
				return
			}
		}
		for at := t.place[i] + 1; at < min(len(t.byActor), t.place[i]+maxNeighbours); at++ {
			other := &b.Matches[t.byActor[at]]
			if !other.Actor.Is(m.Actor) || other.From >= m.To.Add(m.slack) || !yield(t.byActor[at]) {
				return
			}
		}
	}
}

// edgesIn yields the spans of an actor that begin in an interval, or with isEnd, those that end in it.
func (b *Batch) edgesIn(actor lane.Actor, during timeline.Interval, isEnd bool) iter.Seq[int] {
	t := &b.tree
	if len(t.byActor) == 0 {
		b.sortByActor()
	}
	if isEnd && len(t.byEnd) == 0 {
		t.byEnd = append(t.byEnd, t.byActor...)
		slices.SortFunc(t.byEnd, func(i, j int) int { return b.Matches[i].compare(b.Matches[j].Actor, b.Matches[i].To, b.Matches[j].To) })
	}
	list := t.byActor
	if isEnd {
		list = t.byEnd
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

// descendants lists the positions of a span's descendants that have been joined.
func (b *Batch) descendants(i int) []int {
	t := &b.tree
	if t.under == nil {
		t.under = map[int][]int{}
		for j := range b.Spans {
			if b.Matches[j].Method == None {
				continue
			}
			for ancestor := range b.Ancestors(j) {
				t.under[ancestor], t.hasCalls = append(t.under[ancestor], j), t.hasCalls || b.Spans[j].Kind == Client
			}
		}
	}
	return t.under[i]
}
