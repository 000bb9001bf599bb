// Package report says what goes into an incident's report, and into a comparison of two windows or runs.
package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/present/compare"
	doc "github.com/underspan/underspan/internal/present/document"
	"github.com/underspan/underspan/internal/present/runbook"
)

// maxCauses is how many causes get a section of evidence, and next steps.
const maxCauses = 5

type report struct {
	*survey
	*doc.Document
	sum  *tally
	noun string
	// time is the summed spans' time by state.
	time compare.Time
	// slow compares the normal spans with the slowest.
	slow *compare.Result
	// diff is nil if there is no baseline.
	diff *Diff
	// causes are the chains that the report examines, the main one first. why begins the sentence that names the main one.
	causes []chain
	why    string
	// gaps is what the evidence turned out to lack.
	gaps []doc.Text
}

// Report looks into an incident's spans. The baseline may be nil.
func Report(ctx context.Context, incident Side, baseline *Side, version string) (*doc.Document, error) {
	s, err := surveyOf(ctx, incident, [cause.States]bool{})
	if err != nil {
		return nil, err
	}
	r := &report{survey: s, slow: compare.Sets(s.set.Split(compare.SlowQuantile))}
	r.Document = &doc.Document{Title: "Latency report", Subtitle: doc.Line(some(s.serviceNames(), ", ", 3), ", ", s.period())}
	r.sum, r.noun = s.counted()
	r.time = s.set.Time(r.sum == &s.entries)
	for state, ms := range r.time.States {
		r.time.States[state] = exact(ms)
	}
	if baseline != nil {
		before, err := surveyOf(ctx, *baseline, [cause.States]bool{})
		if err == nil {
			r.diff, err = diffOf(ctx, before, s, DefaultRule)
		}
		if err != nil {
			return nil, fmt.Errorf("the baseline: %w", err)
		}
	}
	r.choose()
	r.summary()
	r.method(version)
	r.breakdown()
	if err := r.evidence(ctx); err != nil {
		return nil, err
	}
	r.quality()
	if !r.isHealthy() {
		r.steps()
	}
	return r.Document, nil
}

func (s *survey) serviceNames() []string {
	spans := counts{}
	for name, v := range s.services {
		spans[name] = v.spans
	}
	return spans.ranked()
}

// choose puts first the cause that makes a difference: the costliest may be the work that every request does.
func (r *report) choose() {
	r.causes, r.why = slices.DeleteFunc(r.sum.causes.ranked(), chain.isUnknown), "The costliest cause is "
	lead := func(total compare.Breakdown, why string, mustBeSure bool) {
		for _, grown := range total.Causes {
			same := slices.DeleteFunc(slices.Clone(r.causes), func(c chain) bool { return c.root() != grown.Name })
			if len(same) > 0 && (grown.Sure() || !mustBeSure) && grown.Growth() > max(DefaultRule.Share*total.Mean.Before, DefaultRule.Ms) {
				worst := slices.MaxFunc(same, func(a, b chain) int { return cmp.Compare(r.sum.causes[a].worstMs, r.sum.causes[b].worstMs) })
				r.causes, r.why = append([]chain{worst}, slices.DeleteFunc(r.causes, func(c chain) bool { return c == worst })...), why
				return
			}
		}
	}
	if len(r.sum.durations) >= 10*compare.MinSpans { // or the slowest tenth is a matter of chance
		lead(r.slow.Total, "What most sets the slow "+r.noun+"s apart is ", false)
	}
	if r.diff != nil {
		lead(r.diff.Total, "What grew most since the baseline is ", true)
	}
	r.causes = r.causes[:min(len(r.causes), maxCauses)]
	for len(r.causes) > 1 && r.sum.causes[r.causes[len(r.causes)-1]].ms < r.sum.latency()/100 {
		r.causes = r.causes[:len(r.causes)-1]
	}
}

func (r *report) costOf(of chain) doc.Text {
	c := r.sum.causes[of]
	t := doc.Line("cost ", units.Readable(c.ms), " in ", number(c.spans), " of ", units.Plural(len(r.sum.durations), r.noun), ", which is ", percent(c.ms, r.sum.latency()), " of all ", r.noun, " time.")
	for _, b := range r.sum.culprits.ranked() {
		if blamed := r.sum.culprits[b]; b.chain == of && blamed.spans == c.spans {
			return doc.Line(t, " The culprit is ", doc.Name(b.culprit), ".")
		} else if b.chain == of {
			return doc.Line(t, " The culprit in ", percent(blamed.ms, c.ms), " of that is ", doc.Name(b.culprit), ".")
		}
	}
	return t
}

