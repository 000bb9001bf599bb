package causalprocessor

import (
	"math"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/otlpform"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// topCalls is the length of kernel.syscall.top.
const topCalls = 3

// A shorter wait before a span is not worth an attribute.
const minQueued = time.Millisecond

// bareResolution is what a bare verdict rounds its impact down to.
const bareResolution = 100 * time.Microsecond

// form is how much a span gains. Each form includes the forms before it.
type form uint8

const (
	untouched  form = iota
	noVerdict       // the states, or the reason why the span is unexplained
	bare            // the verdict and its culprit
	withStates      // the states, the process and the summary
	full            // the thread, its syscalls, kernel child spans, events and a stack
)

// attributesOf records a span's form, and returns its attributes with room for some more.
func (e *explainer) attributesOf(i int, f form, more int) pcommon.Map {
	to := e.spans[i].Attributes()
	e.choices[i].form = f
	if e.hasOurPrefix {
		renameAttributes(to, isDescription)
		to.Remove(attr.Unexplained)
	}
	// Growing the attributes costs time, and room that stays empty costs memory.
	to.EnsureCapacity(to.Len() + more)
	return to
}

func (e *explainer) writeUnjoined(i int) {
	// An earlier collector's reason was given nearer the source.
	if _, hasReason := e.spans[i].Attributes().Get(attr.Join); hasReason {
		return
	}
	to := e.spans[i].Attributes()
	e.choices[i].form = noVerdict
	to.EnsureCapacity(to.Len() + 3)
	to.PutStr(attr.Join, join.None.String())
	to.PutStr(attr.Unexplained, string(e.batch.Matches[i].Reason))
	to.PutDouble(attr.Confidence, 0)
}

func (e *explainer) writeSample(i int) {
	m, to := &e.batch.Matches[i], e.attributesOf(i, noVerdict, 4+stateCount(&e.account))
	to.PutStr(attr.Join, m.Method.String())
	to.PutDouble(attr.Confidence, math.Round(100*m.Confidence)/100)
	to.PutInt(attr.PID, int64(m.Process.PID))
	to.PutInt(attr.Sample, int64(e.choices[i].sampleEvery)*int64(1+e.choices[i].skipped))
	putStates(to, &e.account)
}

// writeShort is for a span under explain_above, with explain_all.
func (e *explainer) writeShort(i int) {
	m, to := &e.batch.Matches[i], e.attributesOf(i, noVerdict, 7+stateCount(&e.account))
	to.PutStr(attr.Join, m.Method.String())
	to.PutDouble(attr.Confidence, math.Round(100*m.Confidence)/100)
	if m.Reason != "" {
		to.PutStr(attr.Unexplained, string(m.Reason))
	}
	e.putProcess(to, i)
	putStates(to, &e.account)
	putThread(to, m, &e.account)
}

// writeVerdict writes the verdict of a slow span, in the form f or a smaller one.
func (e *explainer) writeVerdict(i int, verdict *judge.Verdict, f form) {
	c, m := &e.choices[i], &e.batch.Matches[i]
	// The entry span and the innermost span that had a wait report it in full. The spans between them need not.
	repeats := e.recordWait(i, verdict) && !c.isEntry && !e.config.ExplainAll
	if repeats {
		f = min(f, withStates)
	}
	if f == bare && !c.isEntry && !e.bytes.admitsInner(repeats) {
		e.skipInner(i, repeats)
		if repeats && c.sampled && m.Reason == "" {
			e.writeSample(i)
		}
		return
	}
	e.bytes.spendOnVerdict(e.spans[i], f, c.isEntry, func() { e.writeForm(i, verdict, f, repeats) })
	e.addProbedCalls(i)
	e.notifyRecorders(i, verdict)
}

func (e *explainer) writeForm(i int, verdict *judge.Verdict, f form, repeats bool) {
	c, m, a := &e.choices[i], &e.batch.Matches[i], &e.account
	room := 8 + min(1, len(verdict.Root().Resource))
	if verdict.Culprit().Party != (record.Party{}) {
		room += 2
	}
	if f > bare || c.sampled {
		room += 7 + stateCount(a) + 7*int(f/full)
	}
	to := e.attributesOf(i, f, room)
	to.PutStr(attr.Join, m.Method.String())
	putVerdict(to, verdict, f, c.isEntry)
	if queued := e.batch.Queued(i); queued >= minQueued && (f > bare || a.Queued > 0) {
		otlpform.PutTime(to, attr.Queued, queued)
	}
	if c.usual.Known {
		otlpform.PutTime(to, attr.Baseline, c.usual.Duration)
	}
	if c.usual.Known && f > bare {
		otlpform.PutTime(to, attr.Excess, max(0, a.Duration-c.usual.Duration))
	}
	isCoarse := m.Process.Grain(m.From) > 0
	if missing := (a.Missing&^timeline.ShortSpans | m.Process.Missing(m.Interval)).Names(); f > bare && (isCoarse || len(missing) > 0) {
		if isCoarse {
			missing = append(missing, attr.MissingShortSlices)
		}
		to.PutStr(attr.Missing, strings.Join(missing, ","))
	}
	switch {
	case m.Reason != "":
		to.PutStr(attr.Unexplained, string(m.Reason))
	case len(verdict.Chain) == 0 && isCoarse:
		to.PutStr(attr.Unexplained, string(cause.Expired))
	case len(verdict.Chain) == 0:
		to.PutStr(attr.Unexplained, string(cause.Ambiguous))
	}
	if f >= withStates || c.sampled {
		putStates(to, a)
	}
	if f == bare && c.sampled {
		to.PutInt(attr.Sample, int64(c.sampleEvery))
	}
	if f >= withStates && !repeats {
		to.PutStr(attr.Summary, judge.Summarize(a, verdict))
		e.putProcess(to, i)
		putHost(to, a.Timeline)
	}
	if f == full {
		e.writeDetail(i, verdict)
	} else {
		to.PutBool(attr.Brief, true)
	}
}

func (e *explainer) writeDetail(i int, verdict *judge.Verdict) {
	m, a, to := &e.batch.Matches[i], &e.account, e.spans[i].Attributes()
	putThread(to, m, a)
	if cgroup := m.Process.Cgroup(); cgroup != "" {
		to.PutStr(attr.Cgroup, judge.Shorten(cgroup))
	}
	if e.config.KernelSpans.Enabled {
		e.addKernelSpans(i, verdict)
	}
	var evidence *hub.Evidence
	if e.hub.Evidence.Wanted() {
		evidence = &hub.Evidence{Host: a.Timeline.Source.Host, WallOffset: time.Duration(e.batch.Spans[i].Start - int64(m.From))}
		evidence.Events, evidence.Omitted = e.path.Events(verdict.Chain, hub.MaxEventsPerSpan)
	}
	if e.claimStacks(i, verdict, evidence) {
		e.bytes.spend(stackBytes / 2) // the stack itself comes later
	} else {
		putEvidence(&e.hub.Evidence, e.spans[i], evidence)
	}
}

func (e *explainer) notifyRecorders(i int, verdict *judge.Verdict) {
	if !e.local {
		return
	}
	s := e.spans[i]
	for _, recorder := range e.hub.Recorders.All() {
		recorder.OnVerdict(hub.Verdict{
			PID: uint32(e.batch.Matches[i].Process.PID), TraceID: s.TraceID().String(), Service: e.service, Span: s.Name(), RootCause: verdict.Root().Cause.String(),
			Start: s.StartTimestamp().AsTime(), Duration: e.account.Duration, Failed: s.Status().Code() == ptrace.StatusCodeError,
		})
	}
}

func (e *explainer) putProcess(to pcommon.Map, i int) {
	p := e.batch.Matches[i].Process
	to.PutInt(attr.PID, int64(p.PID))
	if p.Container != "" {
		to.PutStr(attr.Container, p.Container)
	}
	if queued := e.batch.AcceptQueue(i); queued >= minQueued {
		otlpform.PutTime(to, attr.AcceptQueue, queued)
	}
}

// putHost names the node whose pids the other attributes give.
func putHost(to pcommon.Map, t *timeline.Timeline) {
	if t.Source.Host != "" {
		to.PutStr(attr.Host, t.Source.Host)
	}
}

func stateCount(a *account.Account) int {
	n := 1
	for _, d := range a.States[:cause.Unattributed] {
		n += int(min(1, d))
	}
	return n
}

func putStates(to pcommon.Map, a *account.Account) {
	for state, d := range a.States {
		if d > 0 || cause.State(state) == cause.Unattributed {
			otlpform.PutTime(to, attr.Time[state], d)
		}
	}
}

// putThread says which thread ran a span, and what it asked of the kernel.
func putThread(to pcommon.Map, m *join.Match, a *account.Account) {
	if m.Method > join.ByProcess {
		to.PutInt(attr.TID, int64(m.Actor.Thread.TID))
		if m.Actor.Task != 0 && m.Process.IsGo && !m.Alike {
			to.PutInt(attr.Goroutine, int64(m.Actor.Task))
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

func putVerdict(to pcommon.Map, v *judge.Verdict, f form, isEntry bool) {
	root, chain := v.Root(), to.PutEmptySlice(attr.Chain)
	chain.EnsureCapacity(max(1, len(v.Chain)))
	for _, link := range v.Chain[:max(0, len(v.Chain)-1)] {
		chain.AppendEmpty().SetStr(link.Cause.String())
	}
	chain.AppendEmpty().SetStr(root.Cause.String())
	to.PutStr(attr.RootCause, root.Cause.String())
	to.PutDouble(attr.Confidence, v.Calibrated())
	culprit, impact := v.Culprit(), v.Impact
	if f == bare {
		// Times that repeat take less to compress, and compress better.
		culprit.TID, culprit.Task, impact = 0, 0, impact.Truncate(bareResolution)
	}
	otlpform.PutTime(to, attr.Impact, impact)
	if f > bare || isEntry {
		to.PutStr(attr.Wait, chain.At(0).Str())
	} else {
		culprit.PID = 0
	}
	if v.TimedOut() {
		to.PutBool(attr.TimedOut, true)
	}
	if len(v.Chain) > 0 && v.Chain[0].Calls > 0 && (f > bare || v.Chain[0].Calls > 1) {
		to.PutInt(attr.Calls, int64(v.Chain[0].Calls))
	}
	otlpform.PutEvidence(to, root.Resource, culprit)
}
