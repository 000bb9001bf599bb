package evidenceconnector

import (
	"context"
	"os"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/storage/losttime"
)

// lostConnector sends the time that each service has lost to each root cause.
type lostConnector struct {
	config  *Config
	logger  *zap.Logger
	next    consumer.Metrics
	ledger  *losttime.Ledger
	quit    chan struct{}
	sending sync.WaitGroup
}

func (*lostConnector) Capabilities() consumer.Capabilities { return consumer.Capabilities{} }

func (c *lostConnector) Start(context.Context, component.Host) error {
	host, _ := os.Hostname() // after an error, the series only lack the host name
	c.ledger, c.quit = losttime.NewLedger(host, c.config.Metrics.MaxServices, time.Now()), make(chan struct{})
	c.sending.Go(func() {
		ticker := time.NewTicker(c.config.Metrics.Interval)
		defer ticker.Stop()
		for stopping := false; !stopping; c.send() {
			select {
			case <-ticker.C:
			case <-c.quit:
				stopping = true
			}
		}
	})
	return nil
}

func (c *lostConnector) Shutdown(context.Context) error {
	if c.quit != nil {
		close(c.quit)
		c.sending.Wait()
		c.quit = nil
	}
	return nil
}

func (c *lostConnector) ConsumeTraces(_ context.Context, traces ptrace.Traces) error {
	c.ledger.Add(traces)
	return nil
}

func (c *lostConnector) send() {
	if metrics := c.ledger.Collect(time.Now()); metrics.ResourceMetrics().Len() > 0 {
		if err := c.next.ConsumeMetrics(context.Background(), metrics); err != nil {
			c.logger.Warn("The metrics pipeline refused the time lost by cause", zap.Error(err))
		}
	}
}
