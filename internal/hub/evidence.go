package hub

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/timeline"
)

// MaxEventsPerSpan bounds the events in one span's Evidence.
const MaxEventsPerSpan = 256

// SpanKey identifies a span.
type SpanKey struct {
	Trace [16]byte
	Span  [8]byte
}

// Evidence holds the kernel events along one span's path, or the spanless events of one chunk: those that a
// survey picked whether or not a span passed by. It is not changed once a buffer has it.
type Evidence struct {
	Events []follow.Event
	// Samples are the span's own profile.
	Samples []profile.Sample
	// Omitted counts the events that there was no room for.
	Omitted int
	Host    string
	// WallOffset is added to an event's time to give Unix time.
	WallOffset time.Duration
}

func (e *Evidence) cost() int { return 1 + len(e.Events) + len(e.Samples) }

// EvidenceBuffers has a buffer for each running evidence connector.
//
// Every exporter of a pipeline gets the same data, so the events cannot travel on the spans. They wait in a
// buffer until their span reaches the connector, and so the events of a trace that is sampled away never leave.
type EvidenceBuffers struct {
	open Registry[*EvidenceBuffer]
}

// EvidenceBuffer holds the evidence for one connector. It is safe for concurrent use.
type EvidenceBuffer struct {
	remove  func()
	survey  follow.Survey
	arrived chan struct{}

	mu     sync.Mutex
	bySpan *simplelru.LRU[SpanKey, *Evidence]
	// room and spanlessRoom are how many more events bySpan and spanless may hold.
	room, spanlessRoom int
	spanless           []*Evidence
	// omitted counts the spanless events that found no room.
	omitted int
}

// Open adds a buffer, until it is closed. It holds up to maxEvents of spans, of which the oldest make room,
// and as many again of the spanless events that survey picks.
func (s *EvidenceBuffers) Open(maxEvents int, survey follow.Survey) *EvidenceBuffer {
	b := &EvidenceBuffer{room: maxEvents, survey: survey, spanlessRoom: maxEvents, arrived: make(chan struct{}, 1)}
	b.bySpan, _ = simplelru.NewLRU(math.MaxInt, func(_ SpanKey, e *Evidence) { b.room += e.cost() })
	b.remove = s.open.Add("", b)
	return b
}

// Wanted reports whether any buffer is open.
func (s *EvidenceBuffers) Wanted() bool { return len(s.open.list()) > 0 }

// Put gives a span's evidence to every open buffer.
func (s *EvidenceBuffers) Put(key SpanKey, evidence *Evidence) {
	for _, b := range s.open.All() {
		b.put(key, evidence)
	}
}

// Survey has every open buffer pick its spanless events from the chunk that a timeline has just taken.
func (s *EvidenceBuffers) Survey(t *timeline.Timeline, c timeline.Chunk) {
	for _, b := range s.open.All() {
		b.pick(t, c)
	}
}

func (b *EvidenceBuffer) put(key SpanKey, evidence *Evidence) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.bySpan.Remove(key)
	b.bySpan.Add(key, evidence)
	b.room -= evidence.cost()
	for b.room < 0 {
		b.bySpan.RemoveOldest()
	}
}

func (b *EvidenceBuffer) pick(t *timeline.Timeline, c timeline.Chunk) {
	if b.survey.Slow == 0 && len(b.survey.PIDs)+len(b.survey.Names)+len(b.survey.Cgroups) == 0 {
		return
	}
	b.mu.Lock()
	maxEvents := max(0, b.spanlessRoom)
	b.mu.Unlock()
	picked := &Evidence{Host: c.Source.Host, WallOffset: c.WallOffset}
	picked.Events, picked.Omitted = b.survey.Pick(t, c.Records, maxEvents)
	if len(picked.Events)+picked.Omitted == 0 {
		return
	}
	b.mu.Lock()
	b.omitted += picked.Omitted
	if b.spanlessRoom > 0 {
		b.spanless, b.spanlessRoom = append(b.spanless, picked), b.spanlessRoom-picked.cost()
	} else {
		b.omitted += len(picked.Events)
	}
	b.mu.Unlock()
	select {
	case b.arrived <- struct{}{}:
	default:
	}
}

// Take removes a span's evidence and returns it, or nil.
func (b *EvidenceBuffer) Take(key SpanKey) *Evidence {
	b.mu.Lock()
	defer b.mu.Unlock()
	evidence, _ := b.bySpan.Peek(key)
	b.bySpan.Remove(key)
	return evidence
}

// Arrived has a value when TakeSpanless may have something to return.
func (b *EvidenceBuffer) Arrived() <-chan struct{} { return b.arrived }

// TakeSpanless removes the events that belong to no span and returns them, with the
// number that were left out since the last call.
func (b *EvidenceBuffer) TakeSpanless() (picked []*Evidence, omitted int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	picked, omitted, b.spanless, b.omitted = b.spanless, b.omitted, nil, 0
	for _, evidence := range picked {
		b.spanlessRoom += evidence.cost()
	}
	return picked, omitted
}

// Close stops the buffer from getting more. What it holds can still be taken.
func (b *EvidenceBuffer) Close() { b.remove() }
