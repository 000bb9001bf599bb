package causalprocessor

import (
	"maps"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// An orphan is a long span whose parent is still to come in a later batch. If the parent is slow, it may need the
// orphan's verdict. Nearly always the parent is healthy and comes in the next batch. So a busy sender's healthy
// orphans are deferred until its next batch, and are explained then unless that shows their parents to need nothing.

// Up to maxDeferredBatches batches of up to maxDeferredSpans spans are deferred. The orphans of any other are explained at once.
const maxDeferredBatches, maxDeferredSpans = 32, 2 * fullBatch

// deferredBatch has what it takes to explain the orphans of a batch that has been passed on.
type deferredBatch struct {
	at time.Time
	// spans is the whole batch, since any span may have shared an orphan's thread.
	spans   []join.Span
	orphans []int
	// choices has those of the orphans' traces.
	choices []deferredChoice
}

type deferredChoice struct {
	position int
	choice
}

var spareBatches = sync.Pool{New: func() any { return new(deferredBatch) }}

type processID struct {
	pid     record.PID
	started record.Time
}

// deferredBatches has at most one batch for each process of a timeline. Its zero value is ready, and it is safe for concurrent use.
type deferredBatches struct {
	mu        sync.Mutex
	byProcess map[processID]*deferredBatch
}

// take removes the batches of some processes, and appends them to a list.
func (d *deferredBatches) take(list []*deferredBatch, processes []*timeline.Process) []*deferredBatch {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range processes {
		if id := (processID{p.PID, p.Started}); d.byProcess[id] != nil {
			list = append(list, d.byProcess[id])
			delete(d.byProcess, id)
		}
	}
	return list
}

// put reports whether there was room for a batch. Batches that are older than maxAge make room.
func (d *deferredBatches) put(p *timeline.Process, batch *deferredBatch, maxAge time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.byProcess) == maxDeferredBatches {
		maps.DeleteFunc(d.byProcess, func(_ processID, old *deferredBatch) bool { return batch.at.Sub(old.at) > maxAge })
	}
	id := processID{p.PID, p.Started}
	if len(d.byProcess) == maxDeferredBatches || d.byProcess[id] != nil {
		return false
	}
	if d.byProcess == nil {
		d.byProcess = map[processID]*deferredBatch{}
	}
	d.byProcess[id] = batch
	return true
}

// deferOrphans takes the sender's deferred batch, and either defers this batch's orphans or chooses them.
func (e *explainer) deferOrphans() {
	b := &e.batch
	processes, isSure := b.Processes()
	if len(processes) > 0 {
		e.earlier = e.deferred.take(e.earlier, processes)
	}
	isDeferred := isSure && e.isBusy() && len(b.Spans) <= maxDeferredSpans && e.deferUnexamined(processes[0])
	for _, i := range e.orphans {
		if !isDeferred || b.IsExamined(i) {
			b.Examine(i)
			e.choices[i].awaited = b.Matches[i].Method > join.ByProcess
		}
	}
}

// deferUnexamined reports whether it has deferred the orphans that have not been examined.
func (e *explainer) deferUnexamined(p *timeline.Process) bool {
	b := &e.batch
	if !slices.ContainsFunc(e.orphans, func(i int) bool { return !b.IsExamined(i) }) {
		return false
	}
	d := spareBatches.Get().(*deferredBatch)
	d.at, d.spans, d.orphans, d.choices = e.time.began, append(d.spans[:0], b.Spans...), d.orphans[:0], d.choices[:0]
	for _, i := range e.orphans {
		if b.IsExamined(i) {
			continue
		}
		d.orphans = append(d.orphans, i)
		if e.choices[i].isDeferred {
			continue
		}
		for j := range b.Trace(i) {
			e.choices[j].isDeferred = true
			d.choices = append(d.choices, deferredChoice{j, e.choices[j]})
		}
	}
	return e.deferred.put(p, d, e.config.Timeline.MaxAge)
}

// endsHealthy reports whether the batch has the parent of an earlier span, and nothing will ask for that parent's verdict.
func (e *explainer) endsHealthy(orphan *join.Span) bool {
	outermost := e.batch.ParentOf(orphan)
	if outermost < 0 || e.batch.IsExamined(outermost) {
		return false
	}
	for outer := range e.batch.Ancestors(outermost) {
		outermost = outer
	}
	return e.choices[outermost].isEntry
}

// explainDeferred notes the verdicts of the sender's earlier orphans, for the parents that may need them. It changes no span.
func (p *causalProcessor) explainDeferred(e *explainer, resource ptrace.ResourceSpans) {
	for _, d := range e.earlier {
		d.orphans = slices.DeleteFunc(d.orphans, func(i int) bool { return e.endsHealthy(&d.spans[i]) })
		if len(d.orphans) > 0 {
			late := p.explainers.Get().(*explainer)
			late.explainOrphans(d, e, resource)
			late.release()
			p.explainers.Put(late)
		}
		spareBatches.Put(d)
	}
}

// explainOrphans explains a deferred batch's orphans in the time of the explainer that has the sender's next batch.
func (e *explainer) explainOrphans(d *deferredBatch, next *explainer, resource ptrace.ResourceSpans) {
	e.time, e.bytes = next.time, byteAllowance{memory: next.bytes.memory}
	e.others, e.account.Language = next.others, next.account.Language
	b := &e.batch
	b.Spans, e.choices = append(b.Spans, d.spans...), slices.Grow(e.choices, len(d.spans))[:len(d.spans)]
	b.OpenLike(&next.batch)
	for _, kept := range d.choices {
		e.choices[kept.position] = kept.choice
	}
	for _, i := range d.orphans {
		b.Examine(i)
		e.choices[i].awaited = b.Matches[i].Method > join.ByProcess
	}
	e.examineNeighbours()
	e.explainChosen(resource)
	next.time = e.time
}
