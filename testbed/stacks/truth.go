package stacks

import (
	"maps"
	"slices"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
)

// slowFrom is the least duration of a span that is graded, with its time in a queue.
const slowFrom = 100 * ms

type interval struct{ from, to time.Time }

func intervalOf(span explained.Span) interval {
	return interval{span.StartTimestamp().AsTime(), span.EndTimestamp().AsTime()}
}

func (a interval) duration() time.Duration { return a.to.Sub(a.from) }

func (a interval) overlap(b interval) time.Duration {
	return max(0, min(a.duration(), b.duration(), a.to.Sub(b.from), b.to.Sub(a.from)))
}

// served is a request with its spans.
type served struct {
	*Request
	entry explained.Span
	// inner are its other spans, without the kernel's.
	inner []explained.Span
}

// before is the part of the client's latency that passed before the span began.
func (s served) before() time.Duration {
	return max(0, min(s.entry.StartTimestamp().AsTime().Sub(s.Sent), s.Done.Sub(s.Sent)-s.entry.Duration()))
}

// last is the interval of a phase with which the request ended.
func (s served) last(p phase) interval {
	end := s.entry.EndTimestamp().AsTime()
	return interval{end.Add(-s.Timing[p]), end}
}

// scene is one incident on one stack.
type scene struct {
	stack    Stack
	incident Incident
	requests []served
}

// stalled returns how long other requests held up the service during an interval, and their traces.
func (sc *scene) stalled(during interval) (sum time.Duration, traces []string) {
	for _, other := range sc.requests {
		if overlap := other.last(inWork).overlap(during); other.Role == stalls && overlap > 0 {
			sum, traces = sum+overlap, append(traces, other.Trace)
		}
	}
	return sum, traces
}

// holders returns the traces that held a connection for long while a request waited for one.
func (sc *scene) holders(s served) (traces []string) {
	waited := interval{s.entry.StartTimestamp().AsTime(), s.last(inSQL).from}
	for _, other := range sc.requests {
		if other.Trace != s.Trace && other.Asked >= slowFrom && other.last(inSQL).overlap(waited) > 0 {
			traces = append(traces, other.Trace)
		}
	}
	return traces
}

// faultTimes returns how long each of its faults delayed a request within an interval.
func (sc *scene) faultTimes(s served, during interval) map[Fault]time.Duration {
	times := map[Fault]time.Duration{}
	for p, fault := range sc.incident.faultsOf(s.Role) {
		d := s.Timing[p]
		switch p {
		case inStall:
			if fault != BlockedLoop || sc.stack.hasLoop {
				d, _ = sc.stalled(during)
			}
		case outsideHandler:
			d = s.before() + s.entry.Duration()
			for _, measured := range s.Timing {
				d -= measured
			}
		// Instrumentations differ in whether a client span covers the wait for a connection, the statement or both.
		case inPool:
			statement := s.last(inSQL).from
			d = interval{statement.Add(-d), statement}.overlap(during)
		case inSQL:
			d = s.capped(s.last(inSQL).overlap(during))
		case inCall, inWork:
			d = s.capped(d)
		case inQueue:
			if sc.stack.Runtime == "node" {
				d += s.Timing[inWork] - s.capped(s.Timing[inWork])
			}
		}
		if d > 0 {
			times[fault] = min(d, during.duration())
		}
	}
	return times
}

// capped leaves out what a phase took beyond what was asked for, which has some other cause.
func (s served) capped(d time.Duration) time.Duration {
	if s.Asked > 0 {
		return min(d, s.Asked)
	}
	return d
}

// rivals reports whether a time is within 60 to 40 of a longer one.
func rivals(d, longest time.Duration) bool { return 3*d >= 2*longest }

// dominant returns the longest fault and any that rivals it. It returns none if the rest of the total rivals it too.
func dominant(times map[Fault]time.Duration, total time.Duration) (found []Fault) {
	var longest time.Duration
	rest := total
	for _, d := range times {
		longest, rest = max(longest, d), rest-d
	}
	if rivals(rest, longest) {
		return nil
	}
	for _, fault := range slices.Sorted(maps.Keys(times)) {
		if rivals(times[fault], longest) {
			found = append(found, fault)
		}
	}
	return found
}

// entryFaults returns the faults of which any is a right answer for a request's entry span.
func (sc *scene) entryFaults(s served) []Fault {
	whole := intervalOf(s.entry)
	whole.from = whole.from.Add(-s.before())
	found := dominant(sc.faultTimes(s, whole), whole.duration())
	// Node cannot measure how much of a read it spent in the queue of libuv's pool.
	if sc.stack.Runtime == "node" && sc.incident.faultsOf(s.Role)[inQueue] == OffloadQueue && slices.Equal(found, []Fault{Offload}) {
		found = append(found, OffloadQueue)
	}
	return found
}

// ownFaults returns the faults that account for a span's own time, apart from any queue before it.
func (sc *scene) ownFaults(s served, span explained.Span) []Fault {
	times := sc.faultTimes(s, intervalOf(span))
	delete(times, ServerQueue)
	if span.Kind() == ptrace.SpanKindClient {
		delete(times, RoundTrips) // one of many quick queries was slow for some other reason
	}
	return dominant(times, span.Duration())
}

func (sc *scene) factsOf(s served, fault Fault) facts {
	f := facts{stack: sc.stack, othersTimeOut: sc.incident.timesOut, before: s.before(), timedOut: s.timedOut()}
	if fault == Pool {
		f.culprits = sc.holders(s)
	} else {
		_, f.culprits = sc.stalled(interval{s.Sent, s.Done})
	}
	return f
}
