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

// maxWalkedSpans is the size up to which a trace is searched span by span, which spares the batch its index by id.
const maxWalkedSpans = 32

// spanTree indexes the spans of a batch by trace, by parent and by actor. Each index is built when it is first needed.
type spanTree struct {
	byTrace, byID positionTable
	// first has the position of the first span of each span's trace, and next that of the next, or -1.
	first, next []int32
	members     []int // room for the positions of one trace's spans
	parents     []int // the position of each span's parent, or -1 if that is not in the batch
	// under lists the joined descendants of each span. It has a trace's spans if it has the key of the trace's first.
	under map[int][]int
	// hasCalls is what tracesCalls returns, if knowsCalls is set.
	hasCalls, knowsCalls bool
	// byActor lists the joined spans by actor and start. latest has, for each place in that list, the
	// latest end among the actor's spans so far. place has each span's place in the list.
	byActor []int
	latest  []record.Time
	place   []int
	// byEnd lists the joined spans by actor and end.
	byEnd []int
	// byTime lists all spans by their end, with earlier, which are those of the sender's earlier batches if hasEarlier is set.
	byTime     []*Span
	earlier    []Span
	hasEarlier bool
}

func (t *spanTree) reset() {
	t.first, t.parents, t.byActor = t.first[:0], t.parents[:0], t.byActor[:0]
	t.under, t.knowsCalls, t.byEnd, t.byTime = nil, false, t.byEnd[:0], t.byTime[:0]
	t.earlier, t.hasEarlier = t.earlier[:0], false
}

// traces returns the tree, with the spans of each trace linked.
func (b *Batch) traces() *spanTree {
	if len(b.tree.first) == 0 {
		b.tree.index(b.Spans)
	}
	return &b.tree
}

func (t *spanTree) index(spans []Span) {
	n := len(spans)
	t.first, t.next = slices.Grow(t.first[:0], n)[:n], slices.Grow(t.next[:0], n)[:n]
	t.byTrace.reset(n)
	for i := n - 1; i >= 0; i-- {
		slot := t.byTrace.ofTrace(spans, &spans[i].Trace)
		t.first[i], t.next[i], *slot = int32(i), *slot-1, int32(i+1)
	}
	for i, next := range t.next {
		if next >= 0 {
			t.first[next] = t.first[i]
		}
	}
}

// trace appends the positions of the spans of a span's trace, in order.
func (t *spanTree) trace(list []int, i int) []int {
	for j := t.first[i]; j >= 0; j = t.next[j] {
		list = append(list, int(j))
	}
	return list
}

// isAlone reports whether a span is the only one of its trace in the batch.
func (t *spanTree) isAlone(i int) bool { return t.next[t.first[i]] < 0 }

// Parent returns the position of a span's parent in the batch, or -1.
func (b *Batch) Parent(i int) int {
	t := b.traces()
	if t.isAlone(i) {
		return -1
	}
	if len(t.parents) == 0 {
		if parent, isSure := b.findInTrace(t.first[i], b.Spans[i].Parent); isSure && parent != i {
			return parent
		}
		t.byID.reset(len(b.Spans))
		for j := range b.Spans {
			*t.byID.ofID(b.Spans, b.Spans[j].ID) = int32(j + 1)
		}
		for j := range b.Spans {
			parent := int(*t.byID.ofID(b.Spans, b.Spans[j].Parent)) - 1
			if parent < 0 || parent == j || t.first[parent] != t.first[j] {
				parent = -1
			}
			t.parents = append(t.parents, parent)
		}
	}
	return t.parents[i]
}

// findInTrace returns the position of the last span with an id in the trace that begins at first, or -1.
// It gives up on a trace of more than maxWalkedSpans spans.
func (b *Batch) findInTrace(first int32, id [8]byte) (found int, isSure bool) {
	found = -1
	for j, walked := first, 0; j >= 0; j, walked = b.tree.next[j], walked+1 {
		if walked == maxWalkedSpans {
			return -1, false
		}
		if b.Spans[j].ID == id {
			found = int(j)
		}
	}
	return found, true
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
	for i, isExamined := range b.isExamined {
		if isExamined && b.Matches[i].Method > ByProcess {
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

// descendants lists the positions of an examined span's descendants that have been joined.
func (b *Batch) descendants(i int) []int {
	t := &b.tree
	if t.isAlone(i) {
		return nil
	}
	if _, listed := t.under[int(t.first[i])]; !listed {
		if t.under == nil {
			t.under = map[int][]int{}
		}
		t.under[int(t.first[i])] = nil
		for j := int(t.first[i]); j >= 0; j = int(t.next[j]) {
			if b.Matches[j].Method == None {
				continue
			}
			for ancestor := range b.Ancestors(j) {
				t.under[ancestor] = append(t.under[ancestor], j)
			}
		}
	}
	return t.under[i]
}

// tracesCalls reports whether the sender gives its calls spans: whether any client span has its parent in the batch.
func (b *Batch) tracesCalls() bool {
	t := &b.tree
	if !t.knowsCalls {
		t.hasCalls, t.knowsCalls = false, true
		for i := 0; i < len(b.Spans) && !t.hasCalls; i++ {
			t.hasCalls = b.Spans[i].Kind == Client && b.Parent(i) >= 0
		}
	}
	return t.hasCalls
}
