package zoo

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Incident is the known answer for one of the incidents in families/.
type Incident struct {
	Name string
	// Chain is the causes from the span's own wait to the root, with spaces between. It is "unknown" for a wait
	// whose cause the kernel does not show, and which must not be given one.
	Chain string
	// AnyPath is set if only the last cause of Chain is required.
	AnyPath bool
	// Beyond is the causes with which the chain may go on, where the evidence for them comes and goes.
	Beyond string
	// Culprit and Resource are patterns. An empty one matches only nothing.
	Culprit, Resource string
	// TimedOut is set if a timeout ends a wait on the chain. No other span may say so, and no control.
	TimedOut bool
	// Queued is set if the time is lost before the span begins. The span notes how much, and the verdict must agree.
	Queued bool
	// Calls is the number of round trips that the verdict must count, or 0 if that is not checked.
	Calls int
	// Child is the name of a kernel child span that the slow span must have, or "".
	Child string
	// Also returns what else is wrong with a slow span. It may be nil.
	Also func(slow explained.Span, all []explained.Span) error
	// Basic is set if the scheduler's probes alone can explain the incident.
	Basic bool
	// SharedThread is set if the runtime runs other work on the span's thread, so that more of the span may stay
	// unattributed.
	SharedThread bool
	// Long is set if a round takes about a second.
	Long bool
}

// Find returns the incident of that name. It panics if there is none.
func Find(name string) Incident {
	return Incidents[slices.IndexFunc(Incidents, func(in Incident) bool { return in.Name == name })]
}

// Grade is how a verdict's chain compares with the answer.
type Grade int

// The grades, from best to worst.
const (
	// Right means that the whole chain is as in the answer.
	Right Grade = iota
	// Short means that the chain is a proper prefix of the answer.
	Short
	// OtherPath means that the root cause is right, but was reached by other links.
	OtherPath
	// Unknown means that the verdict names no cause.
	Unknown
	// Wrong means that the verdict names another root cause.
	Wrong

	Grades = int(Wrong) + 1
)

func (in Incident) isUnknowable() bool { return in.Chain == cause.Unknown.String() }

func (in Incident) grade(span explained.Span) Grade {
	got, want := span.List(attr.Chain), strings.Fields(in.Chain)
	root := span.Text(attr.RootCause)
	rooted := root == want[len(want)-1]
	switch {
	case root == "" || root == cause.Unknown.String() && !in.isUnknowable():
		return Unknown
	case rooted && (in.AnyPath || slices.Equal(got, want)), slices.Equal(got, strings.Fields(in.Chain+" "+in.Beyond)):
		return Right
	case len(got) > 0 && len(got) < len(want) && slices.Equal(got, want[:len(got)]),
		root == cause.NetPeer.String() && in.Chain == cause.NetRoundTrips.String(): // the right peer, and not how often it was called
		return Short
	case rooted:
		return OtherPath
	}
	return Wrong
}

// blames reports whether a healthy control was given the wait of its incident.
func (in Incident) blames(control explained.Span) bool {
	return control.Text(attr.Wait) == strings.Fields(in.Chain)[0]
}

func matches(span explained.Span, key, pattern string) bool {
	return regexp.MustCompile("^(?:" + pattern + ")$").MatchString(span.Text(key))
}

// warmUp is the attribute of a healthy span that has the name of the slow ones, and gives them a baseline.
const warmUp = "zoo.rehearsal"

// minSlowdown is the least that a fault adds to its span. It is far above the scheduler's noise.
const minSlowdown = 20 * time.Millisecond

// pick returns the incident's spans, and an error unless its fault took place.
func (in Incident) pick(spans []explained.Span) (slow, controls []explained.Span, err error) {
	for _, span := range spans {
		if span.IsKernel || span.Text(warmUp) != "" {
			continue
		}
		switch span.Name() {
		case in.Name:
			slow = append(slow, span)
		case in.Name + " control":
			controls = append(controls, span)
		}
	}
	if len(slow) == 0 || len(controls) != len(slow) {
		return slow, controls, fmt.Errorf("%s has %d spans and %d controls", in.Name, len(slow), len(controls))
	}
	if with, without := median(slow), durations(controls)[0]; with < without+minSlowdown {
		err = fmt.Errorf("%s took %s with its fault, and %s without", in.Name, with, without)
	}
	return slow, controls, err
}

