package join

import (
	"cmp"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxEarlierQueued bounds the queued requests that are looked at from before a batch's first span.
const maxEarlierQueued = 128

// queuedRequests has the requests of a batch's processes that waited [timeline.MinQueued] or more to be read or accepted.
type queuedRequests struct {
	isRead bool
	// byTrace has the longest wait of the requests with a traceparent, and byPort the other requests, by their client's port.
	byTrace map[[16]byte]time.Duration
	byPort  map[uint16][]queuedRequest
	// accepts has the connections, and those other requests again. A span's port may be that of a proxy's client, so they are matched by time alone.
	accepts []queuedRequest
}

// queuedRequest is one wait. The lists of them are in order of from.
type queuedRequest struct {
	// from and to bound the start of the request's span, in Unix nanoseconds.
	from, to int64
	waited   time.Duration
}

func (q *queuedRequests) reset() {
	q.isRead, q.accepts = false, q.accepts[:0]
	clear(q.byTrace)
	clear(q.byPort)
}

// MaxQueued returns the most that [Batch.Queued] can be for a span, without examining it. It counts
// a wait under [timeline.MinQueued] as none.
func (b *Batch) MaxQueued(i int) (longest time.Duration) {
	s, q := &b.Spans[i], &b.queue
	if s.Kind != Server {
		return 0
	}
	if !q.isRead {
		b.readQueued()
	}
	if len(q.byTrace) > 0 {
		longest = q.byTrace[s.Trace]
	}
	if len(q.byPort) > 0 {
		longest = max(longest, longestBefore(q.byPort[s.PeerPort], s))
	}
	if len(q.accepts) > 0 {
		longest = max(longest, longestBefore(q.accepts, s))
	}
	return longest
}

// longestBefore returns the longest wait among the latest requests of a list that may be a span's.
func longestBefore(list []queuedRequest, s *Span) (longest time.Duration) {
	latest := s.Start + int64(s.slack()+clockTolerance)
	end := sort.Search(len(list), func(i int) bool { return list[i].from > latest })
	for _, request := range list[max(0, end-maxSearchedCalls):end] {
		if s.Start <= request.to {
			longest = max(longest, request.waited)
		}
	}
	return longest
}

func (b *Batch) readQueued() {
	q := &b.queue
	q.isRead = true
	if !slices.ContainsFunc(b.who.processes, func(p *timeline.Process) bool { return p.Queued().Len() > 0 }) {
		return
	}
	if q.byPort == nil {
		q.byTrace, q.byPort = map[[16]byte]time.Duration{}, map[uint16][]queuedRequest{}
	}
	first, last := int64(math.MaxInt64), int64(0)
	for i := range b.Spans {
		if s := &b.Spans[i]; s.Kind == Server && s.Plausible() {
			first, last = min(first, s.Start), max(last, s.Start+int64(s.slack()+clockTolerance))
		}
	}
	// Both ends are mapped apart, so that a step of the wall clock between them costs only the spans on one side.
	from, _ := b.timeline.KernelTime(first, first)
	to, _ := b.timeline.KernelTime(last, last)
	offset := last - int64(to.To)
	for _, p := range b.who.processes {
		list := p.Queued()
		begin := max(list.Search(from.From)-maxEarlierQueued, list.Search(from.From.Add(-maxQueuedToSpan)))
		for i := begin; i < list.Len() && list.Time(i) <= to.To; i++ {
			q.add(b.timeline, list.At(i), offset)
		}
	}
	if len(b.who.processes) > 1 {
		byStart := func(a, b queuedRequest) int { return cmp.Compare(a.from, b.from) }
		slices.SortFunc(q.accepts, byStart)
		for _, list := range q.byPort {
			slices.SortFunc(list, byStart)
		}
	}
}

// add takes a receive or an accept. offset turns the kernel's time into Unix time.
func (q *queuedRequests) add(t *timeline.Timeline, r record.Record, offset int64) {
	// A span begins before its request is answered.
	until := func(latest record.Time) queuedRequest {
		return queuedRequest{from: int64(r.End()) + offset, to: int64(latest) + offset, waited: r.Duration()}
	}
	if r.Type() == record.TypeConnection {
		if socket := t.Socket(record.Connection{Record: r}.Socket()); socket != nil {
			q.accepts = append(q.accepts, until(max(r.End().Add(maxAcceptToSpan), nextSend(socket, r.End()))))
		}
		return
	}
	receive := record.Transfer{Record: r}
	if receive.Bytes() <= 0 {
		return
	}
	if trace, _, ok := receive.Traceparent(); ok {
		q.byTrace[trace] = max(q.byTrace[trace], r.Duration())
		return
	}
	q.accepts = append(q.accepts, until(r.End().Add(maxReadToSpan)))
	if socket := t.Socket(receive.Socket()); socket != nil && socket.Remote.Port() != 0 {
		answered, port := cmp.Or(nextSend(socket, r.End()), r.End().Add(maxQueuedToSpan)), socket.Remote.Port()
		q.byPort[port] = append(q.byPort[port], until(max(r.End().Add(maxReadToSpan), answered)))
	}
}
