package ebpfreceiver

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/underspan/underspan/internal/model/timeline"
)

// observe registers the metrics that are read when they are collected.
func (c *controller) observe() error {
	with := func(key, value string) metric.ObserveOption {
		return metric.WithAttributes(attribute.String(key, value))
	}
	one := func(on bool) int64 {
		if on {
			return 1
		}
		return 0
	}
	return errors.Join(
		c.telemetry.RegisterEbpfOverheadCallback(func(_ context.Context, o metric.Float64Observer) error {
			c.mu.Lock()
			defer c.mu.Unlock()
			for _, name := range (timeline.Groups | timeline.OutsideTimeline).Names() {
				o.Observe(c.costs[timeline.DetailOf(name)], with("part", name))
			}
			o.Observe(c.costs[0], with("part", "collector"))
			return nil
		}),
		c.telemetry.RegisterEbpfProbesAttachedCallback(func(_ context.Context, o metric.Int64Observer) error {
			for _, g := range c.Status().Groups {
				o.Observe(one(g.Attached), with("group", g.Name))
			}
			return nil
		}),
		c.telemetry.RegisterEbpfShedCallback(func(_ context.Context, o metric.Int64Observer) error {
			shed := timeline.Detail(c.shed.Load())
			for _, name := range timeline.Every.Names() {
				o.Observe(one(shed&timeline.DetailOf(name) != 0), with("detail", name))
			}
			return nil
		}),
	)
}
