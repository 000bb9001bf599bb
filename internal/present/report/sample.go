package report

import (
	"github.com/underspan/underspan/internal/base/units"
	"github.com/underspan/underspan/internal/present/compare"
	doc "github.com/underspan/underspan/internal/present/document"
)

// basisNotes says how far the states of some spans rest on the sample. where follows the word "spans".
func basisNotes(b compare.Basis, where string) (notes []doc.Text) {
	if b.Estimated > 0 {
		notes = append(notes, doc.Line("The states of ", units.Plural(b.Estimated, "span"), where, " are estimated, from a sample of ", number(b.Sampled), ". Each has its own duration."))
	}
	if b.Unsure > 0 {
		notes = append(notes, doc.Line("For ", number(b.Unsure), " of those, the sample has under ", compare.MinSpans, " traces, which is too few to trust. Take a longer time, or set `explain_all` on `causal`."))
	}
	return notes
}

// sampleNotes says what in a comparison rests on the sample.
func sampleNotes(b compare.Breakdown, before, after string) []doc.Text {
	notes := append(basisNotes(b.BasisBefore, before), basisNotes(b.BasisAfter, after)...)
	if len(notes) > 0 {
		notes = append(notes, doc.Line("Healthy spans have no verdict, so what a root cause or a culprit usually costs them is estimated too. The intervals allow for all this."))
	}
	return notes
}

// joinRate is the percentage that were joined, of the spans that say so either way. Most healthy spans do not say.
func (t *tally) joinRate() string {
	if told := len(t.durations) - t.passed; told > 0 {
		return percent(t.joined, told)
	}
	return "not known"
}
