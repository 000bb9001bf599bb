// Package join finds the process, and the thread or task, that ran a span.
//
// The code that opened and closed a span read the clock at both instants, so it was on a CPU at
// both. That leaves a few candidates, usually one. Sockets, thread ids and related spans choose
// among them. Where they cannot, the span's match gives the reason.
//
// Most spans are healthy, and nothing needs their match. So a [Batch] examines a span only when it is
// asked to, and then with the rest of its trace, because related spans settle each other.
package join

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Method is how a span was matched, the weakest first.
type Method uint8

// The methods.
const (
	None Method = iota
	ByProcess
	ByTiming
	ByThread
	BySocket
	ByTraceparent
)

func (m Method) String() string {
	return [...]string{cause.NotJoined, "process", "timing", "thread", "socket", "traceparent"}[m]
}

// Kind is a span's part in a call.
type Kind uint8

// The kinds.
const (
	Internal Kind = iota
	Server
	Client
)

// ThreadName has the beginning of a thread.name, padded with zeros. The kernel keeps no more of a thread's name.
type ThreadName [16]byte

func (n *ThreadName) String() string { return string(bytes.TrimRight(n[:], "\x00")) }

// Span is the part of an OTLP span that the join reads. It has no pointers, so it is cheap to copy and to keep.
type Span struct {
	Trace      [16]byte
	ID, Parent [8]byte
	Start, End int64 // Unix nanoseconds
	Kind       Kind
	Failed     bool   // its status is an error; it need be set only on a span that is long enough for a verdict
	Acquires   bool   // it is a client span that only gets a connection from a pool
	isEarly    bool   // its times are taken from a start that was cut to the millisecond
	PeerPort   uint16 // of a server span's client
	Scope      uint16 // the position of its instrumentation scope in the batch
	ThreadID   int64  // thread.id, which may or may not be the kernel's
	ThreadName ThreadName
}

// Match is what was found for a span.
type Match struct {
	Method Method
	// Reason is set for None and ByProcess, and where records were lost.
	Reason     cause.Reason
	Confidence float64
	// Interval is the span's, in kernel time, and Process what ran it. Both are
	// set unless Method is None.
	timeline.Interval
	Process *timeline.Process
	// Actor is set if Method is above ByProcess.
	Actor lane.Actor
	// Alike is set if Actor stands for one of several tasks that waited for the same reason.
	Alike bool
	// AmongQuick is set if the probes left out most of the process's quick requests at the time: see [Match.IsQuick].
	AmongQuick bool

	slack     time.Duration   // how much later the span may really lie
	inbound   record.Object   // the socket on which its request came
	request   record.Transfer // the receive of that request
	undecided []candidate     // all the candidates, where none stood out
}

// Batch joins the spans of one resource. It keeps its buffers from one use to the
// next, and is not safe for concurrent use.
type Batch struct {
	Spans []Span
	// Matches has one match for each of Spans. It is zero for a span that has not been examined.
	Matches []Match
	// Short is the duration under which a span gets no verdict.
	Short time.Duration
	// Admits, if set, is asked whether there is time to join a span of some duration.
	Admits func(time.Duration) bool
	// Recent, if set, has spans of earlier batches.
	Recent *Recent
	// Thinned lists the processes whose short records were left out, because they were not known to
	// send spans, and for which some spans therefore went unjoined.
	Thinned []*timeline.Process

	timeline *timeline.Timeline
	sender   Sender
	who      processCandidates
	// isLate is set if there is no time to join any span, and anyJoined once a span's process has been found.
	isLate, anyJoined bool
	// examined lists the positions of the spans that have their matches, and isExamined is set at those positions.
	examined   []int
	isExamined []bool
	// isKept is room for the marks of [Backlog.Keep].
	isKept []bool

	search search
	tree   spanTree
	queue  queuedRequests
	// others and request are what a runtime is given for one span.
	others  others
	request runtimes.Request
	order   []int
	calls   calls.Explainer
}

