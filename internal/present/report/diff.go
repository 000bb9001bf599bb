package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/present/compare"
)

// Rule says what is a regression: an operation's median, mean or 95th percentile
// that surely grew by more than both a share and a time.
type Rule struct {
	Share float64 `json:"share"`
	Ms    float64 `json:"ms"`
	// Ignored holds the states whose time does not count.
	Ignored []string `json:"ignored_states"`
}

// DefaultRule leaves room for the ways in which two runs of one program differ.
var DefaultRule = Rule{Share: 0.2, Ms: 1, Ignored: []string{}}

// Diff is a comparison under a rule.
type Diff struct {
	Rule   Rule     `json:"rule"`
	Before Overview `json:"before"`
	After  Overview `json:"after"`
	// Judged counts the operations with enough spans on both sides.
	Judged    int           `json:"judged"`
	Regressed []compare.Key `json:"regressed"`
	*compare.Result
	// Stacks compares the stacks of the first operation that regressed, if both sides have samples of it.
	Stacks []compare.Stack `json:"stacks,omitempty"`
	// Notes say what was left out, and what may mislead.
	Notes []string `json:"notes"`

	before, after *survey
}

// Overview is a side in short.
type Overview struct {
	Source string    `json:"source"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	Spans  int       `json:"spans"`
	Failed int       `json:"failed"`
	Joined int       `json:"joined"`
	// Passed counts the spans without any attribute from Underspan, as most healthy spans are. They do not say whether they were joined.
	Passed int `json:"passed"`
}

// Compare reads both sides.
func Compare(ctx context.Context, before, after Side, rule Rule) (*Diff, error) {
	var ignored [cause.States]bool
	var states []string
	for state := range cause.State(cause.States) {
		states = append(states, state.String())
	}
	for _, name := range rule.Ignored {
		at := slices.Index(states, name)
		if at < 0 {
			return nil, fmt.Errorf("%.80q is no state; they are %v", name, states)
		}
		ignored[at] = true
	}
	b, err := surveyOf(ctx, before, ignored)
	if err != nil {
		return nil, fmt.Errorf("before: %w", err)
	}
	a, err := surveyOf(ctx, after, ignored)
	if err != nil {
		return nil, fmt.Errorf("after: %w", err)
	}
	return diffOf(ctx, b, a, rule)
}

func diffOf(ctx context.Context, before, after *survey, rule Rule) (*Diff, error) {
	d := &Diff{
		Rule: rule, Before: before.overview(), After: after.overview(), Regressed: []compare.Key{}, Notes: []string{},
		Result: compare.Sets(&before.set, &after.set), before: before, after: after,
	}
	var entries, inner, others []*compare.Operation
	for _, op := range d.Operations {
		if op.Mean.Judged {
			d.Judged++
		}
		switch {
		case !op.Exceeds(rule.Share, rule.Ms):
			others = append(others, op)
		case op.Entry: // entry operations come first, since users see their latency
			entries = append(entries, op)
		default:
			inner = append(inner, op)
		}
	}
	d.Operations = slices.Concat(entries, inner, others)
	for _, op := range d.Operations[:len(entries)+len(inner)] {
		d.Regressed = append(d.Regressed, op.Key)
	}
	for _, note := range d.notes() {
		d.Notes = append(d.Notes, note.String())
	}
	if len(d.Regressed) == 0 {
		return d, nil
	}
	b, err := before.samples(ctx, d.Regressed[0])
	if len(b) == 0 {
		return d, err
	}
	a, err := after.samples(ctx, d.Regressed[0])
	if len(a) > 0 {
		d.Stacks = compare.Stacks(b, a)
	}
	return d, err
}

func (s *survey) overview() Overview {
	return Overview{s.Source.Name(), time.Unix(0, s.first).UTC(), time.Unix(0, s.last).UTC(), s.set.Len(), s.all.failed, s.all.joined, s.all.passed}
}

func (s *survey) samples(ctx context.Context, key compare.Key) (events []*pb.Event, _ error) {
	var ids []string
	for _, r := range s.picks[key] {
		ids = append(ids, r.trace)
	}
	traces, err := s.Source.Traces(ctx, ids)
	if err != nil {
		return nil, err
	}
	for _, r := range s.picks[key] {
		for _, e := range traces[r.trace].Events {
			if e.Kind == profile.SampleKind && e.SpanId == r.span {
				events = append(events, e)
			}
		}
	}
	return events, nil
}
