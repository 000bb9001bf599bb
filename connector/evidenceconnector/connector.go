package evidenceconnector

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/underspan/underspan/connector/evidenceconnector/internal/metadata"
	"github.com/underspan/underspan/internal/attr"
	"github.com/underspan/underspan/internal/cause"
	"github.com/underspan/underspan/internal/evidence"
	"github.com/underspan/underspan/internal/seldom"
)

type evidenceConnector struct {
	config    *Config
	logger    *zap.Logger
	telemetry *metadata.TelemetryBuilder
	next      consumer.Logs
	locker    *evidence.Locker
}

func (c *evidenceConnector) Start(context.Context, component.Host) error {
	c.logger = seldom.Logger(c.logger)
	c.locker = evidence.Open(c.config.MaxEvents)
	return nil
}

func (c *evidenceConnector) Shutdown(context.Context) error {
	c.telemetry.Shutdown()
	if c.locker != nil {
		c.locker.Close()
	}
	return nil
}

func (*evidenceConnector) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces never fails: an error would make the client send its spans again,
// and the other exporters would have them twice.
func (c *evidenceConnector) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	logs, missing := plog.NewLogs(), 0
	for _, resource := range traces.ResourceSpans().All() {
		records := plog.NewLogRecordSlice()
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				root, judged := span.Attributes().Get(attr.RootCause)
				if !judged {
					continue
				}
				if file := c.locker.Take(evidence.Key{Trace: span.TraceID(), Span: span.SpanID()}); file != nil {
					appendRecords(records, span, file)
				} else if root.Str() != cause.Unknown.String() {
					missing++
				}
			}
		}
		if records.Len() > 0 {
			out := logs.ResourceLogs().AppendEmpty()
			resource.Resource().CopyTo(out.Resource())
			scope := out.ScopeLogs().AppendEmpty()
			scope.Scope().SetName(scopeName)
			records.MoveAndAppendTo(scope.LogRecords())
		}
	}
	if missing > 0 {
		c.telemetry.EvidenceMissingSpans.Add(ctx, int64(missing))
		c.logger.Warn("Some spans came without their kernel events: causal must run in this collector, and 'max_events' must cover the time between the two")
	}
	if logs.ResourceLogs().Len() == 0 {
		return nil
	}
	if err := c.next.ConsumeLogs(ctx, logs); err != nil {
		c.logger.Warn("The logs pipeline refused kernel events", zap.Error(err))
	}
	return nil
}