// Open finds the processes that may have run Spans, and examines no span yet.
func (b *Batch) Open(t *timeline.Timeline, sender Sender) {
	b.begin(t, sender, processCandidates{})
	b.isLate = !b.admits(maxDuration)
	if b.isLate {
		return
	}
	b.who = sender.resolve(t)
	b.noteEarlyClock()
	b.who.narrow(t, b.Spans)
	b.who.proven = b.who.named || b.who.ranMost(t, b.Spans)
}

// OpenLike is Open for earlier spans of the sender of another open batch.
func (b *Batch) OpenLike(other *Batch) { b.begin(other.timeline, other.sender, other.who) }

// Processes returns those that may have run the spans of an open batch, and whether there is one that surely did.
func (b *Batch) Processes() (_ []*timeline.Process, isSure bool) {
	return b.who.processes, b.who.isSure()
}

// Decline is Open for spans that have no timeline to be joined to.
func (b *Batch) Decline(reason cause.Reason) {
	b.begin(nil, Sender{}, processCandidates{reason: reason})
}

func (b *Batch) begin(t *timeline.Timeline, sender Sender, who processCandidates) {
	b.forgetMatches()
	n := len(b.Spans)
	b.Matches, b.isExamined = slices.Grow(b.Matches[:0], n)[:n], slices.Grow(b.isExamined[:0], n)[:n]
	b.timeline, b.sender, b.who = t, sender, who
	b.search.process, b.search.view.Language = nil, sender.Language
}

func (b *Batch) forgetMatches() {
	for _, i := range b.examined {
		b.Matches[i], b.isExamined[i] = Match{}, false
	}
	b.examined, b.order, b.isLate, b.anyJoined = b.examined[:0], b.order[:0], false, false
	b.tree.reset()
	b.queue.reset()
}

// Join opens the batch and examines every span. It reports whether any span joined.
func (b *Batch) Join(t *timeline.Timeline, sender Sender) (joined bool) {
	b.Open(t, sender)
	b.ExamineAll()
	return b.anyJoined
}

// Refused reports whether spans went unjoined because their sender named another tenant's process.
func (b *Batch) Refused() bool { return b.who.reason == cause.Refused && !b.anyJoined }

func (b *Batch) admits(duration time.Duration) bool { return b.Admits == nil || b.Admits(duration) }

// Release empties the batch, and drops its references to the timeline.
func (b *Batch) Release() {
	b.forgetMatches()
	b.Thinned, b.Recent, b.request, b.who = nil, nil, runtimes.Request{}, processCandidates{}
	b.Spans, b.Matches, b.timeline = b.Spans[:0], b.Matches[:0], nil
	b.search.release()
	b.calls.Release()
}

// Plausible reports whether a span's times could be real.
func (s *Span) Plausible() bool {
	return s.Start > 0 && s.End >= s.Start && s.End < 2*int64(record.MaxTime)
}

// isCoarse reports whether an SDK has cut a time to the millisecond.
func isCoarse(unixNano int64) bool { return unixNano%int64(runtimes.MaxSlack) == 0 }

// slack is how much earlier than the truth a span's times may be. An SDK that cuts the start keeps
// the duration exact, so both ends are early alike.
func (s *Span) slack() time.Duration {
	if s.isEarly || isCoarse(s.Start) {
		return runtimes.MaxSlack
	}
	return 0
}

// sampleEvery is one in how many traces have even their short spans joined in full, while those are
// shed. They include the traces that attr.IsSampled picks.
const sampleEvery = 16

func (s *Span) isSample() bool { return s.Trace[len(s.Trace)-1]%sampleEvery == 0 }

// Latest is the moment that a timeline must reach before the span is joined.
func (s *Span) Latest() int64 { return s.End + int64(s.slack()+clockTolerance) }

