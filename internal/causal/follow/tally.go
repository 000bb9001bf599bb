package follow

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// maxTallied bounds the distinct keys of a tally; later ones are left out.
const maxTallied = 32

// tally finds the key with the most time.
type tally[K comparable] struct {
	keys  [maxTallied]K
	times [maxTallied]time.Duration
	n     int
}

func (t *tally[K]) add(key K, d time.Duration) {
	var zero K
	if key == zero {
		return
	}
	i := 0
	for i < t.n && t.keys[i] != key {
		i++
	}
	if i < maxTallied {
		t.keys[i], t.n = key, max(t.n, i+1)
		t.times[i] += d
	}
}

// top returns the zero key unless the winner and its kin have a quarter of a
// total: a name that stands for a sliver of the time would mislead.
func (t *tally[K]) top(total time.Duration, kin func(a, b K) bool) (key K) {
	var most, share time.Duration
	for i, d := range t.times[:t.n] {
		if d > most {
			key, most = t.keys[i], d
		}
	}
	for i, d := range t.times[:t.n] {
		if kin(t.keys[i], key) {
			share += d
		}
	}
	if share < total/4 {
		var zero K
		return zero
	}
	return key
}

func same[K comparable](a, b K) bool { return a == b }

func sameProcess(a, b record.Party) bool { return a.PID == b.PID && (a.PID != 0 || a == b) }

// The workers of one program that crowd a CPU or a disk are one culprit.
func sameProgram(a, b record.Party) bool { return a.PID == b.PID && a.PID != 0 || a.Name() == b.Name() }
