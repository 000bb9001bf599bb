package report

import (
	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/model/cause"
	doc "github.com/underspan/underspan/internal/present/document"
	spantext "github.com/underspan/underspan/internal/present/terminal"
)

var joins = map[string]string{
	"traceparent": "By the trace header that the thread read or sent",
	"socket":      "By its connection",
	"thread":      "By the thread that it names",
	"timing":      "By its times alone",
	"process":     "The process is known, and the thread is not",
	"none":        "Not joined: all its time is unattributed",
}

func (r *report) quality() {
	t, all := doc.NewTable("Finding", "#Spans", "#Share", "Meaning"), r.set.Len()
	row := func(finding doc.Text, spans int, meaning string) {
		t.Row(finding, number(spans), percent(spans, all), meaning)
	}
	for _, how := range r.joins.ranked() {
		if how == "" {
			row(doc.Line("Passed as it came"), r.joins[how], "Healthy and outside the sample, or it did not pass through the `causal` processor")
		} else {
			row(doc.Line("Join: ", doc.Name(how)), r.joins[how], joins[how])
		}
	}
	row(doc.Line("With a verdict"), len(r.all.verdicts), "Joined, and slow, failed or of an operation with no baseline yet; with `explain_all`, any of `explain_above` or longer")
	if r.all.brief > 0 {
		row(doc.Line("With a brief verdict"), r.all.brief, capital(spantext.BriefMeaning))
	}
	if unknown := r.all.unknown(); unknown.spans > 0 {
		row(doc.Line("Root cause `unknown`"), unknown.spans, "No cause has a confidence of 0.5")
	}
	for _, reason := range r.unexplained.ranked() {
		row(doc.Line("Unexplained: ", doc.Name(reason)), r.unexplained[reason], cause.Reason(reason).Meaning())
	}
	for _, group := range r.missing.ranked() {
		row(doc.Line("Missing: ", doc.Name(group)), r.missing[group], "The verdict was made without these probes, or this detail")
	}
	r.Add(doc.Block{Heading: "Data quality"})
	addTable(r.Document, "", t, 3*maxRows)
	unattributed := r.time.States[cause.Unattributed]
	notes := []doc.Text{doc.Line(units.Readable(unattributed), " of the ", r.noun, "s' time, or ", percent(unattributed, r.sum.ms), ", is unattributed. It is never spread over the other states.")}
	notes = append(append(notes, r.losses()...), r.gaps...)
	r.Add(doc.Block{List: append(notes, doc.Line("Spans that were sampled away, or dropped on their way here, leave no mark in this report."))})
}

// losses says what the source could not pass on.
func (s *survey) losses() (notes []doc.Text) {
	for _, cut := range s.Cuts {
		notes = append(notes, doc.Line(doc.Sentence(cut), "; that batch is left out."))
	}
	if s.Invalid > 0 {
		notes = append(notes, doc.Line("Left out of ", doc.Name(s.Source.Name()), ": ", units.Plural(s.Invalid, "span"), " with no id or impossible times."))
	}
	if s.Repeats > 0 {
		notes = append(notes, doc.Line("Counted once in ", doc.Name(s.Source.Name()), ": ", units.Plural(s.Repeats, "span"), " that came again."))
	}
	if s.Stored {
		notes = append(notes, doc.Line("A collector's store keeps only spans of `keep_above` or longer, which is 5 ms by default, and under load gives up the least slow: counts may be too low, and percentiles too high. `run --store` keeps all."))
	}
	return notes
}
