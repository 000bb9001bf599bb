package join

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxEnding bounds the spans that one exchange is compared with.
const maxEnding = 128

// callSpan returns an examined span as package calls sees it.
func (b *Batch) callSpan(i int) calls.Span {
	s, m := &b.Spans[i], &b.Matches[i]
	span := calls.Span{Interval: m.Interval, Slack: s.slack(), Trace: s.Trace, ID: s.ID, IsClient: s.Kind == Client, Failed: s.Failed}
	if m.Method > ByProcess && !m.Alike {
		span.Actor, span.Slack = m.Actor, m.slack
	}
	return span
}

func (o *others) ClientSpans(list []calls.Span) []calls.Span {
	for _, j := range o.b.descendants(o.i) {
		if o.b.Spans[j].Kind == Client {
			list = append(list, o.b.callSpan(j))
		}
	}
	if o.b.Spans[o.i].Kind == Client {
		list = append(list, o.b.callSpan(o.i))
	}
	slices.SortStableFunc(list, func(a, b calls.Span) int { return cmp.Compare(a.To, b.To) })
	return list
}

// EndingIn needs no span to be examined: it goes by the spans' own times.
func (o *others) EndingIn(during timeline.Interval) iter.Seq[calls.Span] {
	b, t := o.b, &o.b.tree
	if len(t.byTime) == 0 {
		for i := range b.Spans {
			t.byTime = append(t.byTime, int32(i))
		}
		slices.SortFunc(t.byTime, func(i, j int32) int { return cmp.Compare(b.Spans[i].End, b.Spans[j].End) })
	}
	own := &b.Spans[o.i]
	placed, _ := b.timeline.KernelTime(own.End, own.End)
	return func(yield func(calls.Span) bool) {
		first, _ := slices.BinarySearchFunc(t.byTime, own.End+int64(during.From.Sub(placed.To)), func(i int32, end int64) int { return cmp.Compare(b.Spans[i].End, end) })
		for _, i := range t.byTime[first:min(len(t.byTime), first+maxEnding)] {
			s := &b.Spans[i]
			end := placed.To.Add(time.Duration(s.End - own.End))
			span := calls.Span{Interval: timeline.Interval{From: end.Add(-s.Duration()), To: end}, Slack: s.slack(), Trace: s.Trace, ID: s.ID, IsClient: s.Kind == Client}
			if end > during.To || !yield(span) {
				return
			}
		}
	}
}
