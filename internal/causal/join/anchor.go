package join

import (
	"iter"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/runtimes/registry"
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

// maxAnchorsTested is how many of a batch's requests show whether their SDK's wall clock counts milliseconds.
const maxAnchorsTested = 4

// noteEarlyClock marks every span as early if the SDK takes a request's times from one reading of a wall clock
// that counts milliseconds, as Java 8's does. Only a request's first span then begins on a whole millisecond.
func (b *Batch) noteEarlyClock() {
	if len(b.who.processes) == 0 || !registry.Of(b.who.processes[0], b.sender.Language).AnchorsClock {
		return
	}
	tested := 0
	for i := 0; i < len(b.Spans) && tested < maxAnchorsTested; i++ {
		if s := &b.Spans[i]; s.Kind == Server || s.Parent == [8]byte{} {
			if tested++; !isCoarse(s.Start) {
				return
			}
		}
	}
	for i := 0; i < len(b.Spans) && tested > 0; i++ {
		b.Spans[i].isEarly = true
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

// preemptionsAt yields the threads of a process that were preempted within anchorReach of a moment, and how early
// that would have made a span which began then.
func preemptionsAt(p *timeline.Process, at record.Time) iter.Seq2[*timeline.Thread, time.Duration] {
	return func(yield func(*timeline.Thread, time.Duration) bool) {
		near := timeline.Around(at, anchorReach)
		for run := range p.Runs(near) {
			thread := p.Thread(run.TID())
			if thread == nil || run.End() > near.To {
				continue
			}
			if wait, found := preemptionAt(thread, run.End()+1); found && !yield(thread, max(wait.Duration(), wait.End().Sub(at))) {
				return
			}
		}
	}
}

// preemptionAt returns a thread's wait at a moment, if the thread was then kept from the CPU against its will.
func preemptionAt(thread *timeline.Thread, at record.Time) (_ record.Wait, found bool) {
	list := thread.Slices()
	i := list.Search(at)
	if i == list.Len() || list.At(i).Type() != record.TypeWait || list.At(i).Start() > at {
		return record.Wait{}, false
	}
	wait := record.Wait{Record: list.At(i)}
	return wait, wait.Is(record.Preempted | record.Throttled)
}

// followParents gives its parent's thread to a span that fits none, if that thread was running or preempted at both
// its ends. A request whose times are a little early may still fit, while a span inside it does not.
func (b *Batch) followParents(trace []int) {
	isActive := func(thread *timeline.Thread, at record.Time) bool {
		_, isPreempted := preemptionAt(thread, at)
		return isPreempted || untilRunning(thread, at) <= clockTolerance
	}
	for _, i := range slices.Backward(trace) {
		m := &b.Matches[i]
		if m.Method != ByProcess || m.Reason != cause.Ambiguous || m.undecided != nil || b.Spans[i].slack() > 0 || b.Parent(i) < 0 {
			continue
		}
		parent := &b.Matches[b.Parent(i)]
		if parent.Method > ByTiming && parent.Actor.Task == 0 && parent.From <= m.From && m.To <= parent.To &&
			m.Process.Grain(m.From) == 0 && isActive(parent.Actor.Thread, m.From) && isActive(parent.Actor.Thread, m.To) {
			m.take(candidate{Actor: parent.Actor, evidence: evidence{method: ByTiming}}, relativeConfidence*parent.Confidence, 0)
		}
	}
}
