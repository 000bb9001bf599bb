// Package feed hands verdicts to the API's clients that watch them live.
package feed

import (
	"fmt"
	"sync"

	pb "github.com/underspan/underspan/api/underspan/v1"
)

// MaxWatches bounds the watches that are open at once.
const MaxWatches = 64

// maxBacklog bounds the spans that wait for one watcher. Publish never waits for a slow watcher.
const maxBacklog = 512

// ErrFull says that there are too many watches.
var ErrFull = fmt.Errorf("%d watches are open already", MaxWatches)

// Feed is safe for concurrent use. Its zero value is ready.
type Feed struct {
	mu      sync.Mutex
	watches map[*Watch]struct{}
}

// Watch holds the spans that wait for one watcher.
type Watch struct {
	feed    *Feed
	wants   func(*pb.Span) bool
	arrived chan struct{}
	spans   []*pb.Span
	missed  uint64
}

// Watch opens a watch for the spans that wants accepts, or returns ErrFull. The caller must close it.
func (f *Feed) Watch(wants func(*pb.Span) bool) (*Watch, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.watches) == MaxWatches {
		return nil, ErrFull
	} else if f.watches == nil {
		f.watches = map[*Watch]struct{}{}
	}
	w := &Watch{feed: f, wants: wants, arrived: make(chan struct{}, 1)}
	f.watches[w] = struct{}{}
	return w, nil
}

// Watched reports whether any watch is open.
func (f *Feed) Watched() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.watches) > 0
}

// Publish passes on the spans that have a verdict.
func (f *Feed) Publish(spans []*pb.Span) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for w := range f.watches {
		for _, s := range spans {
			if s.Verdict == nil || !w.wants(s) {
				continue
			} else if len(w.spans) < maxBacklog {
				w.spans = append(w.spans, s)
			} else {
				w.missed++
			}
			select {
			case w.arrived <- struct{}{}:
			default:
			}
		}
	}
}

// Arrived has a value when there may be spans to take.
func (w *Watch) Arrived() <-chan struct{} { return w.arrived }

// Take returns the spans since the last call, and the number that there was no room for.
func (w *Watch) Take() (spans []*pb.Span, missed uint64) {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	spans, missed, w.spans, w.missed = w.spans, w.missed, nil, 0
	return spans, missed
}

// Close ends the watch.
func (w *Watch) Close() {
	w.feed.mu.Lock()
	defer w.feed.mu.Unlock()
	delete(w.feed.watches, w)
}
