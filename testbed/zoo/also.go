package zoo

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

// The names are spelled out, so that the zoo fails if the product changes one.
const (
	baselineMS    = "causal.baseline_ms"
	excessMS      = "causal.excess_ms"
	acceptQueueMS = "kernel.accept_queue_ms"
	queuedMS      = "causal.queued_ms"
	calls         = "causal.calls"
	timedOut      = "causal.timed_out"
)

// holderTrace is the attribute in which an incident notes the trace id of the request that held it up.
const holderTrace = "zoo.holder_trace_id"

// notedQueue is the attribute in which an incident notes how many milliseconds before its span the request was sent.
const notedQueue = "zoo.queued_ms"

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }

func near(span explained.Span, key string, want, slack float64) error {
	if span.Text(key) == "" || math.Abs(span.Number(key)-want) > slack {
		return fmt.Errorf("%s of %q must be within %.0f of %.0f, not %q", key, span.Name(), slack, want, span.Text(key))
	}
	return nil
}

func checkTimedOut(span explained.Span, want bool) error {
	if got := span.Text(timedOut) == "true"; got != want {
		return fmt.Errorf("%s must be %t", timedOut, want)
	}
	return nil
}

func namesTheHoldersTrace(slow explained.Span, _ []explained.Span) error {
	if got, want := slow.Text(attr.CulpritTraceID), slow.Text(holderTrace); got != want || want == "" {
		return fmt.Errorf("%s must be %q, not %q", attr.CulpritTraceID, want, got)
	}
	return nil
}

func exceedsItsBaseline(slow explained.Span, all []explained.Span) error {
	usual := ms(median(slices.DeleteFunc(slices.Clone(all), func(s explained.Span) bool {
		return s.Name() != slow.Name() || s.Text(warmUp) == ""
	})))
	return errors.Join(near(slow, baselineMS, usual, usual/6), near(slow, excessMS, ms(slow.Duration())-usual, usual/6))
}

// serverKnowsOfTheQueue checks that the server's span accounts for the time between the start of the client's span
// and its own.
func serverKnowsOfTheQueue(slow explained.Span, all []explained.Span) error {
	for _, server := range all {
		if !server.IsKernel && server.ParentSpanID() == slow.SpanID() {
			queued := ms(server.StartTimestamp().AsTime().Sub(slow.StartTimestamp().AsTime()))
			return near(server, acceptQueueMS, queued, queued/4)
		}
	}
	return errors.New("the server's span is missing")
}
