package evidenceconnector

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/connector/evidenceconnector/internal/metadata"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/asyncexport"
)

const (
	// sendEvents is about how many events are sent at a time. The budget is asked again before the next lot.
	sendEvents = 2048
	// maxRequests bounds the requests that wait to be sent, as max_events does their events.
	maxRequests = 4096
	// noRoom is the reason for which events that would pass max_events are dropped.
	noRoom = "no_room"
)

// evidenceConnector sends kernel events down a logs pipeline.
type evidenceConnector struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	next      consumer.Logs
	owner     *hub.Owner
	hub       hub.Membership
	buffer    *hub.EvidenceBuffer
	// durable is set if the logs pipeline may have a queue on disk.
	durable bool
	// requests wait to be sent, and waiting counts their events.
	requests chan request
	waiting  atomic.Int64
	quit     chan struct{}
	sending  sync.WaitGroup
}

// request is the evidence of one call of ConsumeTraces.
type request struct {
	ctx    context.Context
	claims []claim
	events int
}

func (c *evidenceConnector) Start(_ context.Context, host component.Host) error {
	for _, extension := range host.GetExtensions() {
		if _, stores := extension.(storage.Extension); stores {
			c.durable = true
		}
	}
	c.hub = c.owner.Join(host)
	c.buffer = c.hub.Evidence.Open(c.config.MaxEvents, c.config.survey())
	c.requests, c.quit = make(chan request, maxRequests), make(chan struct{})
	c.sending.Go(c.sendInBackground)
	return nil
}

func (c *evidenceConnector) Shutdown(context.Context) error {
	if c.quit != nil {
		c.buffer.Close()
		close(c.quit)
		c.sending.Wait()
		c.quit = nil
	}
	c.hub.Leave()
	c.telemetry.Shutdown()
	return nil
}

func (*evidenceConnector) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *evidenceConnector) sheds() bool {
	return c.config.Shed && c.hub.LosslessEventExporters.Load() == 0
}

// ConsumeTraces never fails: an error would make the client send its spans again,
// and the other exporters would have them twice.
func (c *evidenceConnector) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	r := c.claimEvents(ctx, traces)
	switch {
	case r.events == 0:
	case c.durable || !c.sheds(): // a queue on disk must have the events before the client has its answer
		c.send(ctx, r.claims)
	case !c.enqueue(r):
		c.drop(ctx, noRoom, r.events)
		c.logger.Warn("Some kernel events were left out: the logs pipeline is slow, and 'max_events' of them wait for it", zap.Int("events", r.events))
	}
	return nil
}

// claimEvents takes the events of a request's spans. What it returns shares nothing with the spans.
func (c *evidenceConnector) claimEvents(ctx context.Context, traces ptrace.Traces) request {
	r, missing := request{ctx: context.WithoutCancel(ctx)}, 0
	for _, resource := range traces.ResourceSpans().All() {
		about := sync.OnceValue(func() pcommon.Resource {
			own := pcommon.NewResource()
			resource.Resource().CopyTo(own)
			return own
		})
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				root, judged := span.Attributes().Get(attr.RootCause)
				if !judged {
					continue
				}
				key := hub.SpanKey{Trace: span.TraceID(), Span: span.SpanID()}
				if evidence := c.buffer.Take(key); evidence != nil {
					taken := claim{about(), key, time.Duration(span.EndTimestamp() - span.StartTimestamp()), businessOf(span), evidence}
					r.claims, r.events = append(r.claims, taken), r.events+taken.events()
				} else if _, brief := span.Attributes().Get(attr.Brief); !brief && root.Str() != cause.Unknown.String() {
					missing++
				}
			}
		}
	}
	if missing > 0 {
		c.telemetry.EvidenceMissingSpans.Add(ctx, int64(missing))
		c.logger.Warn("Some spans came without their kernel events: causal must run in this collector, and 'max_events' must cover the time between the two")
	}
	return r
}

func (c *evidenceConnector) enqueue(r request) bool {
	if c.waiting.Add(int64(r.events)) <= int64(c.config.MaxEvents) {
		select {
		case c.requests <- r:
			return true
		default:
		}
	}
	c.waiting.Add(-int64(r.events))
	return false
}

// sendInBackground has a goroutine of its own, so that a slow logs pipeline holds up neither a client nor the timeline.
func (c *evidenceConnector) sendInBackground() {
	for stopping := false; !stopping || len(c.requests) > 0; {
		select {
		case r := <-c.requests:
			c.send(r.ctx, r.claims)
			c.waiting.Add(-int64(r.events))
		case <-c.buffer.Arrived():
			c.sendSpanless()
		case <-c.quit:
			stopping = true
			c.sendSpanless()
		}
	}
}

func (c *evidenceConnector) sendSpanless() {
	picked, omitted := c.buffer.TakeSpanless()
	for _, evidence := range picked {
		c.send(context.Background(), []claim{{resource: pcommon.NewResource(), business: pcommon.NewMap(), evidence: evidence}})
	}
	if omitted > 0 {
		c.drop(context.Background(), noRoom, omitted)
		c.logger.Warn("Some kernel events were left out: raise 'slow_events' or 'max_events', or narrow 'all_events'", zap.Int("events", omitted))
	}
}

// send passes on the events that the budget allows, those of the slowest spans first.
func (c *evidenceConnector) send(ctx context.Context, claims []claim) {
	if !c.sheds() {
		for len(claims) > 0 {
			claims = c.sendSome(ctx, claims)
		}
		return
	}
	slices.SortStableFunc(claims, func(a, b claim) int { return cmp.Compare(b.duration, a.duration) })
	for len(claims) > 0 && c.hub.ExportBudget.Allows(asyncexport.EventsFloor(claims[0].duration), 0) {
		c.hub.ExportBudget.Charge(asyncexport.CostOf(func() { claims = c.sendSome(ctx, claims) }))
	}
	shed := 0
	for _, one := range claims {
		shed += one.events()
	}
	if shed > 0 {
		c.drop(ctx, asyncexport.NoCPU, shed)
		c.logger.Warn("Keeping all evidence would take over a tenth of the collector's CPUs, so the kernel events of the least slow spans are left out", zap.Int("events", shed))
	}
}

// sendSome sends the events of the first claims, and returns the rest.
func (c *evidenceConnector) sendSome(ctx context.Context, claims []claim) []claim {
	records, events := newStreams(), 0
	for ; len(claims) > 0 && events < sendEvents; claims = claims[1:] {
		appendRecords(records, claims[0])
		events += claims[0].events()
	}
	if events > 0 {
		if err := c.next.ConsumeLogs(ctx, records.logs); err != nil {
			c.logger.Warn("The logs pipeline refused kernel events", zap.Error(err))
		}
	}
	return claims
}

func (c *evidenceConnector) drop(ctx context.Context, reason string, events int) {
	c.telemetry.EvidenceDroppedEvents.Add(ctx, int64(events), metric.WithAttributes(attribute.String("reason", reason)))
}
