package stacks

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// Kind is a kind of span that is graded.
type Kind int

// The kinds.
const (
	Entry Kind = iota
	Client
	kinds
)

func (k Kind) String() string { return [...]string{"entry", "client"}[k] }

// Graded is a slow span with the class of its verdict.
type Graded struct {
	Span    explained.Span
	Request *Request
	// Faults are the right answers, of which any will do.
	Faults []Fault
	Class  Class
	// Verdict is the verdict in short, with what is amiss with it.
	Verdict string
}

// Cell is the slow spans of one incident on one stack.
type Cell struct {
	Stack    Stack
	Incident string
	Graded   [kinds][]Graded
	// Busy is the share of the machine's CPUs that was in use.
	Busy float64
	// These count the slow spans that are not graded. No known fault accounts for most of an Unaccounted span. A
	// Wrapping client span only passes on the wait of a span inside it, and by design gains nothing. A Crowded span
	// needed a CPU on a machine that had none to spare, and its verdict says so.
	Unaccounted, Wrapping, Crowded int
}

// crowdedFrom is the share of the CPUs in use from which a wait for one may be real.
const crowdedFrom = 0.75

// Score is the grades of some runs.
type Score struct {
	Cells []Cell
	// Defects are lost spans, verdicts that contradict their states, and incidents that did not go as planned.
	Defects []string
	// cases has every case of the defects that only give their first.
	cases []string
}

// Grade grades the outcomes of those incidents that took place.
func Grade(outcomes []Outcome, incidents []Incident) (score Score, err error) {
	for _, o := range outcomes {
		stack, err := stackNamed(o.Stack)
		if err != nil {
			return score, err
		}
		requests := score.check(o)
		for _, in := range incidents {
			if busy, applied := o.Busy[in.Name]; applied {
				sc := &scene{stack, in, slices.DeleteFunc(slices.Clone(requests), func(s served) bool { return s.Incident != in.Name })}
				score.add(sc, &o.Truth, busy)
			}
		}
	}
	return score, nil
}

// check notes an outcome's defects, and returns the requests that were served.
func (score *Score) check(o Outcome) (requests []served) {
	traces, linked := map[string][]explained.Span{}, map[link]time.Duration{}
	for _, span := range o.Spans {
		if span.IsKernel {
			linked[link{span.ParentSpanID(), span.Text(attr.Cause)}] += milliseconds(span.Number(attr.EdgeWeight))
		} else {
			traces[span.TraceID().String()] = append(traces[span.TraceID().String()], span)
		}
	}
	var failed, lost, contradicting []string
	for i := range o.Requests {
		r := &o.Requests[i]
		spans := traces[r.Trace]
		entry := slices.IndexFunc(spans, func(s explained.Span) bool { return s.Kind() == ptrace.SpanKindServer })
		switch {
		case r.Status == http.StatusNotFound:
		case r.Status != http.StatusOK && !r.timedOut():
			failed = append(failed, fmt.Sprintf("%s in %q: status %d %s", r.Path, r.Incident, r.Status, r.Error))
		case entry < 0:
			lost = append(lost, fmt.Sprintf("%s in %q: trace %s", r.Path, r.Incident, r.Trace))
		default:
			requests = append(requests, served{r, spans[entry], slices.Delete(slices.Clone(spans), entry, entry+1)})
		}
		for _, span := range spans {
			if how := contradiction(span, linked[link{span.SpanID(), span.Text(attr.Wait)}]); how != "" {
				contradicting = append(contradicting, fmt.Sprintf("%s in %q: %s", how, r.Incident, identify(span)))
			}
		}
	}
	score.note(o.Stack, "requests failed", failed)
	score.note(o.Stack, "entry spans were lost", lost)
	score.note(o.Stack, "verdicts contradict their states", contradicting)
	return requests
}

// link is the kernel child spans of one span that have one cause.
type link struct {
	parent pcommon.SpanID
	cause  string
}

func (score *Score) note(stack, what string, cases []string) {
	if len(cases) > 0 {
		score.Defects = append(score.Defects, fmt.Sprintf("%s: %d %s, such as %s", stack, len(cases), what, cases[0]))
	}
	for _, each := range cases {
		score.cases = append(score.cases, fmt.Sprintf("%s: %s: %s", stack, what, each))
	}
}

func identify(span explained.Span) string {
	return fmt.Sprintf("trace %s span %s (%s, %s): %s", span.TraceID(), span.SpanID(), span.Name(), span.Duration().Round(ms), span.Text(attr.Summary))
}

func (score *Score) add(sc *scene, truth *Truth, busy float64) {
	c := Cell{Stack: sc.stack, Incident: sc.incident.Name, Busy: busy}
	for _, s := range sc.requests {
		if s.before()+s.entry.Duration() >= slowFrom {
			c.grade(Entry, sc, s, s.entry, sc.entryFaults(s), truth)
		}
		for _, span := range s.inner {
			switch {
			case span.Kind() != ptrace.SpanKindClient || span.Duration() < slowFrom:
			case !span.HasVerdict() && span.Text(attr.Unexplained) == "" && onlyWraps(span, s.inner):
				c.Wrapping++
			default:
				c.grade(Client, sc, s, span, sc.ownFaults(s, span), truth)
			}
		}
	}
	if len(c.Graded[Entry])+c.Crowded == 0 {
		score.Defects = append(score.Defects, fmt.Sprintf("%s: %s slowed no request by its fault", sc.stack.Name, c.Incident))
	}
	if sc.incident.timesOut && !slices.ContainsFunc(sc.requests, func(s served) bool { return s.timedOut() }) {
		score.Defects = append(score.Defects, fmt.Sprintf("%s: %s made no request time out", sc.stack.Name, c.Incident))
	}
	score.Cells = append(score.Cells, c)
}

// onlyWraps reports whether one child fills nine tenths of a span.
func onlyWraps(span explained.Span, others []explained.Span) bool {
	return slices.ContainsFunc(others, func(child explained.Span) bool {
		return child.ParentSpanID() == span.SpanID() && 10*intervalOf(child).overlap(intervalOf(span)) >= 9*span.Duration()
	})
}

func (c *Cell) grade(kind Kind, sc *scene, s served, span explained.Span, faults []Fault, truth *Truth) {
	if len(faults) == 0 {
		c.Unaccounted++
		return
	}
	v := verdictOn(span, truth)
	if c.Busy >= crowdedFrom && slices.ContainsFunc(faults, needsCPU) && len(v.chain) > 0 && (v.root() == "cpu.contention" || v.root() == "cpu.steal") {
		c.Crowded++
		return
	}
	class, why := classes, ""
	for _, fault := range faults {
		if each, reason := classify(v, fault, sc.factsOf(s, fault)); each < class {
			class, why = each, reason
		}
	}
	// A verdict that overlooks the time before the span may still be true of the span itself.
	if class == Wrong && kind == Entry && slices.Contains(faults, ServerQueue) {
		for _, fault := range sc.ownFaults(s, span) {
			if each, _ := classify(v, fault, sc.factsOf(s, fault)); each <= Shallow {
				class, why = Shallow, "overlooks the queue"
			}
		}
	}
	if class == Unknown {
		why = fmt.Sprintf("join=%s unexplained=%s", span.Text(attr.Join), span.Text(attr.Unexplained))
	}
	c.Graded[kind] = append(c.Graded[kind], Graded{span, s.Request, faults, class, strings.TrimSuffix(v.String()+": "+why, ": ")})
}

func needsCPU(f Fault) bool {
	return f == Compute || f == BlockedLoop || f == Collection || f == RoundTrips
}