// placement is where a span lies in a timeline.
type placement struct {
	during timeline.Interval // in kernel time
	// missing are the details that the timeline lacks meanwhile, and shed are those that were left out for their cost.
	missing, shed timeline.Detail
}

// place finds a span in a timeline, or says why the timeline has nothing on it.
func place(t *timeline.Timeline, s *Span) (placement, cause.Reason) {
	if !s.Plausible() {
		return placement{}, cause.Expired
	}
	during, unique := t.KernelTime(s.Start, s.End)
	covered := t.Covered()
	missing, shed := t.Missing(during)
	switch {
	case !unique:
		return placement{}, cause.Gap // the wall clock was stepped
	case during.To < t.Began() && during.From > covered.To.Add(-t.MaxAge()):
		return placement{}, cause.NoProbes // the span was over before the probes were attached
	case during.To < covered.From || during.From < covered.To.Add(-t.MaxAge()) && during.From < covered.From:
		return placement{}, cause.Expired
	case during.To > covered.To.Add(maxFutureEnd):
		return placement{}, cause.Expired // the span ends in the future
	case during.To > covered.To:
		return placement{}, cause.Gap // the timeline is late
	case shed&timeline.Scheduler != 0:
		return placement{}, cause.Shed
	case missing&timeline.Scheduler != 0:
		return placement{}, cause.NoProbes
	}
	return placement{during, missing, shed}, ""
}

func (b *Batch) match(i int) Match {
	s, who := &b.Spans[i], b.who
	if who.reason != "" && len(who.processes) == 0 {
		return Match{Reason: who.reason}
	}
	at, reason := place(b.timeline, s)
	if reason != "" {
		return Match{Reason: reason}
	}
	during := at.during
	switch {
	case b.isLate:
		return Match{Reason: cause.Shed}
	case len(who.processes) > 0 && !slices.ContainsFunc(who.processes, func(p *timeline.Process) bool { return canHold(p, during) }):
		return Match{Reason: cause.Expired}
	case b.isShed(i, at):
		return Match{Method: ByProcess, Reason: cause.Shed, Interval: during, Process: who.processes[0]}
	case len(who.processes) > 0 && !b.admits(during.Duration()):
		return Match{Reason: cause.Shed}
	}

	m := Match{Interval: during}
	lossy := b.timeline.HasGap(during)
	b.search.begin(s, during, at.missing)
	active := 0
	for _, p := range who.processes {
		if p.ActiveIn(during) && p.Started <= during.From.Add(b.search.slack+clockTolerance) {
			m.Process = p
			active++
			b.search.consider(p, len(who.processes) == 1)
		}
	}
	if !lossy || !b.timeline.HasGap(around(during.From, b.search.slack)) && !b.timeline.HasGap(around(during.To, b.search.slack)) {
		b.search.choose(&m)
	}
	if at.shed&timeline.ShortSpans != 0 && active == 1 && who.proven && m.Process.IsGo {
		m.AmongQuick = true
		if m.IsQuick() && m.isUnrecorded(s) {
			m.shed()
			return m
		}
	}
	switch {
	case m.Method > ByProcess:
		if lossy {
			m.Reason = cause.Gap
		}
		return m
	case b.isThinned(who, during):
		m.Reason = cause.Shed
	case active == 1 && m.Process.Grain(during.From) > 0 && who.proven:
		m.Reason = cause.Expired
	case active == 1 && (who.proven || b.search.ranAtBothEnds), active > 1:
		m.Reason = cause.Ambiguous
	default:
		return Match{Reason: cmp.Or(who.reason, b.whyUnseen(who, during))}
	}
	if active == 1 && (who.proven || b.search.ranAtBothEnds) {
		m.Method = ByProcess
		b.search.findRequestInProcess(&m)
	} else {
		m = Match{Reason: m.Reason}
	}
	if lossy {
		m.Reason, m.undecided = cause.Gap, nil
	}
	return m
}
