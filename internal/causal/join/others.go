package join

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// others is the [runtimes.Others] of the i-th span of a batch.
type others struct {
	b *Batch
	i int
}

func (o *others) Calls() (list []timeline.Interval) {
	b, i := o.b, o.i
	if b.Spans[i].Kind == Client {
		return []timeline.Interval{b.Matches[i].Interval}
	}
	if b.Matches[i].Duration() < minSpanWithCalls {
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

func (o *others) DescendantEdges() (edges []record.Time) {
	for _, j := range o.b.descendants(o.i) {
		edges = append(edges, o.b.Matches[j].From, o.b.Matches[j].To)
	}
	slices.Sort(edges)
	return edges
}

func (o *others) Inbound() record.Object {
	inbound := o.b.Matches[o.i].inbound
	for ancestor := range o.b.Ancestors(o.i) {
		inbound = cmp.Or(inbound, o.b.Matches[ancestor].inbound)
	}
	return inbound
}

func (o *others) OverlapsOtherTrace() bool {
	for j := range o.b.neighbours(o.i) {
		if o.b.Spans[j].Trace != o.b.Spans[o.i].Trace {
			return true
		}
	}
	return false
}

func (o *others) IsCrowded() bool {
	b, i, m := o.b, o.i, &o.b.Matches[o.i]
	for j := range b.neighbours(i) {
		if other := &b.Matches[j]; m.Clip(other.Interval).Duration() > m.slack+other.slack && !b.descends(i, j) && !b.descends(j, i) {
			return true
		}
	}
	return false
}

func (o *others) Collector() netip.AddrPort { return o.b.timeline.Destination(o.b.sender.Address) }

func (o *others) Marks(list []runtimes.Mark, during timeline.Interval, skipInbound bool) []runtimes.Mark {
	b, i, m := o.b, o.i, &o.b.Matches[o.i]
	for c := range contextsIn(m.Actor.Thread, during.Clip(m.Interval)) {
		// The thread was in that span just before the probe read its context, and just after.
		list = append(list, runtimes.Mark{At: c.End(), IsEnd: true, Own: c.Trace() == b.Spans[i].Trace, Trace: c.Trace()})
	}
	reach := timeline.Interval{From: m.From, To: m.To.Add(m.slack)}
	during.From = during.From.Add(-runtimes.MaxSlack)
	for _, isEnd := range [...]bool{false, true} {
		for j := range b.edgesIn(m.Actor, during, isEnd) {
			other := &b.Matches[j]
			if j == i || other.To <= m.From || other.From >= reach.To || b.descends(i, j) || skipInbound && other.slack > 0 && other.inbound != 0 {
				continue
			}
			if own, theirs := b.Spans[i].ThreadID, b.Spans[j].ThreadID; own != 0 && theirs != 0 && own != theirs {
				continue // a thread that is always running fits the spans of others by chance
			}
			edge := timeline.Interval{From: other.From, To: other.From.Add(other.slack)}
			if isEnd {
				edge = timeline.Interval{From: other.To, To: other.To.Add(other.slack)}
			}
			// An imprecise mark is put at its latest. Any earlier, it could claim another request's turn.
			mark := runtimes.Mark{At: min(edge.To, reach.To), IsEnd: isEnd, Own: b.descends(j, i), Trace: b.Spans[j].Trace}
			mark.Unsure = !isEnd && !mark.Own && edge.Overlaps(timeline.Interval{From: m.From, To: m.From.Add(m.slack)})
			if isEnd && !mark.Own && edge.Overlaps(timeline.Interval{From: m.To, To: reach.To}) && b.Spans[j].Scope == b.Spans[i].Scope {
				// The clock cannot tell which span ended first, but an SDK exports them in that order.
				if j > i {
					continue
				}
				mark.At = m.To - 1
			}
			if edge.Overlaps(reach) {
				list = append(list, mark)
			}
		}
	}
	return list
}