func (r *report) summary() {
	lead, more := doc.Line("No cause is known for these spans. Data quality, below, says why."), []doc.Text{}
	if r.isHealthy() {
		lead = doc.Line("No span was slow enough for a verdict.")
	}
	for n, c := range r.causes {
		if n == 0 {
			lead = doc.Line(r.why, c.text(), ". It ", r.costOf(c))
			if worst := r.sum.causes[c].summary; worst != "" {
				more = append(more, doc.Line("Its worst case, ", doc.Sentence(worst), "."))
			}
		} else if n < 3 {
			more = append(more, doc.Line(c.text(), " ", r.costOf(c)))
		}
	}
	if r.diff != nil {
		more = append(more, doc.Line("Against the baseline: ", r.diff.lead()))
	}
	more = append(more, r.coverage())
	if len(r.Cuts) > 0 {
		more = append(more, doc.Line(doc.Bold("The input is cut short,"), " so its last spans are missing."))
	}
	r.Add(doc.Block{Heading: "Summary"}, doc.Block{Lead: lead}, doc.Block{Facts: []doc.Fact{
		{Label: capital(r.noun) + "s", Value: number(len(r.sum.durations))}, {Label: "Failed", Value: number(r.sum.failed)},
		{Label: "Median", Value: units.Readable(r.sum.quantile(0.5))}, {Label: "95th percentile", Value: units.Readable(r.sum.quantile(0.95))},
		{Label: "Slowest", Value: units.Readable(r.sum.quantile(1))},
	}}, doc.Block{List: more})
	r.chart()
}

// isHealthy reports whether the spans lack verdicts only because none needed one.
func (r *report) isHealthy() bool {
	return len(r.all.verdicts) == 0 && r.all.joined > 0 && r.all.passed > 0 && r.all.quantile(1) < units.Milliseconds(attr.AlwaysSlow) && r.all.failed == 0 && len(r.unexplained) == 0
}

// coverage says how much of the spans' time is known.
func (r *report) coverage() doc.Text {
	known := doc.Line(" were joined to the kernel's timeline, and ", percent(r.time.States[cause.Unattributed], r.sum.ms), " of the ", r.noun, "s' time is unattributed.")
	switch r.all.passed {
	case 0:
		return doc.Line(r.all.joinRate(), " of the spans", known)
	case r.set.Len():
		return doc.Line("No span has anything from Underspan: all were healthy and outside the sample, or none passed through the `causal` processor.")
	}
	if r.time.Unsampled > r.sum.ms/100 {
		known = doc.Line(known, " For another ", percent(r.time.Unsampled, r.sum.ms), " of that time, the sample has nothing.")
	}
	return doc.Line(percent(r.all.passed, r.set.Len()), " of the spans passed as healthy, and their states are estimated from a sample. Of the rest, ", r.all.joinRate(), known)
}

func (r *report) method(version string) {
	read := doc.Line("Underspan ", version, " read ", units.Plural(r.set.Len(), "span"))
	if chosen := describe(r.Filter); chosen != nil {
		read = doc.Line(read, " ", chosen, ",")
	}
	summed := "Sums are over requests: the spans by which work came into a service. A parent's verdict repeats its children's, so a call between two services counts in both."
	if r.sum == &r.all {
		summed = "No span by which work came into a service has a verdict, so sums are over all spans, and time in nested ones counts more than once."
	}
	r.Add(doc.Block{Heading: "Method and environment"}, doc.Block{List: []doc.Text{
		doc.Line(read, " in ", doc.Name(r.Source.Name()), ". Times are in UTC."),
		doc.Line("A span that is slow, or in the sample, is joined to the kernel's record of its thread, and its time cut into states. A slow span's longest wait is followed " +
			"from task to task, along a chain of causes down to the root. The culprit is the last other task on that chain."),
		doc.Line(summed),
		doc.Line("A cost is all the time that a root cause took, its usual time included, in the spans that have a verdict. The dashboard's time lost is only what lies beyond an operation's usual duration."),
		doc.Line("The report holds names: of services, operations, hosts, processes, files, peers and functions. It holds no payloads, " +
			"no attributes that the application put on a span, and no business ids."),
	}})
	t := doc.NewTable("Service", "#Spans", "Hosts", "Versions", "Runtime")
	for _, name := range r.serviceNames() {
		v := r.services[name]
		t.Row(doc.Name(name), number(v.spans), some(v.hosts.ranked(), ", ", 3), some(v.versions.ranked(), ", ", 3), some(v.runtimes.ranked(), ", ", 3))
	}
	addTable(r.Document, "", t, maxRows)
}

func (r *report) steps() {
	r.Add(doc.Block{Heading: "Next steps"}, doc.Block{Paragraph: doc.Line("In a chain, the last link is the one to fix, and the earlier ones show how to stop it from spreading. " +
		"`$PID` is the process that spent the time. Most commands need root.")})
	causes := slices.Clone(r.causes)
	if len(causes) == 0 || max(r.time.States[cause.Unattributed], r.sum.unknown().ms) > r.sum.ms/10 {
		causes = append(causes, chain(cause.Unknown.String()))
	}
	told := map[string]bool{}
	for _, c := range causes {
		for _, name := range slices.Backward(c.links()) {
			if told[name] || len(told) == cause.Causes {
				continue
			}
			told[name] = true
			title := doc.Line(len(told), ". ", doc.Name(name))
			if string(c) != name {
				title = doc.Line(title, ", in ", c.text())
			}
			if e, ok := runbook.For(name); ok {
				r.Add(doc.Block{Subheading: title}, doc.Block{Paragraph: doc.Line(e.Meaning)},
					doc.Block{List: []doc.Text{doc.Line(doc.Bold("Confirm:"), " ", e.Confirm), doc.Line(doc.Bold("Fix:"), " ", e.Fix)}})
			} else {
				r.Add(doc.Block{Subheading: title}, doc.Block{Paragraph: doc.Line("This release's runbook has no entry for it.")})
			}
		}
	}
}
