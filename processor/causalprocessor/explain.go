package causalprocessor

import (
	"cmp"
	"encoding/hex"
	"math"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/account"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/join"
	"github.com/underspan/underspan/internal/judge"
	"github.com/underspan/underspan/internal/lane"
	"github.com/underspan/underspan/internal/record"
)

// topCalls is the length of kernel.syscall.top.
const topCalls = 3

// maxWork bounds the slices that one resource's spans may go through together,
// since the client and the timeline's writer both wait meanwhile.
const maxWork = 2_000_000

// explainer holds the buffers for one resource's spans.
type explainer struct {
	config  *Config
	spans   []ptrace.Span // those of batch
	batch   join.Batch
	slow    []int
	work    int
	lane    lane.Lane
	account account.Account
	kernel  kernelSpans
}

func (e *explainer) release() {
	clear(e.spans)
	clear(e.lane[:cap(e.lane)])
	e.spans, e.slow, e.kernel = e.spans[:0], e.slow[:0], kernelSpans{}
	e.batch.Release()
	e.account.Release()
}

// write adds the attributes. Slow spans go last, the shortest first, so that a
// wait is shown under the innermost span that had it.
func (e *explainer) write(resource ptrace.ResourceSpans) {
	e.kernel.resource, e.work = resource, 0
	for i := range e.batch.Matches {
		if m := &e.batch.Matches[i]; m.Method == join.None {
			// An earlier collector's reason was given nearer the source.
			if _, told := e.spans[i].Attributes().Get(attr.Join); !told {
				e.spans[i].Attributes().PutStr(attr.Join, m.Method.String())
				e.spans[i].Attributes().PutStr(attr.Unexplained, string(m.Reason))
				e.spans[i].Attributes().PutDouble(attr.Confidence, 0)
			}
		} else if m.Duration() >= e.config.ExplainAbove {
			e.slow = append(e.slow, i)
		} else {
			e.explain(i, false)
		}
	}
	slices.SortStableFunc(e.slow, func(i, j int) int {
		return cmp.Compare(e.batch.Matches[i].Duration(), e.batch.Matches[j].Duration())
	})
	for _, i := range e.slow {
		e.explain(i, true)
	}
}

func (e *explainer) explain(i int, slow bool) {
	m, a := &e.batch.Matches[i], &e.account
	if e.work > maxWork && m.Method > join.ByProcess {
		m.Reason, m.Confidence, e.lane = join.Shed, 0, e.lane[:0]
	} else {
		e.lane = e.batch.Lane(i, e.lane)
		e.work += len(e.lane)
	}
	a.Settle(m.Process.Timeline(), e.lane, m.Interval, slow)

	to := e.spans[i].Attributes()
	to.Remove(attr.Unexplained)
	room := 12
	if slow {
		room = 24
	}
	to.EnsureCapacity(to.Len() + room)
	putMatch(to, m)
	putStates(to, a)
	if !slow {
		to.PutDouble(attr.Confidence, math.Round(100*m.Confidence)/100)
		if m.Reason != "" {
			to.PutStr(attr.Unexplained, string(m.Reason))
		}
		return
	}

	if cgroup := m.Process.Cgroup(); cgroup != "" {
		to.PutStr(attr.Cgroup, judge.Shorten(cgroup))
	}
	verdict := judge.Judge(a, m.Confidence)
	putVerdict(to, &verdict)
	if m.Reason != "" {
		to.PutStr(attr.Unexplained, string(m.Reason))
	} else if verdict.Cause == cause.Unknown {
		to.PutStr(attr.Unexplained, string(join.Ambiguous))
	}
	if e.config.KernelSpans.Enabled {
		e.addKernelSpans(i)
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

func putStates(to pcommon.Map, a *account.Account) {
	for state, d := range a.States {
		if d > 0 || cause.State(state) == cause.Unattributed {
			putTime(to, attr.Time[state], d)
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
		top.EnsureCapacity(topCalls)
		for _, call := range a.Costliest(topCalls) {
			top.AppendEmpty().SetStr(a.Describe(call))
		}
	}
}

func putTime(to pcommon.Map, key string, d time.Duration) { to.PutDouble(key, account.Milliseconds(d)) }

func putVerdict(to pcommon.Map, v *judge.Verdict) {
	name := v.Cause.String()
	to.PutStr(attr.RootCause, name)
	to.PutStr(attr.Wait, name)
	to.PutEmptySlice(attr.Chain).AppendEmpty().SetStr(name)
	putTime(to, attr.Impact, v.Impact)
	to.PutDouble(attr.Confidence, v.Confidence)
	to.PutStr(attr.Summary, v.Summary)
	putEvidence(to, &v.Evidence)
}

func putEvidence(to pcommon.Map, ev *judge.Evidence) {
	if ev.Resource != "" {
		to.PutStr(attr.Resource, judge.Shorten(ev.Resource))
	}
	if ev.Culprit != (record.Party{}) {
		to.PutStr(attr.CulpritName, ev.Culprit.Name())
	}
	if ev.Culprit.PID != 0 {
		to.PutInt(attr.CulpritPID, int64(ev.Culprit.PID))
		to.PutInt(attr.CulpritTID, int64(ev.Culprit.TID))
	}
	if ev.CulpritContainer != "" {
		to.PutStr(attr.CulpritContainer, ev.CulpritContainer)
	}
	if ev.CulpritTrace != [16]byte{} {
		to.PutStr(attr.CulpritTraceID, hex.EncodeToString(ev.CulpritTrace[:]))
	}
}
