package causalprocessor

import (
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/delivery"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/cause"
)

// explainer explains one resource's spans at a time. It is pooled, so that its buffers are reused.
type explainer struct {
	config    *Config
	hub       *hub.Hub
	baselines *baseline.Table // nil if they are off
	service   string
	// local is set if the timeline is this collector's own.
	local bool
	// isHurried is set if the client could not be kept waiting for the timeline as long as others.
	isHurried bool
	// claimed is set if the resource came with attributes or spans like ours.
	claimed bool
	// hasOurPrefix is set if the resource came with any attribute whose name begins as ours do.
	hasOurPrefix bool
	// others are the long spans of the batch's timeline.
	others *follow.Spans
	// backlog takes the long spans that are not examined. It and others are nil without a timeline.
	backlog *join.Backlog
	// earlier has the spans of the batch's examined traces that were in the backlog.
	earlier []join.Relatives
	// sampleEvery is the number of the batch's traces of which one is in the sample.
	sampleEvery uint16

	spans   []ptrace.Span // those of batch
	batch   join.Batch
	choices []choice
	// seeds counts, for each operation, the spans of the batch that give its baseline its first breakdowns.
	seeds map[*baseline.Operation]int
	// operations has the baselines of the batch's span names, and recent those that were used last, by the names' lengths.
	operations map[string]*baseline.Operation
	recent     [16]recentOperation
	// counted lists the examined spans whose outcomes stand for those of the other spans in the join rate.
	counted []int
	// standIns keeps such outcomes for busy senders, and standIn is the one that this batch uses in place of counted.
	standIns *standIns
	standIn  cause.Outcome
	// positions is room for a list of spans.
	positions []int
	time      timeAllowance
	bytes     byteAllowance
	// explained counts the spans that have been gone through since began.
	explained int
	began     time.Time

	lane    lane.Lane
	account account.Account
	path    follow.Path
	kernel  kernelSpans
	stacks  stacks
}

func newExplainer(config *Config, h *hub.Hub) *explainer {
	e := &explainer{config: config, hub: h, seeds: map[*baseline.Operation]int{}, operations: map[string]*baseline.Operation{}}
	e.batch = join.Batch{Short: config.ExplainAbove, Admits: e.time.admitsJoin}
	return e
}

func (e *explainer) release() {
	clear(e.spans)
	clear(e.choices)
	clear(e.lane[:cap(e.lane)])
	e.spans, e.choices, e.others, e.kernel = e.spans[:0], e.choices[:0], nil, kernelSpans{}
	clear(e.operations)
	clear(e.recent[:])
	e.backlog, e.counted, e.standIns, e.standIn = nil, e.counted[:0], nil, cause.Outcome{}
	e.earlier = nil
	e.batch.Release()
	e.account.Release()
	e.path.Release()
}

// hasGained reports whether any of the resource's spans has a verdict or the sample's states, also an earlier collector's.
func (e *explainer) hasGained() bool {
	return e.claimed || slices.ContainsFunc(e.batch.Examined(), func(i int) bool { return delivery.HasGained(e.spans[i]) })
}

func (e *explainer) spanAt(i int) follow.Span {
	s, m := &e.batch.Spans[i], &e.batch.Matches[i]
	span := follow.Span{Interval: m.Interval, Trace: s.Trace, ID: s.ID, Parent: s.Parent, Joined: m.Confidence}
	for outer := range e.batch.Ancestors(i) {
		if !e.choices[outer].isWrapper {
			break
		}
		span.Parent = e.batch.Spans[outer].Parent
	}
	if m.Method > join.ByProcess {
		span.Actor = m.Actor
	}
	return span
}

// isJudged reports whether a span's waits are followed when it is looked at.
func (e *explainer) isJudged(i int) bool {
	return e.choices[i].long && e.batch.Matches[i].Method != join.None
}

// explainChosen explains the spans that choose has picked, the slowest first, so that time and
// bytes run out for the least slow.
func (e *explainer) explainChosen(resource ptrace.ResourceSpans) {
	e.kernel.resource, e.explained, e.began = resource, 0, time.Now()
	for _, i := range e.batch.SlowestFirst() {
		if !e.isJudged(i) {
			continue
		}
		if m := &e.batch.Matches[i]; m.Method > join.ByProcess && !m.Alike {
			e.others.NoteActor(e.spanAt(i))
		}
		if parent := e.batch.Parent(i); parent >= 0 && e.isJudged(parent) {
			e.choices[i].nextSibling, e.choices[parent].firstChild = e.choices[parent].firstChild, i+1
		}
	}
	for _, i := range e.batch.SlowestFirst() {
		if c := &e.choices[i]; c.needsWork() || e.config.ExplainAll {
			e.visitTree(i, e.batch.Spans[i].Duration())
		}
	}
	for _, i := range e.batch.Examined() {
		if c := &e.choices[i]; c.shed && (c.slow || e.config.ExplainAll) {
			e.batch.Matches[i] = join.Match{Reason: cause.Shed}
			e.writeUnjoined(i)
		}
	}
	if e.batch.Recent != nil {
		e.batch.Recent.Keep(&e.batch)
	}
}

