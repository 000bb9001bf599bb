// Package trigger carries verdicts back from the causal processor to the flight
// recorders of the same collector.
package trigger

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Verdict is what a recorder's rules can ask of a span on this node.
type Verdict struct {
	PID                    uint32
	TraceID, Service, Span string
	RootCause              string
	Start                  time.Time
	Duration               time.Duration
	Failed                 bool
}

// Listener must not block.
type Listener interface{ Hear(Verdict) }

var (
	changing  sync.Mutex
	listeners atomic.Pointer[[]Listener]
)

// Listeners returns those that there are, which is usually none.
func Listeners() []Listener {
	if list := listeners.Load(); list != nil {
		return *list
	}
	return nil
}

// Listen adds one, until stop is called.
func Listen(l Listener) (stop func()) {
	change := func(edit func([]Listener) []Listener) {
		changing.Lock()
		defer changing.Unlock()
		listeners.Store(new(edit(slices.Clone(Listeners()))))
	}
	change(func(list []Listener) []Listener { return append(list, l) })
	return func() {
		change(func(list []Listener) []Listener {
			return slices.DeleteFunc(list, func(other Listener) bool { return other == l })
		})
	}
}