// durations returns the spans' durations in ascending order, each with the time before it that its incident noted.
func durations(spans []explained.Span) (all []time.Duration) {
	for _, span := range spans {
		all = append(all, span.Duration()+time.Duration(span.Number(notedQueue)*1e6))
	}
	slices.Sort(all)
	return all
}

func median(spans []explained.Span) time.Duration { return durations(spans)[len(spans)/2] }

// Check returns what is wrong with the spans of the incident and of its control.
func (in Incident) Check(spans []explained.Span) error {
	slow, controls, err := in.pick(spans)
	errs := []error{err}
	for _, span := range slow {
		errs = append(errs, shown(span, in.checkSlow(span, spans)))
	}
	for _, span := range controls {
		errs = append(errs, shown(span, in.checkControl(span)))
	}
	return errors.Join(errs...)
}

// CheckLive is [Incident.Check] for a live run, in which the machine's own noise can become a
// round's cause. It asks that the fault took place, and that at least one slow span and one control
// are right in every detail. A probe that fails to record spoils every round, and so fails this check.
func (in Incident) CheckLive(spans []explained.Span) error {
	slow, controls, err := in.pick(spans)
	return errors.Join(err,
		anyRight(slow, func(span explained.Span) error { return in.checkSlow(span, spans) }),
		anyRight(controls, in.checkControl))
}

// anyRight returns nil if one of the spans passes the check, and otherwise what is wrong with each.
func anyRight(spans []explained.Span, check func(explained.Span) error) error {
	var errs []error
	for _, span := range spans {
		err := check(span)
		if err == nil {
			return nil
		}
		errs = append(errs, shown(span, err))
	}
	return errors.Join(errs...)
}

func shown(span explained.Span, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s\n%s", strings.ReplaceAll(err.Error(), "\n", "; "), harness.Describe(span))
}

func (in Incident) checkSlow(span explained.Span, all []explained.Span) error {
	errs := []error{in.checkStates(span), checkTimedOut(span, in.TimedOut)}
	if in.Queued {
		errs = append(errs, near(span, queuedMS, span.Number(notedQueue), span.Number(notedQueue)/10))
	}
	if in.Calls > 0 {
		errs = append(errs, near(span, calls, float64(in.Calls), 0))
	}
	if in.grade(span) != Right {
		errs = append(errs, fmt.Errorf("the chain must be [%s], not %s", in.Chain, span.List(attr.Chain)))
	}
	for _, want := range [][2]string{{attr.CulpritName, in.Culprit}, {attr.Resource, in.Resource}} {
		if key, pattern := want[0], want[1]; !matches(span, key, pattern) {
			errs = append(errs, fmt.Errorf("%s must match `%s`, not be %q", key, pattern, span.Text(key)))
		}
	}
	if in.Child != "" && !slices.ContainsFunc(all, func(s explained.Span) bool {
		return s.IsKernel && s.ParentSpanID() == span.SpanID() && s.Name() == in.Child
	}) {
		errs = append(errs, fmt.Errorf("it must have a child span %q", in.Child))
	}
	if in.Also != nil {
		errs = append(errs, in.Also(span, all))
	}
	return errors.Join(errs...)
}

func (in Incident) checkControl(span explained.Span) error {
	if !span.HasVerdict() || in.blames(span) {
		return fmt.Errorf("the control must have a verdict, and one that does not begin as [%s] does", in.Chain)
	}
	return errors.Join(in.checkStates(span), checkTimedOut(span, false))
}

func (in Incident) checkStates(span explained.Span) error {
	if in.isUnknowable() {
		return checkStates(span, 0)
	}
	if in.SharedThread {
		return checkStates(span, 0.75)
	}
	return CheckStates(span)
}

// CheckStates reports a span whose states do not sum to its duration, or leave
// more than a twentieth of it unattributed.
func CheckStates(span explained.Span) error { return checkStates(span, 0.95) }

func checkStates(span explained.Span, minAttributed float64) error {
	var sum float64
	for _, key := range attr.Time {
		sum += span.Number(key)
	}
	if off := span.Duration() - time.Duration(sum*1e6); off.Abs() > time.Microsecond {
		return fmt.Errorf("the states miss the duration by %s", off)
	}
	if span.Number(attr.Time[cause.Unattributed]) > (1-minAttributed)*sum {
		return fmt.Errorf("less than %.0f%% is attributed", 100*minAttributed)
	}
	return nil
}
