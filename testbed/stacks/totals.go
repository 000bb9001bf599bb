package stacks

import (
	"fmt"
	"math"
	"slices"

	"github.com/underspan/underspan/internal/model/attr"
)

// Shares are the parts of some spans in each class.
type Shares struct {
	Spans, Cells int
	Of           [classes]float64
}

// sharesOf gives the same weight to each cell that has spans of a kind.
func sharesOf(cells []Cell, kind Kind) (s Shares) {
	for _, c := range cells {
		graded := c.Graded[kind]
		if len(graded) == 0 {
			continue
		}
		s.Spans, s.Cells = s.Spans+len(graded), s.Cells+1
		var counts [classes]int
		for _, g := range graded {
			counts[g.Class]++
		}
		for class, n := range counts {
			s.Of[class] += float64(n) / float64(len(graded))
		}
	}
	for class := range s.Of {
		s.Of[class] /= float64(max(1, s.Cells))
	}
	return s
}

func where(cells []Cell, keep func(Cell) bool) []Cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c Cell) bool { return !keep(c) })
}

// set is the cells of the tuning stacks, of the held-out ones, or of those that may be unknown.
type set struct {
	name  string
	cells []Cell
}

func (score Score) sets() []set {
	return slices.DeleteFunc([]set{
		{"tuning", where(score.Cells, func(c Cell) bool { return !c.Stack.HeldOut && !c.Stack.MayBeUnknown })},
		{"other runtimes", where(score.Cells, func(c Cell) bool { return c.Stack.MayBeUnknown })},
		{"held-out", where(score.Cells, func(c Cell) bool { return c.Stack.HeldOut })},
	}, func(s set) bool { return len(s.cells) == 0 })
}

// bounds are the least share of right verdicts and the greatest of wrong ones, for each set.
var bounds = [kinds]struct{ right, wrong float64 }{Entry: {0.95, 0.005}, Client: {0.90, 0.01}}

// maxWrongInIncident bounds the share of wrong verdicts in any one incident, over the stacks of a set.
const maxWrongInIncident = 0.05

// maxMiscalibration bounds how far the mean confidence of the held-out verdicts may lie from the share that is right.
const maxMiscalibration = 0.05

// Misses lists the defects, and each bound that is missed.
func (score Score) Misses() []string {
	misses := slices.Clone(score.Defects)
	if len(score.Cells) == 0 {
		misses = append(misses, "nothing was graded")
	}
	for _, set := range score.sets() {
		if bands := calibrate(set.cells); set.cells[0].Stack.HeldOut && len(bands) > 0 {
			if all := bands[len(bands)-1]; math.Abs(all.confidence-all.right) > maxMiscalibration {
				misses = append(misses, fmt.Sprintf("%s set: the mean confidence is %s, and %s are right", set.name, percent(all.confidence), percent(all.right)))
			}
		}
		for kind := range kinds {
			miss := func(what string, class Class, share float64, side string, bound float64) {
				misses = append(misses, fmt.Sprintf("%s set, %s: %.1f%% of %s spans are %s, %s %g%%", set.name, what, 100*share, kind, class, side, 100*bound))
			}
			all, b := sharesOf(set.cells, kind), bounds[kind]
			if all.Spans > 0 && all.Of[Right] < b.right && !set.cells[0].Stack.MayBeUnknown {
				miss("all incidents", Right, all.Of[Right], "under", b.right)
			}
			if all.Of[Wrong] > b.wrong {
				miss("all incidents", Wrong, all.Of[Wrong], "over", b.wrong)
			}
			for _, in := range Incidents {
				if s := sharesOf(where(set.cells, func(c Cell) bool { return c.Incident == in.Name }), kind); s.Of[Wrong] > maxWrongInIncident {
					miss(in.Name, Wrong, s.Of[Wrong], "over", maxWrongInIncident)
				}
			}
		}
	}
	return misses
}

// band is the verdicts whose confidence lies in a range. Its means give each cell the same weight.
type band struct {
	from, to                    float64
	spans                       int
	confidence, notWrong, right float64
}

// calibrate returns the bands that have verdicts with a cause, and last one for all of those.
func calibrate(cells []Cell) (bands []band) {
	for _, b := range []band{{to: 0.6}, {from: 0.6, to: 0.7}, {from: 0.7, to: 0.8}, {from: 0.8, to: 0.9}, {from: 0.9, to: 0.95}, {from: 0.95, to: 1}, {to: 1}} {
		var total float64
		for _, c := range cells {
			graded := slices.Concat(c.Graded[:]...)
			for _, g := range graded {
				confidence, weight := g.Span.Number(attr.Confidence), 1/float64(len(graded))
				if g.Class == Unknown || confidence < b.from || confidence >= b.to && b.to < 1 {
					continue
				}
				b.spans, total, b.confidence = b.spans+1, total+weight, b.confidence+weight*confidence
				if g.Class != Wrong {
					b.notWrong += weight
				}
				if g.Class == Right {
					b.right += weight
				}
			}
		}
		if b.spans > 0 {
			b.confidence, b.notWrong, b.right = b.confidence/total, b.notWrong/total, b.right/total
			bands = append(bands, b)
		}
	}
	return bands
}
