package delivery

import (
	"cmp"
	"context"
	"slices"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/base/ratelog"
)

// Up to maxRefused batches that were refused in part are remembered, for as long as a stock exporter retries.
const (
	maxRetryDelay = 5 * time.Minute
	maxRefused    = 256
)

// Splitter passes batches on in requests that keep to a limit. It is safe for concurrent use.
type Splitter struct {
	// Unchanged may be set before the first batch.
	Unchanged *Unchanged

	limit  Limit
	logger *zap.Logger
	// refused has the batches that were accepted only in part, by their fingerprints.
	refused *lru.Cache[uint64, progress]
}

// progress says which of an application's spans were accepted, by their ordinals.
type progress struct {
	accepted []bool
	at       time.Time
}

// NewSplitter returns a splitter that logs the spans that had no room for their verdicts.
func NewSplitter(limit Limit, logger *zap.Logger) *Splitter {
	refused, _ := lru.New[uint64, progress](maxRefused) // only a size under 1 fails
	return &Splitter{limit: limit, logger: ratelog.Logger(logger), refused: refused}
}

// Before returns a consumer that sends to next through the splitter.
func (s *Splitter) Before(next consumer.Traces) consumer.Traces { return splitting{next, s} }

type splitting struct {
	consumer.Traces
	splitter *Splitter
}

func (s splitting) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	return s.splitter.Send(ctx, traces, s.Traces)
}

// Send passes on a batch as it is if it is small, or has gained nothing and is not both large and over maxRequestBytes. It splits
// any other batch, and offers every request even after a refusal, since only one exporter of several may have refused.
// The error is retryable if any refusal was. When the batch then comes again, what was accepted is left out.
// Unless the batch is read-only, Send may remove from it spans that need not be sent again.
func (s *Splitter) Send(ctx context.Context, traces ptrace.Traces, next consumer.Traces) error {
	earlier := s.takeProgress(traces)
	size := lazySize{traces: traces}
	if earlier == nil {
		if !s.needsSplit(&size) {
			return next.ConsumeTraces(ctx, traces)
		}
		if g, found := s.findApart(&size); found {
			return s.sendApart(ctx, traces, g, next)
		}
	}
	b := measure(traces, size.exact())
	accepted := make([]bool, b.owned)
	copy(accepted, earlier)
	var pending []*span
	for i := range b.spans {
		if owner := b.spans[i].owner; owner.ordinal < 0 || !accepted[owner.ordinal] {
			pending = append(pending, &b.spans[i])
		}
	}
	var retryable, permanent error
	for _, request := range pack(pending, s.limit.capacity(b.stock)) {
		if request[0].bare {
			s.logger.Warn("A span is so large that a back end might refuse it with its verdict, so it goes without",
				zap.Stringer("trace_id", request[0].TraceID()), zap.Int("bytes", request[0].size.own))
		}
		switch err := next.ConsumeTraces(ctx, assemble(request)); {
		case consumererror.IsPermanent(err):
			permanent = err
		case err != nil:
			retryable = err
		default:
			for _, each := range request {
				if each.ordinal >= 0 {
					accepted[each.ordinal] = true
				}
			}
		}
	}
	if retryable != nil && slices.Contains(accepted, true) {
		s.refused.Add(fingerprint(traces), progress{accepted, time.Now()})
	}
	return cmp.Or(retryable, permanent)
}

func (s *Splitter) needsSplit(size *lazySize) bool {
	if anyScope(size.traces, s.hasAdditions) {
		return size.isLikelyOver(s.limit.Bytes)
	}
	return size.traces.SpanCount() >= manySpans && size.isOver(max(s.limit.Bytes, maxRequestBytes))
}

// findApart reports whether it is enough to send the traces that gained anything apart from the rest.
func (s *Splitter) findApart(size *lazySize) (g gained, found bool) {
	if s.limit.Measure == Regrouped || size.traces.IsReadOnly() || size.isOver(maxRequestBytes) {
		return g, false
	}
	// An incident may have a few very large spans, such as those with stack traces, which an estimate can miss.
	v := surveyOf(size.traces, s.limit.Bytes, s.Unchanged)
	if v.hasVerdicts && size.exact() > maxRequestBytes {
		return g, false
	}
	return v.findGained(size.traces, s.limit.Bytes)
}

// sendApart sends a copy of the few traces that gained anything, and then the batch itself without
// them. That is smaller than a stock collector's request, and its spans are neither measured nor copied.
func (s *Splitter) sendApart(ctx context.Context, traces ptrace.Traces, g gained, next consumer.Traces) error {
	isRetryable := func(err error) bool { return err != nil && !consumererror.IsPermanent(err) }
	rest := traces
	gainedErr := next.ConsumeTraces(ctx, g.request)
	if isRetryable(gainedErr) { // the caller may try the batch again as it is
		rest = ptrace.NewTraces()
		traces.CopyTo(rest)
	}
	g.removeFrom(rest)
	restErr := next.ConsumeTraces(ctx, rest)
	if gainedErr == nil && isRetryable(restErr) || restErr == nil && isRetryable(gainedErr) {
		accepted := make([]bool, len(g.taken))
		for ordinal, isTaken := range g.taken {
			accepted[ordinal] = isTaken == (gainedErr == nil)
		}
		s.refused.Add(g.fingerprint, progress{accepted, time.Now()})
	}
	if isRetryable(restErr) {
		return restErr
	}
	return cmp.Or(gainedErr, restErr)
}

// takeProgress returns what was accepted of a batch when it last came, or nil.
func (s *Splitter) takeProgress(traces ptrace.Traces) []bool {
	for {
		key, oldest, found := s.refused.GetOldest()
		if !found {
			return nil
		}
		if time.Since(oldest.at) < maxRetryDelay {
			break
		}
		s.refused.Remove(key)
	}
	key := fingerprint(traces)
	earlier, _ := s.refused.Peek(key)
	s.refused.Remove(key)
	return earlier.accepted
}
