package metrics

import (
	"time"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/record"
)

// Source is a [probe.Counter].
type Source interface {
	Urgent() bool
	Take(func(probe.Cell)) (uncounted uint64, err error)
	Census(func(probe.Thread)) error
	Owner(probe.OwnerID) (probe.Owner, bool)
	File(label uint64) string
	Attached() (now record.Time, total []time.Duration)
}

// NoProbes is the source for a node on which no probe could be loaded. Its coverage is 0.
var NoProbes Source = noProbes{}

type noProbes struct{}

func (noProbes) Urgent() bool                            { return false }
func (noProbes) Take(func(probe.Cell)) (uint64, error)   { return 0, nil }
func (noProbes) Census(func(probe.Thread)) error         { return nil }
func (noProbes) Owner(probe.OwnerID) (probe.Owner, bool) { return probe.Owner{}, false }
func (noProbes) File(uint64) string                      { return "" }
func (noProbes) Attached() (record.Time, []time.Duration) {
	return 0, make([]time.Duration, len(probe.Groups))
}
