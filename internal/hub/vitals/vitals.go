// Package vitals counts what this process has lost and joined, for the API. The Collector's
// own metrics have the same counts, but an extension cannot read them, and they may be off.
package vitals

import (
	"maps"
	"sync"
	"time"

	"github.com/underspan/underspan/internal/model/cause"
)

// Counts are since a time, over every receiver and processor.
type Counts struct {
	Since                    time.Time
	Records, Lost, Unwatched uint64
	Joins                    cause.Tally
}

var (
	mu     sync.Mutex
	counts = Counts{Since: time.Now(), Joins: cause.Tally{}}
)

// Drained counts one drain of the kernel's buffer.
func Drained(records, lost, unwatched uint64) {
	mu.Lock()
	defer mu.Unlock()
	counts.Records, counts.Lost, counts.Unwatched = counts.Records+records, counts.Lost+lost, counts.Unwatched+unwatched
}

// Joined counts one batch of spans.
func Joined(batch cause.Tally) {
	mu.Lock()
	defer mu.Unlock()
	for outcome, n := range batch {
		counts.Joins[outcome] += n
	}
}

// Read returns a copy.
func Read() Counts {
	mu.Lock()
	defer mu.Unlock()
	copied := counts
	copied.Joins = maps.Clone(counts.Joins)
	return copied
}
