package causalprocessor

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

// Histories implements hub.HistoryKeeper.
func (s *sources) Histories() (list []cause.History) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	now, maxAge := time.Now(), s.config.Timeline.MaxAge
	for _, c := range s.list {
		if c.Ended() || c.hasStopped(now) {
			continue
		}
		held, possible := c.Held(), min(maxAge, c.Covered().To.Sub(c.Began()))
		// A timeline drops what is too old in batches, and what it has beyond maxAge cannot be counted on.
		list = append(list, cause.History{
			Detailed: min(held.Detailed, maxAge), All: min(held.All, maxAge), Shortfall: max(0, possible-held.All), MaxAge: maxAge,
		})
	}
	return list
}

// MemoryLimit implements hub.HistoryKeeper.
func (s *sources) MemoryLimit() int { return s.memory.size.mib << 20 }

// reportHistory has the history read whenever metrics are. Every processor reports the figures of the
// whole collector, since they all write to the same series.
func reportHistory(telemetry *metadata.TelemetryBuilder, h *hub.Hub) error {
	observing := func(observe func(cause.History, metric.Float64Observer)) metric.Float64Callback {
		return func(_ context.Context, o metric.Float64Observer) error {
			if history, ok := h.History(); ok {
				observe(history, o)
			}
			return nil
		}
	}
	return errors.Join(
		telemetry.RegisterCausalTimelineHeldCallback(observing(func(history cause.History, o metric.Float64Observer) {
			o.Observe(history.Detailed.Seconds(), metric.WithAttributes(attribute.String("history", "detailed")))
			o.Observe(history.All.Seconds(), metric.WithAttributes(attribute.String("history", "all")))
		})),
		telemetry.RegisterCausalTimelineShortfallCallback(observing(func(history cause.History, o metric.Float64Observer) {
			o.Observe(history.Shortfall.Seconds())
		})),
		telemetry.RegisterCausalTimelineMaxAgeCallback(observing(func(history cause.History, o metric.Float64Observer) {
			o.Observe(history.MaxAge.Seconds())
		})),
		telemetry.RegisterCausalMemoryLimitCallback(func(_ context.Context, o metric.Int64Observer) error {
			o.Observe(int64(h.MemoryLimit()))
			return nil
		}),
	)
}
