// Package probed hands the calls that live probes have timed to the causal processor of the
// same collector, which shows each under the span that made it.
package probed

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxWaiting is how many calls wait for their spans. The oldest make room.
const maxWaiting = 1 << 15

// Source is the live probe that timed some calls.
type Source struct {
	PID record.PID
	// Name is short, and Spec says what was probed in full.
	Name, Spec string
	// Refresh adds the calls that the kernel still holds to the Buffer. It may be called after the probe's end.
	Refresh func()
	Ended   atomic.Bool
	// missedUntil is the end of the latest call that was not kept.
	missedUntil atomic.Int64
}

// Call is one timed call of a probed function.
type Call struct {
	timeline.Interval
	Source *Source
	// TID is the thread on which the call ended. Goroutine is 0 unless the function is written in Go.
	TID       record.TID
	Goroutine record.Goroutine
}

// Buffer holds calls until their spans take them. The zero value is empty. It is safe for concurrent use.
type Buffer struct {
	inUse   atomic.Bool
	mu      sync.Mutex
	sources []*Source
	calls   []Call // in order of their ends; a call that was taken has no Source
}

// maxSources is how many probes are remembered, since spans come some time after their probe has ended.
// A probe that still runs is never forgotten.
const maxSources = 64

// Open makes a source known.
func (s *Buffer) Open(source *Source) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sources = append(slices.Clone(s.sources), source)
	if i := slices.IndexFunc(s.sources, func(old *Source) bool { return old.Ended.Load() }); i >= 0 && len(s.sources) > maxSources {
		s.sources = slices.Delete(s.sources, i, i+1)
	}
	s.inUse.Store(true)
}

// Miss notes that some calls which ended by a moment were not kept.
func (s *Source) Miss(until record.Time) {
	s.missedUntil.Store(max(s.missedUntil.Load(), int64(until)))
}

func (s *Buffer) after(moment record.Time) int {
	return sort.Search(len(s.calls), func(i int) bool { return s.calls[i].To > moment })
}

// Add keeps a call until a span takes it.
func (s *Buffer) Add(c Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.calls) == maxWaiting {
		for _, old := range s.calls[:maxWaiting/8] {
			if old.Source != nil {
				old.Source.Miss(old.To)
			}
		}
		s.calls = slices.Delete(s.calls, 0, maxWaiting/8)
	}
	s.calls = slices.Insert(s.calls, s.after(c.To), c)
}

// Take removes and returns the calls that a request made within an interval, so inner spans
// must ask first. It also reports whether any may have been missed.
func (s *Buffer) Take(actor lane.Actor, own lane.Lane, during timeline.Interval) (taken []Call, missed bool) {
	if !s.inUse.Load() {
		return nil, false
	}
	pid := actor.Thread.Process.PID
	s.mu.Lock()
	sources := s.sources
	s.mu.Unlock()
	for _, source := range sources {
		if source.PID == pid {
			source.Refresh()
			missed = missed || record.Time(source.missedUntil.Load()) > during.From
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := s.after(during.From); i < len(s.calls) && s.calls[i].To <= during.To; i++ {
		if c := &s.calls[i]; c.Source != nil && c.Source.PID == pid && c.From >= during.From && c.isBy(actor, own) {
			taken, c.Source = append(taken, *c), nil
		}
	}
	return taken, missed
}

func (c *Call) isBy(actor lane.Actor, own lane.Lane) bool {
	if c.Goroutine != 0 {
		return lane.Task(c.Goroutine) == actor.Task
	}
	ranAt := func(moment record.Time) bool {
		i := sort.Search(len(own), func(i int) bool { return own[i].To >= moment })
		return i < len(own) && own[i].From <= moment && own[i].Slice != nil && own[i].Thread.TID == c.TID
	}
	return ranAt(c.From) && ranAt(c.To)
}
