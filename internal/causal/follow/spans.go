package follow

import (
	"slices"
	"sync"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxPerGeneration is how many spans are noted before the older generation is forgotten.
	maxPerGeneration = 8192
	// maxPerKey bounds the spans of one actor, and the children of one span.
	maxPerKey = 256
	// evictedPerKey is how many of the oldest make room at a time.
	evictedPerKey = maxPerKey / 4
)

// Spans remembers the latest slow spans of one timeline: who was serving which
// trace, and the verdicts that a parent will want. Its zero value is ready, and it
// is safe for concurrent use.
type Spans struct {
	// Recall, if set, is called before an actor's trace is looked up, and may note spans that were passed over.
	Recall func(actor lane.Actor, during timeline.Interval)

	mu         sync.Mutex
	now, older generation
}

type generation struct {
	count    int
	served   map[actorKey][]servedTrace
	children map[spanKey][]child
}

type actorKey struct {
	pid  record.PID
	tid  record.TID
	task lane.Task
}

type spanKey struct {
	trace [16]byte
	id    [8]byte
}

type servedTrace struct {
	timeline.Interval
	trace [16]byte
}

// Verdict is what a parent takes from a child span's verdict. Its chain may be empty.
type Verdict struct {
	Chain      []Link
	Confidence float64
	// IsWritten is set if the child has the verdict in its attributes.
	IsWritten bool
}

type child struct {
	timeline.Interval
	Verdict
	actor actorKey
	// culprit is the child's thread, as its parent would blame it.
	culprit Culprit
}

func keyOf(a lane.Actor) actorKey {
	switch {
	case a.Thread == nil:
		return actorKey{}
	case a.Task != 0:
		return actorKey{pid: a.Thread.Process.PID, task: a.Task}
	}
	return actorKey{pid: a.Thread.Process.PID, tid: a.Thread.TID}
}

// current returns the generation to write in. The caller holds mu.
func (s *Spans) current() *generation {
	if s.now.count >= maxPerGeneration || s.now.served == nil {
		s.older, s.now = s.now, generation{served: map[actorKey][]servedTrace{}, children: map[spanKey][]child{}}
	}
	s.now.count++
	return &s.now
}

func appendWithin[T any](list []T, item T) []T {
	if len(list) == maxPerKey {
		list = slices.Delete(list, 0, evictedPerKey)
	}
	return append(list, item)
}

// NoteActor notes that a span's actor worked for its trace.
func (s *Spans) NoteActor(span Span) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, key := s.current(), keyOf(span.Actor)
	m.served[key] = appendWithin(m.served[key], servedTrace{span.Interval, span.Trace})
}

// NoteVerdict notes the verdict on a span, for its parent.
func (s *Spans) NoteVerdict(span Span, verdict Verdict) {
	if span.Parent == [8]byte{} {
		return
	}
	c := child{Interval: span.Interval, Verdict: verdict, actor: keyOf(span.Actor)}
	if thread := span.Actor.Thread; thread != nil {
		c.culprit = Culprit{Party: thread.Party(), Container: thread.Process.Container}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	m, key := s.current(), spanKey{span.Trace, span.Parent}
	m.children[key] = appendWithin(m.children[key], c)
}

// traceOf returns the trace whose spans cover most of an interval on an actor. It
// is zero if several traces' do, as on an event loop.
func (s *Spans) traceOf(actor lane.Actor, during timeline.Interval) (trace [16]byte, known bool) {
	if s == nil {
		return trace, false
	}
	if s.Recall != nil {
		s.Recall(actor, during)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range []*generation{&s.older, &s.now} {
		for _, served := range m.served[keyOf(actor)] {
			if 2*served.Clip(during).Duration() <= during.Duration() {
				continue
			}
			if known && served.trace != trace {
				return [16]byte{}, true
			}
			trace, known = served.trace, true
		}
	}
	return trace, known
}

func (s *Spans) appendChildren(list []child, span Span) []child {
	if s == nil {
		return list
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := spanKey{span.Trace, span.ID}
	return append(append(list, s.older.children[key]...), s.now.children[key]...)
}
