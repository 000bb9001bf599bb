package join

import (
	"math"
	"slices"
	"sync"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxRecent is how many spans a [Recent] holds.
const maxRecent = 4096

// Recent keeps the times of the latest long spans of one timeline that were examined. An SDK cuts its batches
// anywhere, so a request's own calls, and the holders of what it waited for, may have come before it. Its zero value is
// ready, and it is safe for concurrent use.
type Recent struct {
	mu    sync.Mutex
	spans []recentSpan
}

type recentSpan struct {
	Span
	pid record.PID
}

// Keep takes a batch's long spans that have been examined. A span that only wraps others is of no use later.
func (r *Recent) Keep(b *Batch) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, i := range b.examined {
		if s, m := &b.Spans[i], &b.Matches[i]; m.Method != None && m.Duration() >= lane.SlowHandOff && (s.Kind != Internal || s.Parent == [8]byte{}) {
			if len(r.spans) == maxRecent {
				r.spans = slices.Delete(r.spans, 0, forgottenAtOnce)
			}
			r.spans = append(r.spans, recentSpan{*s, m.Process.PID})
		}
	}
}

// earlierSpans returns the recent spans of the batch's processes that ended after its first span began, or just before.
// A request that kept others from starting ends before they begin.
func (b *Batch) earlierSpans() []Span {
	t := &b.tree
	if t.hasEarlier || b.Recent == nil {
		return t.earlier
	}
	t.hasEarlier = true
	first := int64(math.MaxInt64)
	for i := range b.Spans {
		first = min(first, b.Spans[i].Start)
	}
	b.Recent.mu.Lock()
	defer b.Recent.mu.Unlock()
	for i := range b.Recent.spans {
		if s := &b.Recent.spans[i]; s.End >= first-int64(lane.SlowHandOff) && slices.ContainsFunc(b.who.processes, func(p *timeline.Process) bool { return p.PID == s.pid }) {
			t.earlier = append(t.earlier, s.Span)
		}
	}
	return t.earlier
}

// forgottenAtOnce is how many of the oldest spans go when the list is full.
const forgottenAtOnce = maxRecent / 4
