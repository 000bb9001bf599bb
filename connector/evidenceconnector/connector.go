package evidenceconnector

import (
	"context"
	"sync"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/underspan/underspan/connector/evidenceconnector/internal/metadata"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/evidence"
)

type evidenceConnector struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	next      consumer.Logs
	locker    *evidence.Locker
	quit      chan struct{}
	sending   sync.WaitGroup
}

func (c *evidenceConnector) Start(context.Context, component.Host) error {
	c.locker = evidence.Open(c.config.MaxEvents, c.config.survey())
	c.quit = make(chan struct{})
	c.sending.Go(c.sendStrays)
	return nil
}

func (c *evidenceConnector) Shutdown(context.Context) error {
	if c.quit != nil {
		c.locker.Close()
		close(c.quit)
		c.sending.Wait()
		c.quit = nil
	}
	c.telemetry.Shutdown()
	return nil
}

func (*evidenceConnector) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces never fails: an error would make the client send its spans again,
// and the other exporters would have them twice.
func (c *evidenceConnector) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	logs, missing := plog.NewLogs(), 0
	for _, resource := range traces.ResourceSpans().All() {
		records := newStreams(logs, resource.Resource())
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				root, judged := span.Attributes().Get(attr.RootCause)
				if !judged {
					continue
				}
				if file := c.locker.Take(evidence.Key{Trace: span.TraceID(), Span: span.SpanID()}); file != nil {
					appendRecords(records, span, file)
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
	c.send(ctx, logs)
	return nil
}

// sendStrays has a goroutine of its own, so that a slow logs pipeline never holds up the timeline.
func (c *evidenceConnector) sendStrays() {
	for stopping := false; !stopping; {
		select {
		case <-c.locker.Arrived():
		case <-c.quit:
			stopping = true
		}
		files, omitted := c.locker.TakeStrays()
		for _, file := range files {
			logs := plog.NewLogs()
			appendRecords(newStreams(logs, pcommon.NewResource()), ptrace.NewSpan(), file)
			c.send(context.Background(), logs)
		}
		if omitted > 0 {
			c.telemetry.EvidenceDroppedEvents.Add(context.Background(), int64(omitted))
			c.logger.Warn("Some kernel events were left out: raise 'slow_events' or 'max_events', or narrow 'all_events'", zap.Int("events", omitted))
		}
	}
}

func (c *evidenceConnector) send(ctx context.Context, logs plog.Logs) {
	if logs.ResourceLogs().Len() == 0 {
		return
	}
	if err := c.next.ConsumeLogs(ctx, logs); err != nil {
		c.logger.Warn("The logs pipeline refused kernel events", zap.Error(err))
	}
}
