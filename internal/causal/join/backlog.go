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
	// maxThreadName bounds what is kept of a thread.name. Runtimes go by its beginning.
	maxThreadName = 64
)

// Backlog keeps the latest long spans of one timeline that were not examined. Any of them may turn out to have
// kept a slow span waiting, and is joined then. Its zero value is ready, and it is safe for concurrent use.
type Backlog struct {
	mu      sync.Mutex
	batches []keptBatch
	spans   int
	scratch Batch
}

type keptBatch struct {
	// spans has whole traces. A span that has been joined since has no times.
	spans []Span
	// from and to enclose the spans, in Unix nanoseconds.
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
func (l *Backlog) Keep(b *Batch) {
	if len(b.who.processes) == 0 {
		return
	}
	// A trace is marked at the position of its first span.
	t := &b.tree
	b.isKept = append(b.isKept[:0], make([]bool, len(b.Spans))...)
	size := 0
	for i := range b.Spans {
		if s := &b.Spans[i]; s.End-s.Start < int64(b.Short) || b.isKept[t.first[i]] || b.isExamined[i] || !s.Plausible() {
			continue
		}
		members := 0
		for range b.Trace(i) {
			members++
		}
		if size+members > maxBacklogSpans {
			break
		}
		b.isKept[t.first[i]], size = true, size+members
	}
	if size == 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := keptBatch{from: math.MaxInt64, language: clip(b.sender.Language), who: b.who}
	kept.who.processes = nil
	for _, p := range b.who.processes {
		kept.processes = append(kept.processes, processID{p.PID, p.Started})
	}
	kept.spans = slices.Grow(l.makeRoom(size), size)
	for i := 0; i < len(b.Spans); i++ {
		first := i
		for ; i < len(b.Spans) && b.isKept[t.first[i]]; i++ {
			kept.from, kept.to = min(kept.from, b.Spans[i].Start), max(kept.to, b.Spans[i].End)
		}
		if i > first {
			kept.spans = AppendToKeep(kept.spans, b.Spans[first:i])
		}
	}
	if 2*len(kept.spans) < cap(kept.spans) {
		kept.spans = slices.Clone(kept.spans)
	}
	l.batches, l.spans = append(l.batches, kept), l.spans+len(kept.spans)
}

// AppendToKeep appends spans to a list that outlives their request. Each then holds a bounded amount of memory.
func AppendToKeep(list, spans []Span) []Span {
	list = append(list, spans...)
	for i := len(list) - len(spans); i < len(list); i++ {
		if s := &list[i]; len(s.ThreadName) > maxThreadName {
			s.ThreadName = clip(s.ThreadName)
		}
	}
	return list
}

func clip(name string) string {
	if len(name) > maxThreadName {
		return strings.Clone(name[:maxThreadName])
	}
	return name
}

// makeRoom drops the oldest batches until some more spans fit. It returns an empty list, in a dropped batch's memory if it can.
func (l *Backlog) makeRoom(spans int) (room []Span) {
	for len(l.batches) == maxBacklogBatches || l.spans+spans > maxBacklogSpans {
		room = l.batches[0].spans
		l.batches[0] = keptBatch{}
		l.batches, l.spans = l.batches[1:], l.spans-len(room)
	}
	return room[:0]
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
			b.Spans[i].Start, b.Spans[i].End = 0, 0
		}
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
