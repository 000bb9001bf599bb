package join

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Lane returns the pieces of the timeline that are a span's own, in buffer's
// memory. It demotes the match if the span proves to share its thread in a way
// that cannot be untangled, or to have lost records.
func (b *Batch) Lane(i int, buffer lane.Lane) lane.Lane {
	m, l := &b.Matches[i], buffer[:0]
	if m.Method <= ByProcess {
		return l
	}
	if m.Actor.Goroutine != 0 {
		if m.Reason == cause.Gap {
			return l // a lost sighting would leave it on another's thread
		}
		calls := b.calls(i)
		l = l.Goroutine(m.Actor, m.Interval, b.Spans[i].Trace, calls).WithDials(m.Process, m.Interval, b.Spans[i].Trace, calls)
		for j := range l {
			if m.Alike {
				l[j].Socket = 0 // they may have waited for different peers
			}
		}
		return l
	}
	thread := m.Actor.Thread
	switch onLoop := (m.Duration() > time.Millisecond || b.hasCompany(i)) && b.isLoop(m) || lane.Polls(thread, m.Interval); {
	case isSuspendedTask(m, l), !onLoop && b.interleaves(i):
		m.Method, m.Reason, m.Confidence = ByProcess, cause.Ambiguous, 0
		return l
	case onLoop && m.Reason == cause.Gap:
		return l
	case onLoop && lane.IsSparse(thread, m.Interval):
		m.Reason = cause.Shed
		return l
	case onLoop:
		r := b.request(i)
		return lane.Loop(l, r).WithDials(m.Process, m.Interval, r.Trace, r.Calls)
	}
	l = l.Thread(thread, m.Interval, 0)
	if m.Reason == cause.Gap && !l.Holes(m.Interval) {
		m.Reason = "" // the lost records were other threads'
	} else if m.Reason == cause.Gap {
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
	for _, j := range b.descendants(i) {
		if b.Spans[j].Kind == Client {
			list = append(list, b.Matches[j].Interval)
		}
	}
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

// isSuspendedTask reports whether a span's thread is one of a pool for asynchronous
// tasks, and waited for work meanwhile. The span may have gone on elsewhere.
func isSuspendedTask(m *Match, buffer lane.Lane) bool {
	if !m.Actor.Thread.RunsTasks() {
		return false
	}
	var parked time.Duration
	l := buffer.Thread(m.Actor.Thread, m.Interval, 0)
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
	for j := range b.neighbours(i) {
		if other := &b.Matches[j]; m.Clip(other.Interval).Duration() > m.slack+other.slack && !b.descends(i, j) && !b.descends(j, i) {
			r.Crowded = true
			break
		}
	}
	for _, j := range b.descendants(i) {
		r.Own = append(r.Own, b.Matches[j].From, b.Matches[j].To)
	}
	slices.Sort(r.Own)
	r.Marks = func(list []lane.Mark, during timeline.Interval) []lane.Mark {
		return b.marks(list, i, r.Inbound != 0, during)
	}
	return r
}

// marks appends the starts and ends of other spans on a span's loop, in a part of it.
func (b *Batch) marks(list []lane.Mark, i int, hasInbound bool, during timeline.Interval) []lane.Mark {
	m, trace := &b.Matches[i], b.Spans[i].Trace
	for c := range contextsIn(m.Actor.Thread, during.Clip(m.Interval)) {
		// It was in that span just before the look, and after it.
		list = append(list, lane.Mark{At: c.End(), IsEnd: true, Own: c.Trace() == trace, Trace: c.Trace()})
	}
	reach := timeline.Interval{From: m.From, To: m.To.Add(m.slack)}
	during.From = during.From.Add(-time.Millisecond) // the most slack that a span has
	for _, isEnd := range [...]bool{false, true} {
		for j := range b.edgesIn(m.Actor, during, isEnd) {
			other := &b.Matches[j]
			if j == i || other.To <= m.From || other.From >= reach.To || b.descends(i, j) {
				continue
			}
			if other.slack > 0 && other.inbound != 0 && hasInbound {
				continue // its socket calls mark it more exactly
			}
			edge := timeline.Interval{From: other.From, To: other.From.Add(other.slack)}
			if isEnd {
				edge = timeline.Interval{From: other.To, To: other.To.Add(other.slack)}
			}
			// An imprecise mark is put at its latest: earlier, it could claim another's turn.
			mark := lane.Mark{At: min(edge.To, reach.To), IsEnd: isEnd, Own: b.descends(j, i), Trace: b.Spans[j].Trace}
			mark.Unsure = !isEnd && !mark.Own && edge.Overlaps(timeline.Interval{From: m.From, To: m.From.Add(m.slack)})
			if isEnd && !mark.Own && edge.Overlaps(timeline.Interval{From: m.To, To: reach.To}) && b.Spans[j].Scope == b.Spans[i].Scope {
				// An SDK exports spans in the order in which they ended.
				if mark.At = m.To - 1; j > i {
					continue
				}
			}
			if edge.Overlaps(reach) {
				list = append(list, mark)
			}
		}
	}
	return list
}
