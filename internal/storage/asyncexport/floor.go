package asyncexport

import (
	"math"
	"time"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

// The floors rank the work that shares hub.Hub.ExportBudget: the higher its floor, the sooner work is shed.

// exportedEvents is the floor for writing events. It is under every EventsFloor,
// so that events which were worth making are written too.
const exportedEvents cpubudget.Floor = 0.5

// EventsFloor is the floor for making the kernel events of a span of some duration.
func EventsFloor(span time.Duration) cpubudget.Floor { return byDuration(span, 0.7, 0.6) }

// sampledSpans is the floor of the traces in the sample. It is the same for every duration,
// or what is left of the sample would look slower than it was.
const sampledSpans cpubudget.Floor = 0.35

func traceFloor(longest time.Duration, explained, sampled bool) cpubudget.Floor {
	switch {
	case explained:
		return byDuration(longest, sampledSpans, 0)
	case sampled:
		return sampledSpans
	}
	return byDuration(longest, exportedEvents, sampledSpans)
}

// byDuration returns a floor that falls evenly with each doubling of a duration, from a millisecond to about two minutes.
func byDuration(d time.Duration, quickest, slowest cpubudget.Floor) cpubudget.Floor {
	const doublings = 17
	part := min(math.Log2(max(1, float64(d)/float64(time.Millisecond)))/doublings, 1)
	return quickest + (slowest-quickest)*cpubudget.Floor(part)
}
