package join

import (
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// A backlog holds up to maxBacklogSpans spans, of up to maxBacklogBatches batches. The oldest batches make room.
	maxBacklogSpans, maxBacklogBatches = 16384, 2048
	// maxLanguage bounds what is kept of a telemetry.sdk.language.
	maxLanguage = 64
)

// Backlog keeps the latest long spans of one timeline that were not examined. Any of them may turn out to have
// kept a slow span waiting, or to be part of one, and is joined then. Its zero value is ready, and it is safe for concurrent use.
type Backlog struct {
	mu      sync.Mutex
	batches []keptBatch
	spans   int
	// spare is memory for the next batch.
	spare   []Span
	scratch Batch
}

type keptBatch struct {
	// spans has whole traces. A span that has been joined since has no times.
	spans []Span
	// from and to enclose the long spans, in Unix nanoseconds.
	from, to int64
	language string
	// who lacks its processes, which are kept by their ids so that the timeline can free them.
	who       processCandidates
	processes []processID
}

type processID struct {
	pid     record.PID
	started record.Time
}

// Keep takes the traces of a batch that have not been examined, and have a span that lasts [Batch.Short].
// Where most spans are that long, it takes every trace that has not been examined.
func (l *Backlog) Keep(b *Batch) {
	if len(b.who.processes) == 0 {
		return
	}
	kept, long := keptBatch{from: math.MaxInt64, language: clip(b.sender.Language), who: b.who}, 0
	for i := range b.Spans {
		if s := &b.Spans[i]; b.isWorthKeeping(i) {
			kept.from, kept.to, long = min(kept.from, s.Start), max(kept.to, s.End), long+1
		}
	}
	if long == 0 {
		return
	}
	kept.who.processes = nil
	for _, p := range b.who.processes {
		kept.processes = append(kept.processes, processID{p.PID, p.Started})
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	list := slices.Grow(l.spare[:0], min(len(b.Spans), maxBacklogSpans))
	if 2*long > len(b.Spans) && len(b.Spans) <= maxBacklogSpans {
		list = append(list, b.Spans...)
		forget(list, b.examined)
	} else {
		list = b.appendLongTraces(list)
	}
	kept.spans, l.spare = list, nil
	if 2*len(list) < cap(list) {
		kept.spans, l.spare = slices.Clone(list), list
	}
	l.makeRoom(len(list))
	l.batches, l.spans = append(l.batches, kept), l.spans+len(list)
}

func (b *Batch) isWorthKeeping(i int) bool {
	s := &b.Spans[i]
	return s.End-s.Start >= int64(b.Short) && !b.isExamined[i] && s.Plausible()
}

// appendLongTraces appends the traces that have a span worth keeping, up to maxBacklogSpans spans.
func (b *Batch) appendLongTraces(list []Span) []Span {
	// A trace is marked at the position of its first span.
	firsts := b.traces().first
	b.isKept = append(b.isKept[:0], make([]bool, len(firsts))...)
	for i, first := range firsts {
		b.isKept[first] = b.isKept[first] || b.isWorthKeeping(i)
	}
	for i, first := range firsts {
		if b.isKept[first] && len(list) < maxBacklogSpans {
			list = append(list, b.Spans[i])
		}
	}
	return list
}

// forget takes the times from some kept spans, once they have been joined.
func forget(spans []Span, positions []int) {
	for _, i := range positions {
		spans[i].Start, spans[i].End = 0, 0
	}
}

// Relatives are some spans of an earlier batch.
type Relatives struct {
	// Batch has all that was kept of that batch, since any span may have shared a thread with those at Positions.
	Batch     []Span
	Positions []int
}

// TakeRelatives returns the kept spans that a batch's sender has sent earlier in its examined traces, and that ended after
// one of those began. The oldest come first. It never returns a span twice.
func (l *Backlog) TakeRelatives(b *Batch) (found []Relatives) {
	if len(b.examined) == 0 || len(b.who.processes) == 0 {
		return nil
	}
	from, t := int64(math.MaxInt64), b.traces()
	for _, i := range b.examined {
		if b.Spans[i].Plausible() {
			from = min(from, b.Spans[i].Start)
		}
	}
	isSenders := func(id processID) bool {
		return slices.ContainsFunc(b.who.processes, func(p *timeline.Process) bool { return id == processID{p.PID, p.Started} })
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for n := range l.batches {
		kept := &l.batches[n]
		if kept.to < from || !slices.ContainsFunc(kept.processes, isSenders) {
			continue
		}
		var positions []int
		for i := range kept.spans {
			if s := &kept.spans[i]; s.End >= from {
				if first := *t.byTrace.ofTrace(b.Spans, &s.Trace); first > 0 && b.isExamined[first-1] {
					positions = append(positions, i)
				}
			}
		}
		if positions != nil {
			found = append(found, Relatives{slices.Clone(kept.spans), positions})
			forget(kept.spans, positions)
		}
	}
	return found
}

func clip(name string) string {
	if len(name) > maxLanguage {
		return strings.Clone(name[:maxLanguage])
	}
	return name
}

// makeRoom drops the oldest batches until some more spans fit.
func (l *Backlog) makeRoom(spans int) {
	for len(l.batches) == maxBacklogBatches || l.spans+spans > maxBacklogSpans {
		dropped := l.batches[0].spans
		l.batches[0] = keptBatch{}
		l.batches, l.spans = l.batches[1:], l.spans-len(dropped)
		if cap(dropped) > cap(l.spare) {
			l.spare = dropped
		}
	}
}

// Recall joins the kept spans that an actor may have been running for most of an interval, and the rest of their
// traces. It calls found for each span that it joins, to whichever actor, and never joins a span twice.
func (l *Backlog) Recall(actor lane.Actor, during timeline.Interval, found func(*Span, *Match)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p, b := actor.Thread.Process, &l.scratch
	t := p.Timeline()
	// A span that covers most of an interval has its middle.
	middle := during.From.Add(during.Duration() / 2)
	for n := range l.batches {
		kept := &l.batches[n]
		if !slices.Contains(kept.processes, processID{p.PID, p.Started}) {
			continue
		}
		last, ok := t.KernelTime(kept.to, kept.to)
		at := kept.to - int64(last.To.Sub(middle))
		if !ok || at < kept.from || at > kept.to+int64(runtimes.MaxSlack) {
			continue
		}
		for i := range kept.spans {
			if s := &kept.spans[i]; s.Start <= at && at <= s.Latest() && (actor.Task != 0 || mayHaveRun(actor.Thread, s)) {
				if b.Spans == nil {
					kept.open(b, t)
				}
				b.Examine(i)
			}
		}
		for _, i := range b.examined {
			found(&b.Spans[i], &b.Matches[i])
		}
		forget(b.Spans, b.examined)
		if b.Spans != nil {
			b.Spans = nil // they stay in the backlog
			b.Release()
		}
	}
}

func (k *keptBatch) open(b *Batch, t *timeline.Timeline) {
	who := k.who
	for _, id := range k.processes {
		if p := t.Process(id.pid, id.started); p != nil && p.Started == id.started {
			who.processes = append(who.processes, p)
		}
	}
	b.Spans = k.spans
	b.begin(t, Sender{Language: k.language}, who)
}
