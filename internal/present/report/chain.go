package report

import (
	"strings"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/cause"
	doc "github.com/underspan/underspan/internal/present/document"
)

// chain is a verdict's causes, from the span's own wait down to the root. Costs are summed by
// chain and not by root: a request's own sleep and that of its lock's holder have one root, and nothing else in common.
type chain string

const arrow = " → "

func chainOf(v *pb.Verdict) chain {
	if links := v.GetChain(); len(links) > 0 && links[len(links)-1] == v.RootCause {
		return chain(strings.Join(links, arrow))
	}
	return chain(v.GetRootCause())
}

func (c chain) links() []string { return strings.Split(string(c), arrow) }
func (c chain) text() doc.Text  { return some(c.links(), arrow, maxRows) }
func (c chain) isUnknown() bool { return string(c) == cause.Unknown.String() }

func (c chain) root() string {
	links := c.links()
	return links[len(links)-1]
}

// unknown sums the verdicts whose root is not known.
func (t *tally) unknown() (sum cost) {
	for _, c := range t.causes.ranked() {
		if c.root() == cause.Unknown.String() {
			sum.spans, sum.ms = sum.spans+t.causes[c].spans, sum.ms+t.causes[c].ms
		}
	}
	return sum
}
