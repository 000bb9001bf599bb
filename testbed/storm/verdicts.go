package storm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/explained"
)

// Verdict has a span's causal.root_cause and causal.unexplained, or "" for each.
type Verdict struct{ RootCause, Unexplained string }

func verdictOn(span explained.Span) Verdict {
	return Verdict{RootCause: span.Text(attr.RootCause), Unexplained: span.Text(attr.Unexplained)}
}

func (v Verdict) String() string {
	if v.Unexplained == "" {
		return cmp.Or(v.RootCause, "no verdict")
	}
	return fmt.Sprintf("%s (%s)", cmp.Or(v.RootCause, "no verdict"), v.Unexplained)
}

// Verdicts counts spans.
type Verdicts map[Verdict]int

// Grade counts the spans whose root cause is one of the answers, and those that name another.
func (v Verdicts) Grade(answers []cause.Cause) (right, other int) {
	for verdict, n := range v {
		switch {
		case slices.ContainsFunc(answers, func(c cause.Cause) bool { return c.String() == verdict.RootCause }):
			right += n
		case verdict.RootCause != "" && verdict.RootCause != cause.Unknown.String():
			other += n
		}
	}
	return right, other
}

// Total is the number of spans.
func (v Verdicts) Total() (total int) {
	for _, n := range v {
		total += n
	}
	return total
}

// String lists the commonest first.
func (v Verdicts) String() string {
	var parts []string
	for _, verdict := range slices.SortedFunc(maps.Keys(v), func(a, b Verdict) int { return v[b] - v[a] }) {
		parts = append(parts, fmt.Sprint(verdict, " ", v[verdict]))
	}
	return strings.Join(parts, ", ")
}
