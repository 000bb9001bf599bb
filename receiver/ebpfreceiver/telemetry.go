package ebpfreceiver

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/underspan/underspan/internal/model/timeline"
)

// observe registers the metrics that are read when they are collected.
func (b *board) observe() error {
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
		b.telemetry.RegisterEbpfOverheadCallback(func(_ context.Context, o metric.Float64Observer) error {
			b.mu.Lock()
			defer b.mu.Unlock()
			for _, name := range (timeline.Groups | timeline.Riders).Names() {
				o.Observe(b.costs[timeline.DetailOf(name)], with("part", name))
			}
			o.Observe(b.costs[0], with("part", "collector"))
			return nil
		}),
		b.telemetry.RegisterEbpfProbesAttachedCallback(func(_ context.Context, o metric.Int64Observer) error {
			for _, g := range b.Status().Groups {
				o.Observe(one(g.Attached), with("group", g.Name))
			}
			return nil
		}),
		b.telemetry.RegisterEbpfShedCallback(func(_ context.Context, o metric.Int64Observer) error {
			shed := timeline.Detail(b.shed.Load())
			for _, name := range timeline.Every.Names() {
				o.Observe(one(shed&timeline.DetailOf(name) != 0), with("detail", name))
			}
			return nil
		}),
	)
}
