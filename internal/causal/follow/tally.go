package follow

import (
	"time"

	"github.com/underspan/underspan/internal/causal/rule"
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

// top returns the key with the most time. It returns the zero key if that key, and those that count
// as the same, have too small a share of a total.
func (t *tally[K]) top(total time.Duration, same func(a, b K) bool) (key K) {
	var longest, share time.Duration
	for i, d := range t.times[:t.n] {
		if d > longest {
			key, longest = t.keys[i], d
		}
	}
	for i, d := range t.times[:t.n] {
		if same(t.keys[i], key) {
			share += d
		}
	}
	if share < rule.Part(minNamedShare, total) {
		var zero K
		return zero
	}
	return key
}

func equal[K comparable](a, b K) bool { return a == b }

func sameProcess(a, b record.Party) bool { return a.PID == b.PID && (a.PID != 0 || a == b) }

// sameProgram makes one culprit of the worker processes of a program, which share a name.
func sameProgram(a, b record.Party) bool { return a.PID == b.PID && a.PID != 0 || a.Name() == b.Name() }
