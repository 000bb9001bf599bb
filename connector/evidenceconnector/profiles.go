package evidenceconnector

import (
	"context"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/otlpform"
	"github.com/underspan/underspan/internal/hub/evidence"
	"github.com/underspan/underspan/internal/model/profile"
)

// profilesConnector sends each slow span's own samples, linked to it, under its resource.
type profilesConnector struct {
	config *Config
	logger *zap.Logger
	next   xconsumer.Profiles
	locker *evidence.Locker
}

func (c *profilesConnector) Start(context.Context, component.Host) error {
	c.locker = evidence.Open(c.config.MaxEvents, follow.Survey{})
	return nil
}

func (c *profilesConnector) Shutdown(context.Context) error {
	if c.locker != nil {
		c.locker.Close()
	}
	return nil
}

func (*profilesConnector) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

// ConsumeTraces never fails, so that the client does not send its spans again.
func (c *profilesConnector) ConsumeTraces(ctx context.Context, traces ptrace.Traces) error {
	batch := otlpform.NewProfiles()
	for _, resource := range traces.ResourceSpans().All() {
		var to *pprofile.ScopeProfiles
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				file := c.locker.Take(evidence.Key{Trace: span.TraceID(), Span: span.SpanID()})
				if file == nil || len(file.Samples) == 0 {
					continue
				} else if to == nil {
					about, profiles := batch.Resource()
					resource.Resource().CopyTo(about)
					to = &profiles
				}
				start := span.StartTimestamp().AsTime()
				own := profile.Profile{Start: start, Duration: span.EndTimestamp().AsTime().Sub(start), Samples: file.Samples}
				batch.Append(*to, &own, batch.Link(span.TraceID(), span.SpanID()))
			}
		}
	}
	if batch.ResourceProfiles().Len() > 0 {
		if err := c.next.ConsumeProfiles(ctx, batch.Profiles); err != nil {
			c.logger.Warn("The profiles pipeline refused the samples of slow spans", zap.Error(err))
		}
	}
	return nil
}
