package compare

import (
	"cmp"
	"math"
	"slices"
)

const (
	// Level is the chance that a family of intervals all contain their true values.
	Level = 0.95
	// MinSpans is how many spans each side needs before anything is judged.
	MinSpans = 5
)

// Change is how one measure moved, in milliseconds for each span.
type Change struct {
	// Name is that of a measure, state, cause or culprit.
	Name   string  `json:"name"`
	Before float64 `json:"before_ms"`
	After  float64 `json:"after_ms"`
	// Judged is false if there are too few spans to say more, and the fields below are then zero.
	Judged bool `json:"judged"`
	// Low and High bound the growth, at Level.
	Low  float64 `json:"low_ms"`
	High float64 `json:"high_ms"`
	// Confidence is the highest of 0.5, 0.8, 0.9, 0.95, 0.99 and 0.999 at which the
	// interval leaves out zero, or else 0.
	Confidence float64 `json:"confidence"`
}

// Growth is After less Before, and so negative if the measure shrank.
func (c Change) Growth() float64 { return c.After - c.Before }

// Sure reports whether the measure moved by more than chance explains.
func (c Change) Sure() bool { return c.Confidence >= Level }

// Exceeds reports whether the measure surely grew by more than both a share of Before and a time.
func (c Change) Exceeds(share, ms float64) bool { return c.Sure() && c.Low > max(share*c.Before, ms) }

// interval bounds a growth, and misses the true growth with probability alpha.
type interval func(alpha float64) (low, high float64)

// family is the changes whose intervals must all hold at once.
type family struct {
	changes   []*Change
	intervals []interval
}

func (f *family) add(c *Change, i interval) {
	f.changes, f.intervals = append(f.changes, c), append(f.intervals, i)
}

// resolution is the nanosecond of a span's times, in milliseconds.
const resolution = 1e-6

func (f *family) judge() {
	size := float64(len(f.changes))
	for n, c := range f.changes {
		low, high := f.intervals[n]((1 - Level) / size)
		if math.IsInf(low, 0) || math.IsInf(high, 0) {
			continue
		}
		c.Judged, c.Low, c.High = true, low, high
		for _, level := range []float64{0.5, 0.8, 0.9, Level, 0.99, 0.999} {
			if low, high := f.intervals[n]((1 - level) / size); low < resolution && high > -resolution {
				break
			}
			c.Confidence = level
		}
	}
}

func byGrowth(a, b Change) int {
	return cmp.Or(cmp.Compare(b.Growth(), a.Growth()), cmp.Compare(a.Name, b.Name))
}

func sortByGrowth(lists ...[]Change) {
	for _, list := range lists {
		slices.SortFunc(list, byGrowth)
	}
}
