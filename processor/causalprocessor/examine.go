package causalprocessor

import (
	"github.com/underspan/underspan/internal/model/attr"
)

// examineSlowest examines the spans that are slow whatever their baselines say, before the time budget goes
// to any others. If they are many, or every span is to be explained, it examines all.
func (e *explainer) examineSlowest() {
	e.positions = e.positions[:0]
	for i := range e.batch.Spans {
		if e.batch.Spans[i].Duration() >= attr.AlwaysSlow {
			e.positions = append(e.positions, i)
		}
	}
	if e.config.ExplainAll || 4*len(e.positions) > len(e.spans) {
		e.batch.ExamineAll()
		return
	}
	for _, i := range e.positions {
		e.batch.Examine(i)
	}
}

// examineDependencies examines the spans that gain nothing themselves, but that the join rate or a chosen
// span depends on. The long spans that were not chosen go to the backlog, in case one is a culprit's or an orphan.
func (e *explainer) examineDependencies() {
	b := &e.batch
	if len(b.Examined()) == len(b.Spans) {
		return
	}
	if e.backlog != nil {
		e.backlog.Keep(b)
	}
	e.examineNeighbours()
	e.examineToCount()
}

// examineNeighbours examines the spans that may have shared a thread with one that will be explained.
func (e *explainer) examineNeighbours() {
	b := &e.batch
	e.positions = e.positions[:0]
	for _, i := range b.Examined() {
		if e.willBeVisited(i) {
			e.positions = append(e.positions, i)
		}
	}
	b.ExamineNeighbours(e.positions)
}

// willBeVisited reports whether a span needs work, or is a long span inside one that does.
func (e *explainer) willBeVisited(i int) bool {
	if c := &e.choices[i]; c.needsWork() || !c.long {
		return c.needsWork()
	}
	for outer := range e.batch.Ancestors(i) {
		if e.choices[outer].needsWork() {
			return true
		}
	}
	return false
}
