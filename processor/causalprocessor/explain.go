package causalprocessor

import (
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/baseline"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/evidence"
	"github.com/underspan/underspan/internal/follow"
	"github.com/underspan/underspan/internal/join"
	"github.com/underspan/underspan/internal/judge"
	"github.com/underspan/underspan/internal/lane"
	"github.com/underspan/underspan/internal/otlpform"
	"github.com/underspan/underspan/internal/timeline"
	"github.com/underspan/underspan/internal/trigger"
)

// topCalls is the length of kernel.syscall.top.
const topCalls = 3

// A shorter time in an accept queue is not worth an attribute.
const leastAcceptQueue = time.Millisecond

// kernelSpanWork is what a kernel span counts for against join.MaxWork, for its memory.
const kernelSpanWork = 32

// explainer holds the buffers for one resource's spans.
type explainer struct {
	config    *Config
	baselines *baseline.Table // nil if they are off
	service   string
	// local is set if the timeline is this collector's own.
	local bool
	// claimed is set if the resource came with attributes or spans like ours.
	claimed bool
	// others are the slow spans of the batch's timeline.
	others *follow.Spans
	spans  []ptrace.Span // those of batch
	batch  join.Batch
	// inner lists, for a slow span that is yet to be explained, its slow children.
	inner   map[int][]int
	lane    lane.Lane
	account account.Account
	path    follow.Path
	kernel  kernelSpans
	stacks  stacks
}

func (e *explainer) release() {
	clear(e.spans)
	clear(e.lane[:cap(e.lane)])
	e.spans, e.others, e.kernel = e.spans[:0], nil, kernelSpans{}
	e.batch.Release()
	e.account.Release()
	e.path.Release()
}

func (e *explainer) isSlow(i int) bool {
	m := &e.batch.Matches[i]
	return m.Method != join.None && m.Duration() >= e.config.ExplainAbove
}

func (e *explainer) spanAt(i int) follow.Span {
	s, m := &e.batch.Spans[i], &e.batch.Matches[i]
	span := follow.Span{Interval: m.Interval, Trace: s.Trace, ID: s.ID, Parent: s.Parent}
	if m.Method > join.ByProcess {
		span.Actor, span.Joined = m.Actor, m.Confidence
	}
	return span
}

// write adds the attributes. Spans go in the batch's order, from which baselines
// learn, but for children before their parents: a wait is shown under the innermost
// span that had it, and a parent draws on its children's verdicts.
func (e *explainer) write(resource ptrace.ResourceSpans) {
	e.kernel.resource = resource
	for i := range e.batch.Matches {
		if !e.isSlow(i) {
			continue
		}
		if m := &e.batch.Matches[i]; m.Method > join.ByProcess && !m.Alike {
			e.others.Serve(e.spanAt(i))
		}
		if _, listed := e.inner[i]; !listed {
			e.inner[i] = nil
		}
		if parent := e.batch.Parent(i); parent >= 0 && e.isSlow(parent) {
			e.inner[parent] = append(e.inner[parent], i)
		}
	}
	for i := range e.batch.Matches {
		if m := &e.batch.Matches[i]; m.Method == join.None {
			// An earlier collector's reason was given nearer the source.
			if _, told := e.spans[i].Attributes().Get(attr.Join); !told {
				e.spans[i].Attributes().EnsureCapacity(e.spans[i].Attributes().Len() + 3)
				e.spans[i].Attributes().PutStr(attr.Join, m.Method.String())
				e.spans[i].Attributes().PutStr(attr.Unexplained, string(m.Reason))
				e.spans[i].Attributes().PutDouble(attr.Confidence, 0)
			}
		} else if e.isSlow(i) {
			e.explainInnerFirst(i)
		} else {
			e.explain(i, false)
		}
	}
}

func (e *explainer) explainInnerFirst(i int) {
	children, pending := e.inner[i]
	if !pending {
		return
	}
	delete(e.inner, i)
	for _, child := range children {
		e.explainInnerFirst(child)
	}
	e.explain(i, true)
}

// observe returns the baseline of a span's operation, or nil, and learns from the span.
func (e *explainer) observe(i int, span *baseline.Breakdown) *baseline.Breakdown {
	if m := &e.batch.Matches[i]; e.baselines == nil || m.Reason == join.Gap {
		return nil
	}
	return e.baselines.Observe(e.service, e.spans[i].Name(), time.Duration(e.batch.Spans[i].End), span)
}