// seedBaseline explains the usual spans that give a slow span's operation its first breakdowns, if the batch
// has any, so that the slow span can be compared with them.
func (e *explainer) seedBaseline(i int) {
	c := &e.choices[i]
	if !c.slow || c.seedsBaseline || e.seeds[c.operation] == 0 {
		return
	}
	delete(e.seeds, c.operation)
	for j := range i {
		if other := &e.choices[j]; other.seedsBaseline && other.operation == c.operation {
			e.visitTree(j, e.batch.Spans[i].Duration())
		}
	}
}

// visitTree explains a span and its long descendants. The time budget treats them all as spans of the duration rank.
func (e *explainer) visitTree(i int, rank time.Duration) {
	if c := &e.choices[i]; !c.visited {
		maxForm := bare
		if c.slow && e.isJudged(i) {
			maxForm = e.bytes.formFor(e.spans[i].Name())
		}
		// Where there is no time or memory for all spans, entry spans get their verdicts before inner spans do.
		more := e.bytes.entries + e.bytes.inner
		isShort := maxForm < full && (e.bytes.memory >= tight || !e.time.admitsInner(more)) || e.time.isShort(e.began, e.explained, more, rank)
		if isShort && e.batch.Matches[i].Method != join.None && e.bytes.entries > 0 {
			e.skipInnerTree(i, 0)
		}
		e.seedBaseline(i)
		e.visit(i, rank, maxForm, 0)
	}
}

// visit takes children before their parents: a wait is reported by the innermost span that
// had it, and a parent draws on its children's verdicts.
func (e *explainer) visit(i int, rank time.Duration, maxForm form, depth int) {
	c := &e.choices[i]
	if c.visited {
		return
	}
	c.visited = true
	if e.batch.Matches[i].Method == join.None {
		if c.slow || e.config.ExplainAll {
			e.writeUnjoined(i)
		}
		return
	}
	c.isWrapper = maxForm == bare && c.slow && !c.trains && !e.config.ExplainAll && e.onlyWraps(i)
	for child := c.firstChild; child > 0 && depth < join.MaxDepth; child = e.choices[child-1].nextSibling {
		if c.slow {
			e.seedBaseline(child - 1)
		} else if e.choices[child-1].slow {
			e.visitTree(child-1, rank)
		}
		e.visit(child-1, rank, maxForm, depth+1)
	}
	if c.isWrapper {
		e.skipInner(i, true)
		return
	}
	c.shed = e.bytes.isFull() || !e.time.admits(rank)
	if !c.shed {
		e.explain(i, maxForm)
	}
}

func (e *explainer) explain(i int, maxForm form) {
	c, m, a := &e.choices[i], &e.batch.Matches[i], &e.account
	e.explained++
	e.lane = e.batch.Lane(i, e.lane)
	a.Settle(m.Process.Timeline(), e.lane, m.Interval, c.long)
	breakdown := baseline.Breakdown{Duration: a.Duration, Own: a.Causes}
	var verdict judge.Verdict
	if c.long {
		span := e.spanAt(i)
		a.AddQueue(e.batch.QueueLane(i))
		e.path.Walk(span, a, e.others)
		breakdown = judge.Breakdown(&e.path)
		var usual *baseline.Breakdown
		if c.usual.Known {
			usual = c.operation.Breakdown()
		}
		verdict = judge.Weigh(&e.path, &breakdown, usual)
		verdict.CountCalls(a, e.batch.Calls())
		e.others.NoteVerdict(span, follow.Verdict{Chain: verdict.Chain, Confidence: verdict.Confidence, IsWritten: c.slow})
	}
	// A span whose time is not on record would teach that the operation's is unknown.
	isWhole := m.Method > join.ByProcess && m.Reason == ""
	if c.trains && isWhole && a.Queued == 0 {
		c.operation.Teach(time.Duration(e.batch.Spans[i].End), &breakdown)
	}
	switch {
	case c.slow:
		e.writeVerdict(i, &verdict, maxForm)
	case e.config.ExplainAll:
		e.writeShort(i)
	case c.sampled && isWhole:
		e.writeSample(i)
	}
}
