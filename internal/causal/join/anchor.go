package join

import (
	"iter"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// At the start of a request, Java's SDK and others read the wall clock and then a steady one, and take all the
// request's times from that pair. If the thread is preempted between the two readings, those times are early by
// the length of its wait. On a crowded node that befalls about one Java request in fifty.

// moveByAnchor moves a request that found no actor later, with its descendants, by the length of a preemption at its
// start. The preempted thread must then fit the span, and be tied to it by more than its times.
func (b *Batch) moveByAnchor(trace []int) {
	for _, i := range trace {
		was := b.Matches[i]
		if was.Method != ByProcess || was.Reason != cause.Ambiguous || was.Duration() < b.Short || b.Spans[i].Kind != Server || b.Spans[i].slack() > 0 {
			continue
		}
		for thread, waited := range preemptionsAt(was.Process, was.From) {
			b.Spans[i].move(waited)
			if m := b.match(i); m.Method > ByTiming && m.Actor.Thread == thread {
				b.Matches[i] = m
				b.moveDescendants(trace, i, waited)
				break
			}
			b.Spans[i].move(-waited)
		}
	}
}

func (b *Batch) moveDescendants(trace []int, from int, by time.Duration) {
	for _, i := range trace {
		if b.descends(i, from) {
			b.Spans[i].move(by)
			b.examine(i)
		}
	}
}

func (s *Span) move(by time.Duration) { s.Start, s.End = s.Start+int64(by), s.End+int64(by) }

// preemptionsAt yields the threads of a process that were preempted within anchorReach of a moment, and for how long.
func preemptionsAt(p *timeline.Process, at record.Time) iter.Seq2[*timeline.Thread, time.Duration] {
	return func(yield func(*timeline.Thread, time.Duration) bool) {
		near := timeline.Around(at, anchorReach)
		for run := range p.Runs(near) {
			thread := p.Thread(run.TID())
			if thread == nil || run.End() > near.To {
				continue
			}
			list := thread.Slices()
			next := list.Search(run.End() + 1)
			if next == list.Len() || list.At(next).Type() != record.TypeWait {
				continue
			}
			if wait := (record.Wait{Record: list.At(next)}); wait.Is(record.Preempted|record.Throttled) && !yield(thread, wait.Duration()) {
				return
			}
		}
	}
}
