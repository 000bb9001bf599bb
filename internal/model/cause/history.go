package cause

import (
	"fmt"
	"time"

	"github.com/underspan/underspan/internal/base/units"
)

// History says how far back a collector can explain spans. A span that began before that is Expired.
type History struct {
	// Detailed is the time for which every record is held, and All also counts the coarser history before it.
	// Both are for the process that has the least.
	Detailed, All time.Duration
	// Shortfall is how much longer All would be with enough memory.
	Shortfall time.Duration
	// MaxAge is the causal processor's timeline.max_age.
	MaxAge time.Duration
}

// Worst combines the histories of two timelines into the worse of each figure.
func (h History) Worst(other History) History {
	return History{min(h.Detailed, other.Detailed), min(h.All, other.All), max(h.Shortfall, other.Shortfall), min(h.MaxAge, other.MaxAge)}
}

// HistoryState says what bounds a History.
type HistoryState string

// The states. A history that is filling has lost nothing, and is short only because its probes started lately.
const (
	HistoryComplete      HistoryState = "complete"
	HistoryFilling       HistoryState = "filling"
	HistoryShortOfMemory HistoryState = "short_of_memory"
)

// historyTolerance allows for history that is dropped in whole chunks.
const historyTolerance = time.Second

// State says what bounds the history.
func (h History) State() HistoryState {
	switch {
	case h.Shortfall > historyTolerance:
		return HistoryShortOfMemory
	case h.All < h.MaxAge-historyTolerance:
		return HistoryFilling
	}
	return HistoryComplete
}

// Meaning puts the state into a sentence, with what to do about it.
func (h History) Meaning() string {
	readable := func(d time.Duration) string { return units.Readable(units.Milliseconds(d)) }
	switch h.State() {
	case HistoryShortOfMemory:
		return fmt.Sprintf("Memory is short, so a span that began over %s before it arrives may be expired: raise causal's 'memory.limit_mib' "+
			"and the collector's own memory limits, or narrow the ebpf receiver's 'targets'", readable(h.All))
	case HistoryFilling:
		return "The collector or its probes started lately, and the history is still growing to " + readable(h.MaxAge)
	default:
		return "The history reaches back as far as 'timeline.max_age' allows"
	}
}
