package join

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxEnding bounds the spans that one exchange is compared with.
const maxEnding = 128

// maxEarlier bounds the spans of earlier batches that are searched for one span's descendants.
const maxEarlier = 1024

// callSpan returns an examined span as package calls sees it.
func (b *Batch) callSpan(i int) calls.Span {
	m, span := &b.Matches[i], b.Spans[i].unjoined(0)
	span.Interval = m.Interval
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
	} else {
		own, earlier := &o.b.Spans[o.i], o.b.earlierSpans()
		for j := len(earlier) - 1; j >= 0 && len(earlier)-j <= maxEarlier; j-- {
			if s := &earlier[j]; s.Trace == own.Trace && s.Kind == Client && s.Start >= own.Start-int64(own.slack()) && s.End <= own.Latest() {
				list = append(list, s.unjoined(o.kernelTime(0)))
			}
		}
	}
	slices.SortStableFunc(list, func(a, b calls.Span) int { return cmp.Compare(a.To, b.To) })
	return list
}

// EndingIn needs no span to be examined: it goes by the spans' own times.
func (o *others) EndingIn(during timeline.Interval) iter.Seq[calls.Span] {
	list, offset := o.b.byEnd(), o.kernelTime(0)
	return func(yield func(calls.Span) bool) {
		first, _ := slices.BinarySearchFunc(list, int64(during.From-offset), func(s *Span, end int64) int { return cmp.Compare(s.End, end) })
		for _, s := range list[first:min(len(list), first+maxEnding)] {
			if span := s.unjoined(offset); span.To > during.To || !yield(span) {
				return
			}
		}
	}
}

// unjoined returns a span as package calls sees it, with no actor. offset turns its times into the kernel's.
func (s *Span) unjoined(offset record.Time) calls.Span {
	during := timeline.Interval{From: offset + record.Time(s.Start), To: offset + record.Time(s.End)}
	return calls.Span{Interval: during, Slack: s.slack(), Trace: s.Trace, ID: s.ID, IsClient: s.Kind == Client, Failed: s.Failed, Acquires: s.Acquires}
}

// byEnd lists the batch's spans and its sender's earlier ones, by their end.
func (b *Batch) byEnd() []*Span {
	t := &b.tree
	if len(t.byTime) > 0 {
		return t.byTime
	}
	earlier := b.earlierSpans()
	for _, list := range [...][]Span{earlier, b.Spans} {
		for i := range list {
			t.byTime = append(t.byTime, &list[i])
		}
	}
	slices.SortStableFunc(t.byTime, func(a, b *Span) int { return cmp.Compare(a.End, b.End) })
	return t.byTime
}

// isInFailure reports whether an ancestor of a span failed.
func (b *Batch) isInFailure(i int) bool {
	for outer := range b.Ancestors(i) {
		if b.Spans[outer].Failed {
			return true
		}
	}
	return false
}

// kernelTime converts a Unix time by the offset at the request's own end.
func (o *others) kernelTime(unixNano int64) record.Time {
	end := o.b.Spans[o.i].End
	placed, _ := o.b.timeline.KernelTime(end, end)
	return placed.To.Add(time.Duration(unixNano - end))
}
