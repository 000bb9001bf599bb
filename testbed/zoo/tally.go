package zoo

import (
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// Tally counts the verdicts on incidents.
type Tally struct {
	// Slow is the number of slow spans, and of controls.
	Slow   int
	Graded [Grades]int
	// Culprits and Resources count the verdicts with a right chain whose culprit, or resource, is right too. Where the
	// answer has none, naming none is right.
	Culprits, Resources int
	// Blamed counts the controls that were given their incident's wait.
	Blamed int
	// Misses say what is wrong with each span that is not as it should be.
	Misses []error
	// Confidences leaves out the verdicts that are short or unknown.
	Confidences []Confidence
}

// Tally grades the incident's spans. It fails if the fault did not take place.
func (in Incident) Tally(spans []explained.Span) (t Tally, err error) {
	slow, controls, err := in.pick(spans)
	miss := func(span explained.Span, err error) {
		if err != nil {
			t.Misses = append(t.Misses, shown(span, err))
		}
	}
	t.Slow = len(slow)
	for _, span := range slow {
		grade := in.grade(span)
		t.Graded[grade]++
		if grade == Right && matches(span, attr.CulpritName, in.Culprit) {
			t.Culprits++
		}
		if grade == Right && matches(span, attr.Resource, in.Resource) {
			t.Resources++
		}
		if grade != Short && grade != Unknown && (grade != Right || !in.isUnknowable()) {
			t.Confidences = append(t.Confidences, Confidence{span.Number(attr.Confidence), grade == Right})
		}
		miss(span, in.checkSlow(span, spans))
	}
	for _, span := range controls {
		if in.blames(span) {
			t.Blamed++
		}
		miss(span, in.checkControl(span))
	}
	return t, err
}

// Add adds another tally's counts to t.
func (t *Tally) Add(other Tally) {
	t.Slow += other.Slow
	for grade, n := range other.Graded {
		t.Graded[grade] += n
	}
	t.Culprits += other.Culprits
	t.Resources += other.Resources
	t.Blamed += other.Blamed
	t.Misses = append(t.Misses, other.Misses...)
	t.Confidences = append(t.Confidences, other.Confidences...)
}

// Bar is what MeetsTheBar asks for.
const Bar = "right for at least 95%, wrong for at most 1%, and the culprit right on every right chain"

// MeetsTheBar reports whether the verdicts are good enough.
func (t Tally) MeetsTheBar() bool {
	return t.Slow > 0 && 100*t.Graded[Right] >= 95*t.Slow && 100*t.Graded[Wrong] <= t.Slow && t.Culprits == t.Graded[Right]
}
