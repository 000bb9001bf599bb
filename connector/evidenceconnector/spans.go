package evidenceconnector

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/storage/rows"
)

// spansConnector passes on the spans that a store would keep.
type spansConnector struct {
	component.StartFunc
	component.ShutdownFunc
	config *Config
	logger *zap.Logger
	next   consumer.Traces
}

func (*spansConnector) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces never fails, so that a stock exporter behind it cannot hold up the pipeline's other exporters.
func (c *spansConnector) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	if kept := rows.Worthwhile(traces, c.config.KeepAbove); kept.ResourceSpans().Len() > 0 {
		if err := c.next.ConsumeTraces(ctx, kept); err != nil {
			c.logger.Warn("The traces pipeline refused explained spans", zap.Error(err))
		}
	}
	return nil
}
