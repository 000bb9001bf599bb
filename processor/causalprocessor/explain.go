package causalprocessor

import (
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/baseline"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/cause"
)

// explainer holds the buffers for one resource's spans.
type explainer struct {
	config    *Config
	hub       *hub.Hub
	baselines *baseline.Table // nil if they are off
	service   string
	// local is set if the timeline is this collector's own.
	local bool
	// claimed is set if the resource came with attributes or spans like ours.
	claimed bool
	// namesakes is set if it came with any attribute whose name begins as ours do.
	namesakes bool
	// others are the long spans of the batch's timeline.
	others *follow.Spans

	spans   []ptrace.Span // those of batch
	batch   join.Batch
	choices []choice
	// teachers counts, for each operation, the spans that urgently teach its baseline.
	teachers map[*baseline.Operation]int
	time     timeAllowance
	bytes    byteAllowance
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
	e := &explainer{config: config, hub: h, teachers: map[*baseline.Operation]int{}}
	e.batch = join.Batch{Short: config.ExplainAbove, Admits: e.time.admitsJoin}
	return e
}

func (e *explainer) release() {
	clear(e.spans)
	clear(e.choices)
	clear(e.lane[:cap(e.lane)])
	e.spans, e.choices, e.others, e.kernel = e.spans[:0], e.choices[:0], nil, kernelSpans{}
	e.batch.Release()
	e.account.Release()
	e.path.Release()
}

func (e *explainer) spanAt(i int) follow.Span {
	s, m := &e.batch.Spans[i], &e.batch.Matches[i]
	span := follow.Span{Interval: m.Interval, Trace: s.Trace, ID: s.ID, Parent: s.Parent}
	for outer := range e.batch.Ancestors(i) {
		if !e.choices[outer].passedOver {
			break
		}
		span.Parent = e.batch.Spans[outer].Parent
	}
	if m.Method > join.ByProcess {
		span.Actor, span.Joined = m.Actor, m.Confidence
	}
	return span
}

// isJudged reports whether a span's waits are followed when it is looked at.
func (e *explainer) isJudged(i int) bool {
	return e.choices[i].long && e.batch.Matches[i].Method != join.None
}

// explainChosen goes through the chosen spans, the slowest first, so that the least slow
// are those that time or bytes run out for.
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
	for i := range e.choices {
		if c := &e.choices[i]; c.shed && (c.slow || e.config.ExplainAll) {
			e.batch.Matches[i] = join.Match{Reason: cause.Shed}
			e.writeUnjoined(i)
		}
	}
}

// teachFirst gives a slow span's operation its first breakdown, if this batch has the spans for one.
func (e *explainer) teachFirst(i int) {
	c := &e.choices[i]
	if !c.slow || c.urgent || e.teachers[c.operation] == 0 {
		return
	}
	delete(e.teachers, c.operation)
	for j := range i {
		if other := &e.choices[j]; other.urgent && other.operation == c.operation {
			e.visitTree(j, e.batch.Spans[i].Duration())
		}
	}
}

// visitTree explains a span and its long descendants, if there is time for a span of some duration.
func (e *explainer) visitTree(i int, rank time.Duration) {
	if c := &e.choices[i]; !c.visited {
		most := bare
		if c.slow && e.isJudged(i) {
			most = e.bytes.formFor(e.spans[i].Name())
		}
		// Where there is no time or memory for all spans, requests get their verdicts before the spans inside them do.
		isShort := most < full && (e.bytes.memory >= tight || !e.time.admitsInner()) || e.time.isShort(e.began, e.explained, e.bytes.entries+e.bytes.inner, rank)
		if isShort && e.batch.Matches[i].Method != join.None && e.bytes.entries > 0 {
			e.shedInner(i, 0)
		}
		e.teachFirst(i)
		e.visit(i, rank, most, 0)
	}
}

// shedInner passes over a span and its long descendants, but for those by which a request came.
func (e *explainer) shedInner(i, depth int) {
	c := &e.choices[i]
	if c.visited || c.isEntry && depth > 0 {
		return
	}
	if !c.isEntry {
		if c.visited, c.shed = true, !e.onlyWraps(i); c.slow && e.isJudged(i) {
			e.bytes.inner--
		}
	}
	for child := c.firstChild; child > 0 && depth < join.MaxDepth; child = e.choices[child-1].nextSibling {
		e.shedInner(child-1, depth+1)
	}
}

// visit takes children before their parents: a wait is told by the innermost span that
// had it, and a parent draws on its children's verdicts.
func (e *explainer) visit(i int, rank time.Duration, most form, depth int) {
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
	c.passedOver = most == bare && c.slow && !c.teaches && !e.config.ExplainAll && e.onlyWraps(i)
	for child := c.firstChild; child > 0 && depth < join.MaxDepth; child = e.choices[child-1].nextSibling {
		if c.slow {
			e.teachFirst(child - 1)
		} else if e.choices[child-1].slow {
			e.visitTree(child-1, rank)
		}
		e.visit(child-1, rank, most, depth+1)
	}
	if c.passedOver {
		e.bytes.inner--
	} else if c.shed = e.bytes.isFull() || !e.time.admits(rank); !c.shed {
		e.explain(i, most)
	}
}

// onlyWraps reports whether a span inside a request spent nearly all its time in one slow child on the
// same thread or goroutine, as middleware does. Where verdicts are bare it would only repeat that one's.
func (e *explainer) onlyWraps(i int) bool {
	m := &e.batch.Matches[i]
	if e.choices[i].isEntry || m.Method <= join.ByProcess || e.batch.Spans[i].Kind == join.Client {
		return false
	}
	for child := e.choices[i].firstChild; child > 0; child = e.choices[child-1].nextSibling {
		inner := &e.batch.Matches[child-1]
		if e.choices[child-1].slow && inner.Method > join.ByProcess && inner.Actor.Is(m.Actor) && 10*inner.Clip(m.Interval).Duration() >= 9*m.Duration() {
			return true
		}
	}
	return false
}

func (e *explainer) explain(i int, most form) {
	c, m, a := &e.choices[i], &e.batch.Matches[i], &e.account
	e.explained++
	e.lane = e.batch.Lane(i, e.lane)
	a.Settle(m.Process.Timeline(), e.lane, m.Interval, c.long)
	breakdown := baseline.Breakdown{Duration: a.Duration, Own: a.Causes}
	var verdict judge.Verdict
	if c.long {
		span := e.spanAt(i)
		e.path.Walk(span, a, e.others)
		breakdown = judge.Breakdown(&e.path)
		var usual *baseline.Breakdown
		if c.usual.Known {
			usual = c.operation.Breakdown()
		}
		verdict = judge.Weigh(&e.path, &breakdown, usual)
		e.others.NoteVerdict(span, follow.Verdict{Chain: verdict.Chain, Confidence: verdict.Confidence, IsWritten: c.slow})
	}
	// A span whose time is not on record would teach that the operation's is unknown.
	isWhole := m.Method > join.ByProcess && m.Reason == ""
	if c.teaches && isWhole {
		c.operation.Teach(time.Duration(e.batch.Spans[i].End), &breakdown)
	}
	switch {
	case c.slow:
		e.writeVerdict(i, &verdict, most)
	case e.config.ExplainAll:
		e.writeShort(i)
	case c.sampled && isWhole:
		e.writeSample(i)
	}
}
