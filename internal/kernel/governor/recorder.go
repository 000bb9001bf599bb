package governor

import (
	"time"

	"github.com/underspan/underspan/internal/model/timeline"
)

// The flight recorder is wanted most in a burst, and a window in pieces is of little use. So budget
// that the credit has no room for is saved for it, up to recorderSavingsTime of the whole budget, and
// it is restored only when half of that is there.
const recorderSavingsTime = time.Minute

// payForRecorder returns the part of a sample's cost that the recorder's savings pay: what is over
// the budget, up to the recorder's own cost. Both costs are in time of the whole node.
func (g *Governor) payForRecorder(elapsed, total, recorder time.Duration) (paid time.Duration) {
	unused := scale(elapsed, g.budget) - total
	paid = max(0, min(-unused, recorder, g.recorderSavings))
	overflow := max(0, max(0, g.credit)+unused-scale(creditTime, g.budget))
	g.recorderSavings = min(scale(recorderSavingsTime, g.budget), g.recorderSavings+overflow-paid)
	return paid
}

// awaitsSavings reports whether a step is the recorder's, and it would not last if it were restored:
// it has saved little, and the load has not fallen.
func (g *Governor) awaitsSavings(step int, share float64) bool {
	return steps[step] == timeline.Recorder && g.recorderSavings < scale(recorderSavingsTime, g.budget)/2 && share >= g.states[step].without/loadFall
}
