package metrics

import (
	"context"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/pmetric"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/receiver/ebpfreceiver"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// point is the latest point of a series. A sum or a gauge has only the field sum.
type point struct {
	name       string
	attributes map[string]any
	sum, count float64
	median     float64
}

// reading is the points of one collection.
type reading struct {
	at     time.Time
	points []point
}

// find adds up the series of a metric that have some attributes, given as "key=value".
func (r reading) find(name string, with ...string) (total point, series int) {
	for _, p := range r.points {
		if p.name == name && !slices.ContainsFunc(with, func(pair string) bool {
			key, value, _ := strings.Cut(pair, "=")
			return p.attributes[key] != value
		}) {
			total, series = point{name, p.attributes, total.sum + p.sum, total.count + p.count, p.median}, series+1
		}
	}
	return total, series
}

// sink is a receiver that watches the test's children, and what it has sent.
type sink struct {
	mu           sync.Mutex
	last, coming reading
}

func watch(t *testing.T, withTraces bool, keys map[string]any) *sink {
	t.Helper()
	harness.Need(t)
	factory, s := ebpfreceiver.NewFactory(), &sink{}
	config, settings := factory.CreateDefaultConfig(), receivertest.NewNopSettings(factory.Type())
	all := map[string]any{"targets::pids": []int{os.Getpid()}, "control::enabled": false, "overhead_budget": "100%", "metrics::interval": "1s", "buffer_kib": 65536}
	maps.Copy(all, keys)
	require.NoError(t, confmap.NewFromStringMap(all).Unmarshal(config))
	core, warnings := observer.New(zap.WarnLevel)
	settings.Logger = zap.New(core)
	next, err := consumer.NewMetrics(s.take)
	require.NoError(t, err)
	receiver, err := factory.CreateMetrics(t.Context(), settings, config, next)
	require.NoError(t, err)
	if withTraces {
		traces, err := factory.CreateTraces(t.Context(), settings, config, consumertest.NewNop())
		require.NoError(t, err)
		require.NoError(t, traces.Start(t.Context(), componenttest.NewNopHost()))
	}
	require.NoError(t, receiver.Start(t.Context(), componenttest.NewNopHost()))
	t.Cleanup(func() {
		assert.NoError(t, receiver.Shutdown(context.Background()))
		// A Go program, such as this one, is read as it runs, and one reading can meet a list that is growing.
		for _, warning := range warnings.FilterMessageSnippet("Some metrics").All() {
			assert.Regexp(t, "^the Go runtime of pid [^\n]*$", warning.ContextMap()["reason"])
		}
	})
	require.Empty(t, warnings.FilterMessageSnippet("probes").All())
	return s
}

func (s *sink) take(_ context.Context, batch pmetric.Metrics) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	add := func(m pmetric.Metric, p interface {
		Attributes() pcommon.Map
		Timestamp() pcommon.Timestamp
		Flags() pmetric.DataPointFlags
	}, sum, count, median float64) {
		s.coming.at = p.Timestamp().AsTime()
		if !p.Flags().NoRecordedValue() {
			s.coming.points = append(s.coming.points, point{m.Name(), p.Attributes().AsRaw(), sum, count, median})
		}
	}
	for _, resource := range batch.ResourceMetrics().All() {
		for _, m := range resource.ScopeMetrics().At(0).Metrics().All() {
			switch m.Type() {
			case pmetric.MetricTypeExponentialHistogram:
				for _, p := range m.ExponentialHistogram().DataPoints().All() {
					add(m, p, p.Sum(), float64(p.Count()), medianOf(p))
				}
			case pmetric.MetricTypeSum:
				for _, p := range m.Sum().DataPoints().All() {
					add(m, p, p.DoubleValue()+float64(p.IntValue()), 0, 0)
				}
			default:
				for _, p := range m.Gauge().DataPoints().All() {
					add(m, p, p.DoubleValue(), 0, 0)
				}
			}
		}
	}
	if _, groups := s.coming.find("kernel.probe.coverage"); groups > 0 { // the last batch of a collection
		s.last, s.coming = s.coming, reading{}
	}
	return nil
}

// medianOf is the middle of the median's bucket.
func medianOf(p pmetric.ExponentialHistogramDataPoint) float64 {
	below := p.ZeroCount()
	for i, n := range p.Positive().BucketCounts().All() {
		if 2*below > p.Count() {
			break
		}
		below += n
		if 2*below > p.Count() {
			return math.Exp2(math.Ldexp(float64(int(p.Positive().Offset())+i)+0.5, -int(p.Scale())))
		}
	}
	return 0
}

// after returns a collection that began after a time.
func (s *sink) after(t *testing.T, when time.Time) reading {
	t.Helper()
	current := func() reading {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.last
	}
	require.Eventually(t, func() bool { return current().at.After(when) }, harness.MaxWait, 10*time.Millisecond)
	return current()
}
