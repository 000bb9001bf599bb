package causalprocessor

import (
	"slices"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/join"
)

// An orphan is a long span whose parent is still to come in a later batch. If the parent is slow, it may need the
// orphan's verdict. Nearly always the parent is healthy. So a busy sender's healthy orphans are not even looked for:
// they wait in the backlog, and are explained only if a later span of their trace is examined.

// chooseOrphans chooses this batch's orphans, and takes the earlier ones that its examined spans may need.
func (e *explainer) chooseOrphans() {
	b := &e.batch
	if _, isSure := b.Processes(); !isSure || !e.isBusy() {
		for i := range e.choices {
			if e.isOrphan(i) {
				b.Examine(i)
			}
		}
	}
	for _, i := range b.Examined() {
		e.choices[i].awaited = e.isOrphan(i) && b.Matches[i].Method > join.ByProcess
	}
	if e.backlog != nil {
		e.earlier = e.backlog.TakeRelatives(b)
	}
}

func (e *explainer) isOrphan(i int) bool {
	return e.choices[i].long && !e.choices[i].isEntry && e.batch.Parent(i) < 0
}

// explainEarlier notes the verdicts of the sender's earlier orphans, for their parents. It changes no span.
func (p *causalProcessor) explainEarlier(e *explainer, resource ptrace.ResourceSpans) {
	for _, relatives := range e.earlier {
		late := p.explainers.Get().(*explainer)
		late.explainOrphans(relatives, e, resource)
		late.release()
		p.explainers.Put(late)
	}
}

// explainOrphans explains an earlier batch's orphans in the time of the explainer that has their relatives.
func (e *explainer) explainOrphans(relatives join.Relatives, next *explainer, resource ptrace.ResourceSpans) {
	e.time, e.bytes = next.time, byteAllowance{memory: next.bytes.memory}
	e.others, e.account.Language = next.others, next.account.Language
	b, n := &e.batch, len(relatives.Batch)
	b.Spans, e.choices = append(b.Spans, relatives.Batch...), slices.Grow(e.choices, n)[:n]
	b.OpenLike(&next.batch)
	for _, i := range relatives.Positions {
		b.Examine(i)
		c := &e.choices[i]
		c.long = b.Spans[i].Duration() >= e.config.ExplainAbove
		c.awaited = e.isOrphan(i) && b.Matches[i].Method > join.ByProcess
	}
	e.examineNeighbours()
	e.explainChosen(resource)
	next.time = e.time
}