func (e *explainer) explain(i int, slow bool) {
	m, a := &e.batch.Matches[i], &e.account
	e.lane = e.batch.Lane(i, e.lane)
	a.Settle(m.Process.Timeline(), e.lane, m.Interval, slow)

	to := e.spans[i].Attributes()
	to.Remove(attr.Unexplained)
	// Growing the attributes is dear, and so is room that stays empty.
	room := 5
	if slow {
		room = 29
	} else if m.Method > join.ByProcess {
		room = 9
		for _, d := range a.States[cause.System:cause.Unattributed] {
			room += int(min(1, d))
		}
	}
	to.EnsureCapacity(to.Len() + room)
	putMatch(to, m)
	putStates(to, a)
	if queued := e.batch.AcceptQueue(i); queued >= leastAcceptQueue {
		otlpform.PutTime(to, attr.AcceptQueue, queued)
	}
	if !slow {
		e.observe(i, &baseline.Breakdown{Duration: a.Duration, Own: a.Causes})
		to.PutDouble(attr.Confidence, math.Round(100*m.Confidence)/100)
		if m.Reason != "" {
			to.PutStr(attr.Unexplained, string(m.Reason))
		}
		return
	}

	putHost(to, a.Timeline)
	if cgroup := m.Process.Cgroup(); cgroup != "" {
		to.PutStr(attr.Cgroup, judge.Shorten(cgroup))
	}
	span := e.spanAt(i)
	e.path.Walk(span, a, e.others)
	e.batch.Charge(e.path.Work)
	breakdown := judge.Breakdown(&e.path)
	usual := e.observe(i, &breakdown)
	verdict := judge.Judge(&e.path, &breakdown, usual)
	e.others.Tell(span, follow.Verdict{Chain: verdict.Chain, Confidence: verdict.Confidence})
	if putVerdict(to, &verdict); usual != nil {
		otlpform.PutTime(to, attr.Baseline, usual.Duration)
		otlpform.PutTime(to, attr.Excess, max(0, a.Duration-usual.Duration))
	}
	if missing := a.Missing &^ timeline.ShortSpans; missing != 0 {
		to.PutStr(attr.Missing, strings.Join(missing.Names(), ","))
	}
	if m.Reason != "" {
		to.PutStr(attr.Unexplained, string(m.Reason))
	} else if len(verdict.Chain) == 0 {
		to.PutStr(attr.Unexplained, string(join.Ambiguous))
	}
	if e.config.KernelSpans.Enabled {
		e.addKernelSpans(i, &verdict)
	}
	e.addProbedCalls(i)
	for _, l := range trigger.Listeners() {
		if s := e.spans[i]; e.local {
			l.Hear(trigger.Verdict{
				PID: uint32(m.Process.PID), TraceID: s.TraceID().String(), Service: e.service, Span: s.Name(), RootCause: verdict.Root().Cause.String(),
				Start: s.StartTimestamp().AsTime(), Duration: a.Duration, Failed: s.Status().Code() == ptrace.StatusCodeError,
			})
		}
	}
	var file *evidence.File
	if evidence.Wanted() {
		file = &evidence.File{Host: a.Timeline.Source.Host, WallOffset: time.Duration(e.batch.Spans[i].Start - int64(m.From))}
		file.Events, file.Omitted = e.path.Events(verdict.Chain, evidence.MaxPerSpan)
	}
	if !e.claimStacks(i, &verdict, file) {
		deposit(e.spans[i], file)
	}
}

func putMatch(to pcommon.Map, m *join.Match) {
	to.PutStr(attr.Join, m.Method.String())
	to.PutInt(attr.PID, int64(m.Process.PID))
	if m.Process.Container != "" {
		to.PutStr(attr.Container, m.Process.Container)
	}
	if m.Method > join.ByProcess {
		to.PutInt(attr.TID, int64(m.Actor.Thread.TID))
		if m.Actor.Goroutine != 0 && !m.Alike {
			to.PutInt(attr.Goroutine, int64(m.Actor.Goroutine))
		}
	}
}

// putHost names the node whose pids the other attributes give.
func putHost(to pcommon.Map, t *timeline.Timeline) {
	if t.Source.Host != "" {
		to.PutStr(attr.Host, t.Source.Host)
	}
}

func putStates(to pcommon.Map, a *account.Account) {
	for state, d := range a.States {
		if d > 0 || cause.State(state) == cause.Unattributed {
			otlpform.PutTime(to, attr.Time[state], d)
		}
	}
	if a.Faults > 0 {
		to.PutInt(attr.FaultCount, int64(a.Faults))
	}
	if !a.Timed {
		return
	}
	count := a.CallCount()
	to.PutInt(attr.SyscallCount, int64(count))
	if count > 0 {
		top := to.PutEmptySlice(attr.SyscallTop)
		calls := a.Costliest(topCalls)
		top.EnsureCapacity(len(calls))
		for _, call := range calls {
			top.AppendEmpty().SetStr(a.Describe(call))
		}
	}
}

func putVerdict(to pcommon.Map, v *judge.Verdict) {
	root, chain := v.Root(), to.PutEmptySlice(attr.Chain)
	for _, link := range v.Chain[:max(0, len(v.Chain)-1)] {
		chain.AppendEmpty().SetStr(link.Cause.String())
	}
	chain.AppendEmpty().SetStr(root.Cause.String())
	to.PutStr(attr.RootCause, root.Cause.String())
	to.PutStr(attr.Wait, chain.At(0).Str())
	otlpform.PutTime(to, attr.Impact, v.Impact)
	to.PutDouble(attr.Confidence, v.Confidence)
	to.PutStr(attr.Summary, v.Summary)
	otlpform.PutEvidence(to, root.Resource, v.Culprit())
}
