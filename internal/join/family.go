package join

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/lane"
	"github.com/underspan/underspan/internal/record"
	"github.com/underspan/underspan/internal/timeline"
)

// maxDepth bounds a walk up the parents, which a sender can tie into a ring.
const maxDepth = 64

// maxNeighbours bounds the other spans that one span is compared with.
const maxNeighbours = 4096

// family is how the spans of a batch stand to each other. It is worked out when
// first asked for.
type family struct {
	parents []int // of each span; -1 if not in the batch
	calls   map[int][]int
	byID    map[[8]byte]int
	// byActor lists the joined spans by actor and start; latest is the greatest
	// end among that actor's spans so far, and place each span's position.
	byActor []int
	latest  []record.Time
	place   []int
}

func (f *family) reset() {
	f.parents, f.byActor = f.parents[:0], f.byActor[:0]
	f.calls = nil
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
		for range maxDepth {
			b.steps++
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

func (b *Batch) sortByActor() {
	f := &b.family
	for i := range b.Matches {
		if b.Matches[i].Method > ByProcess {
			f.byActor = append(f.byActor, i)
		}
	}
	key := func(a lane.Actor) (record.PID, uint64) {
		if a.Goroutine != 0 {
			return a.Thread.Process.PID, uint64(a.Goroutine)
		}
		return 0, uint64(a.Thread.TID)
	}
	slices.SortFunc(f.byActor, func(i, j int) int {
		p, x := key(b.Matches[i].Actor)
		q, y := key(b.Matches[j].Actor)
		return cmp.Or(cmp.Compare(p, q), cmp.Compare(x, y), cmp.Compare(b.Matches[i].From, b.Matches[j].From))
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
			b.steps++
			other := &b.Matches[f.byActor[at]]
			if !other.Actor.Is(m.Actor) || f.latest[at] <= m.From {
				break
			}
			if other.To > m.From && !yield(f.byActor[at]) {
				return
			}
		}
		for at := f.place[i] + 1; at < min(len(f.byActor), f.place[i]+maxNeighbours); at++ {
			b.steps++
			other := &b.Matches[f.byActor[at]]
			if !other.Actor.Is(m.Actor) || other.From >= m.To.Add(m.slack) || !yield(f.byActor[at]) {
				return
			}
		}
	}
}

// Lane returns the pieces of the timeline that are a span's own, in buffer's
// memory, and charges for them. It demotes the match if the span proves to share its thread in a way
// that cannot be untangled, or to have lost records.
func (b *Batch) Lane(i int, buffer lane.Lane) lane.Lane {
	m, l := &b.Matches[i], buffer[:0]
	if m.Method <= ByProcess {
		return l
	}
	if b.Exhausted() {
		m.Reason, m.Confidence = Shed, 0
		return l
	}
	if m.Actor.Goroutine != 0 {
		if m.Reason == Gap {
			return l // a lost sighting would leave it on another's thread
		}
		calls := b.calls(i)
		l = l.Goroutine(m.Actor, m.Interval, b.Spans[i].Trace, calls).WithDials(m.Process, m.Interval, b.Spans[i].Trace, calls)
		b.Charge(len(l))
		for j := range l {
			if m.Alike {
				l[j].Socket = 0 // they may have waited for different peers
			}
		}
		return l
	}
	l = l.Thread(m.Actor.Thread, m.Interval, 0)
	b.Charge(len(l))
	switch onLoop := l.Polls() || (m.Duration() > time.Millisecond || b.hasCompany(i)) && b.isLoop(m); {
	case isSuspendedTask(m, l), !onLoop && b.interleaves(i):
		m.Method, m.Reason, m.Confidence = ByProcess, Ambiguous, 0
		return l[:0]
	case onLoop && m.Reason == Gap:
		return l[:0]
	case onLoop && l.IsSparse():
		m.Reason = Shed
		return l[:0]
	case onLoop:
		r := b.request(i)
		b.Charge(len(r.Marks) / 2)
		return lane.Loop(l, r).WithDials(m.Process, m.Interval, r.Trace, r.Calls)
	case m.Reason == Gap && !l.Holes(m.Interval):
		m.Reason = "" // the lost records were other threads'
	case m.Reason == Gap:
		m.Confidence = 0
	}
	return l
}

// calls lists the client spans, in order, among a span and its descendants.
func (b *Batch) calls(i int) (list []timeline.Interval) {
	if b.Spans[i].Kind == Client {
		return []timeline.Interval{b.Matches[i].Interval}
	}
	if b.Matches[i].Duration() < time.Millisecond {
		return nil
	}
	for _, j := range b.callsUnder(i) {
		list = append(list, b.Matches[j].Interval)
	}
	b.Charge(len(list))
	slices.SortFunc(list, func(a, b timeline.Interval) int { return cmp.Compare(a.From, b.From) })
	return list
}

func (b *Batch) isLoop(m *Match) bool {
	return b.sender.Language == "nodejs" || lane.IsLoop(m.Actor.Thread, m.From)
}

// hasCompany reports whether another trace has a span open on the same thread.
func (b *Batch) hasCompany(i int) bool {
	for j := range b.neighbours(i) {
		if b.Spans[j].Trace != b.Spans[i].Trace {
			return true
		}
	}
	return false
}

// callsUnder lists a span's descendants that are client spans.
func (b *Batch) callsUnder(i int) []int {
	f := &b.family
	if f.calls == nil {
		f.calls = map[int][]int{}
		for j := range b.Spans {
			if b.Spans[j].Kind == Client && b.Matches[j].Method != None {
				for ancestor := range b.Ancestors(j) {
					f.calls[ancestor] = append(f.calls[ancestor], j)
				}
			}
		}
	}
	return f.calls[i]
}

// isSuspendedTask reports whether a span's thread is one of a pool for asynchronous
// tasks, and waited for work meanwhile. The span may have gone on elsewhere.
func isSuspendedTask(m *Match, l lane.Lane) bool {
	if !m.Actor.Thread.RunsTasks() {
		return false
	}
	var parked time.Duration
	for i := range l {
		if l[i].IsIdle() || l[i].IsOnFutex() {
			parked += l[i].Duration()
		}
	}
	return parked > m.Duration()/10
}

// interleaves reports whether spans of other traces began or ended inside this one,
// and had its thread for a tenth of its time. It may have called them, or been left
// open for a callback to end. An SDK that publishes its context shows another
// trace's turn outright.
func (b *Batch) interleaves(i int) bool {
	m := &b.Matches[i]
	for c := range contextsIn(m.Actor.Thread, m.Interval) {
		if c.Trace() != b.Spans[i].Trace {
			return true
		}
	}
	var shared time.Duration
	for j := range b.neighbours(i) {
		other := &b.Matches[j]
		if b.Spans[j].Trace == b.Spans[i].Trace || other.From < m.From && other.To >= m.To {
			continue
		}
		if shared += max(0, m.Clip(other.Interval).Duration()-m.slack-other.slack); shared > m.Duration()/10 {
			return true
		}
	}
	return false
}

func (b *Batch) request(i int) lane.Request {
	m := &b.Matches[i]
	r := lane.Request{Thread: m.Actor.Thread, Span: m.Interval, Slack: m.slack, Coarse: b.Spans[i].slack() > 0, Trace: b.Spans[i].Trace, Inbound: m.inbound, Calls: b.calls(i)}
	r.Collector = b.timeline.Destination(b.sender.Address)
	for ancestor := range b.Ancestors(i) {
		r.Inbound = cmp.Or(r.Inbound, b.Matches[ancestor].inbound)
	}
	reach := timeline.Interval{From: m.From, To: m.To.Add(m.slack)}
	for c := range contextsIn(m.Actor.Thread, m.Interval) {
		// It was in that span just before the look, and after it.
		r.Marks = append(r.Marks, lane.Mark{At: c.End(), IsEnd: true, Own: c.Trace() == r.Trace, Trace: c.Trace()})
	}
	for j := range b.neighbours(i) {
		if b.descends(i, j) {
			continue
		}
		other, mark := &b.Matches[j], lane.Mark{Own: b.descends(j, i), Trace: b.Spans[j].Trace}
		r.Crowded = r.Crowded || !mark.Own && m.Clip(other.Interval).Duration() > m.slack+other.slack
		if other.slack > 0 && other.inbound != 0 && r.Inbound != 0 {
			continue // its socket calls mark it more exactly
		}
		// An imprecise mark is put at its latest: earlier, it could claim another's turn.
		start := timeline.Interval{From: other.From, To: other.From.Add(other.slack)}
		end := timeline.Interval{From: other.To, To: other.To.Add(other.slack)}
		if start.Overlaps(reach) {
			mark.At = min(start.To, reach.To)
			mark.Unsure = !mark.Own && start.Overlaps(timeline.Interval{From: m.From, To: m.From.Add(m.slack)})
			r.Marks = append(r.Marks, mark)
		}
		mark.At, mark.IsEnd, mark.Unsure = min(end.To, reach.To), true, false
		if !mark.Own && end.Overlaps(timeline.Interval{From: m.To, To: reach.To}) && b.Spans[j].Scope == b.Spans[i].Scope {
			// An SDK exports spans in the order in which they ended.
			if mark.At = m.To - 1; j > i {
				continue
			}
		}
		if end.Overlaps(reach) {
			r.Marks = append(r.Marks, mark)
		}
	}
	return r
}
