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
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/profile"
)

// profilesConnector sends each slow span's own samples, linked to it, under its resource.
type profilesConnector struct {
	config *Config
	logger *zap.Logger
	next   xconsumer.Profiles
	owner  *hub.Owner
	hub    hub.Membership
	buffer *hub.EvidenceBuffer
}

func (c *profilesConnector) Start(_ context.Context, host component.Host) error {
	c.hub = c.owner.Join(host)
	c.buffer = c.hub.Evidence.Open(c.config.MaxEvents, follow.Survey{})
	return nil
}

func (c *profilesConnector) Shutdown(context.Context) error {
	if c.buffer != nil {
		c.buffer.Close()
	}
	c.hub.Leave()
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
				evidence := c.buffer.Take(hub.SpanKey{Trace: span.TraceID(), Span: span.SpanID()})
				if evidence == nil || len(evidence.Samples) == 0 {
					continue
				} else if to == nil {
					about, profiles := batch.Resource()
					resource.Resource().CopyTo(about)
					to = &profiles
				}
				start := span.StartTimestamp().AsTime()
				own := profile.Profile{Start: start, Duration: span.EndTimestamp().AsTime().Sub(start), Samples: evidence.Samples}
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
