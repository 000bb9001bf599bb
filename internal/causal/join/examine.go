package join

import (
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxScans bounds the spans whose neighbours are searched for. Beyond it, examining every span costs less.
const maxScans = 256

// Examined lists the positions of the spans that have their matches, in no order.
func (b *Batch) Examined() []int { return b.examined }

// IsExamined reports whether a span has its match.
func (b *Batch) IsExamined(i int) bool { return b.isExamined[i] }

// MayJoin reports whether examining a span can find its actor. It costs far less than examining it.
func (b *Batch) MayJoin(i int) bool {
	if len(b.who.processes) == 0 {
		return false
	}
	at, reason := place(b.timeline, &b.Spans[i])
	return reason == "" && !b.isShed(i, at)
}

// IsJustAhead reports whether an examined span of a known process went unjoined because the timeline was only just behind it.
func (b *Batch) IsJustAhead(i int) bool {
	end := b.Spans[i].End
	return b.Matches[i].Reason == cause.Gap && b.who.isSure() && !b.timeline.Reaches(end) && b.timeline.Reaches(end-int64(justBehind))
}

// isShed reports whether a span is to be joined only to its process, because short spans are shed.
func (b *Batch) isShed(i int, at placement) bool {
	duration := at.during.Duration()
	return at.shed&timeline.ShortSpans != 0 && duration < b.Short && !b.Spans[i].isSample() &&
		b.who.isSure() && b.who.processes[0].ActiveIn(at.during) && duration+b.MaxQueued(i) < b.Short
}

// Examine gives their matches to a span and to the rest of its trace, unless they have them.
// No span may be examined after the first call of [Batch.Lane].
func (b *Batch) Examine(i int) {
	if b.isExamined[i] {
		return
	}
	first := len(b.examined)
	b.examined = b.traces().trace(b.examined, i)
	for _, j := range b.examined[first:] {
		b.examine(j)
	}
	b.settle(b.examined[first:])
}

// ExamineAll is Examine for every span of a batch that has just been opened. It takes the slowest first,
// so that time runs out for the least slow.
func (b *Batch) ExamineAll() {
	for i := range b.Spans {
		b.examined = append(b.examined, i)
	}
	t := b.traces()
	for _, i := range b.SlowestFirst() {
		b.examine(i)
	}
	for i, first := range t.first {
		if int(first) == i {
			t.members = t.trace(t.members[:0], i)
			b.settle(t.members)
		}
	}
}

func (b *Batch) examine(i int) {
	b.Matches[i], b.isExamined[i] = b.match(i), true
	b.anyJoined = b.anyJoined || b.Matches[i].Method != None
}

// settle corrects the matches of one trace's spans by each other.
func (b *Batch) settle(trace []int) {
	b.moveByAnchor(trace)
	b.shedInsideUnrecorded(trace)
	b.decideByRelatives(trace)
	b.followParents(trace)
}

// ExamineNeighbours examines the spans that the lanes of some examined spans depend on: all that may
// have been open on the same thread meanwhile. A task has no such spans, since it runs one request.
func (b *Batch) ExamineNeighbours(spans []int) {
	scans := 0
	for _, i := range spans {
		m, s := &b.Matches[i], &b.Spans[i]
		if m.Method <= ByProcess || m.Actor.Task != 0 || len(b.examined) == len(b.Spans) {
			continue
		}
		scans++
		b.examineBeside(s, m.Actor.Thread, scans > maxScans)
	}
}

// examineBeside examines the spans that overlap a span and may have had its thread, or with all, every span.
func (b *Batch) examineBeside(s *Span, thread *timeline.Thread, all bool) {
	// Most of the spans end while the thread is in one long wait, whose Unix times spare them the search.
	var waitFrom, waitTo int64
	earliest, latest := s.Start-int64(runtimes.MaxSlack+clockTolerance), s.Latest()
	for j := range b.Spans {
		other := &b.Spans[j]
		if all {
			b.Examine(j)
		}
		if other.End < earliest || other.Start > latest || b.isExamined[j] || other.Latest() < s.Start || waitFrom < other.End && other.Latest() < waitTo {
			continue
		}
		if mayHaveRun(thread, other) {
			b.Examine(j)
		} else {
			waitFrom, waitTo = waitAround(thread, other.End)
		}
	}
}

// waitAround returns the part of a thread's wait at a moment in which no span of the thread can end. All are in
// Unix nanoseconds. The result is empty if the thread was not waiting.
func waitAround(thread *timeline.Thread, moment int64) (from, to int64) {
	at, ok := thread.Process.Timeline().KernelTime(moment, moment)
	list := thread.Slices()
	if i := list.Search(at.To); ok && i < list.Len() && list.At(i).Type() == record.TypeWait {
		wait := timeline.Of(list.At(i))
		return moment + int64(wait.From.Sub(at.To)+clockTolerance), moment + int64(wait.To.Sub(at.To))
	}
	return 0, 0
}

// mayHaveRun reports whether a thread was on a CPU at both ends of a span, as far as they are on record.
// No other thread can be the span's actor.
func mayHaveRun(thread *timeline.Thread, s *Span) bool {
	p, list := thread.Process, thread.Slices()
	ran := func(at record.Time) bool {
		moment := around(at, s.slack())
		for i := list.Search(moment.From); i < list.Len() && list.At(i).Start() <= moment.To; i++ {
			if list.At(i).Type() != record.TypeWait {
				return true
			}
		}
		return false
	}
	during, ok := p.Timeline().KernelTime(s.Start, s.End)
	return ok && ran(during.To) && (ran(during.From) || during.From < max(p.Followed, p.KeptFrom()))
}
