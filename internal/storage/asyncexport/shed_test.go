package asyncexport

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/storage/rows"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

// stoppedClock returns a host whose budget is a tenth of one CPU, and the clock that alone refills it.
func stoppedClock(t *testing.T) (*hubtest.Host, *time.Time) {
	host, now := hubtest.NewHost(t), time.Now()
	host.ExportBudget = cpubudget.NewBudget(0.1, func() time.Time { return now }, func() float64 { return 1 })
	return host, &now
}

func requestOf(n int, duration time.Duration, cause string) st.Request {
	r := st.Usual(n, time.Now())
	r.Duration, r.Cause = duration, cause
	return r
}

// tracesOf returns some requests that are no business events.
func tracesOf(requests ...st.Request) ptrace.Traces {
	traces := st.NewSample(requests...).Traces
	for span := range rows.WorthwhileSpans(traces, 0) {
		span.Attributes().Remove(domain.AttrEvent)
	}
	return traces
}

// Each kind of work would take 0.4 of the share, so two and a half of them fit.
func TestWhatIsWorthLeastGoesFirstAndTheRestFitsTheShare(t *testing.T) {
	host, now := stoppedClock(t)
	s := newShedder(host.ExportBudget)
	const seconds, spansPerRequest, requests = 120, 3, 4
	s.price = 40 * time.Millisecond / (10 * spansPerRequest * requests)
	samples := map[string]ptrace.Traces{}
	for name, r := range map[string]st.Request{
		"no verdict": requestOf(0, time.Minute, ""), "10ms": requestOf(0, 10*time.Millisecond, "sleep"),
		"100ms": requestOf(0, 100*time.Millisecond, "sleep"), "1s": requestOf(0, time.Second, "sleep"),
	} {
		samples[name] = ptrace.NewTraces()
		for r.N = range requests {
			tracesOf(r).ResourceSpans().MoveAndAppendTo(samples[name].ResourceSpans())
		}
	}
	all, late := 0, map[string]int{}
	for tick := range 10 * seconds {
		*now = now.Add(100 * time.Millisecond)
		if tick == 10*seconds/2 {
			clear(late)
		}
		if s.admit(exportedEvents, spansPerRequest*requests) {
			all, late["events"] = all+spansPerRequest*requests, late["events"]+1
		}
		for _, name := range []string{"no verdict", "10ms", "100ms", "1s"} {
			chosen, spans := s.admitTraces(samples[name], 0, spansPerRequest*requests)
			require.Equal(t, spans, rows.WorthwhileOf(samples[name], 0, chosen).SpanCount())
			require.Zero(t, spans%spansPerRequest, "a trace was cut")
			all, late[name] = all+spans, late[name]+spans
		}
	}
	const offered = 10 * seconds / 2 * spansPerRequest * requests
	assert.Equal(t, []int{0, 0, offered, offered}, []int{late["events"], late["no verdict"], late["100ms"], late["1s"]})
	assert.InEpsilon(t, offered/2, late["10ms"], 0.02)
	assert.LessOrEqual(t, s.priceOf(all), (seconds*time.Second+cpubudget.Burst)/10)
}

func TestWithinARequestTheSlowestAreKept(t *testing.T) {
	host, _ := stoppedClock(t)
	s := newShedder(host.ExportBudget)
	s.price = cpubudget.Burst / 10 / 6 // two traces of three spans empty the budget
	traces := tracesOf(requestOf(0, time.Hour, ""), requestOf(1, time.Second, "sleep"), requestOf(2, 3*time.Second, "sleep"), requestOf(3, 2*time.Second, "sleep"))
	chosen, spans := s.admitTraces(traces, 0, 12)
	assert.Equal(t, []any{6, true, true}, []any{spans, chosen[st.TraceID(2)], chosen[st.TraceID(3)]})
}

func TestTheSampleIsNotShedByDuration(t *testing.T) {
	host, _ := stoppedClock(t)
	host.ExportBudget.Charge(cpubudget.Burst / 10 * 63 / 100)
	traces := tracesOf(requestOf(0, time.Second, ""), requestOf(1, 5*time.Millisecond, ""))
	traces.ResourceSpans().At(1).ScopeSpans().At(0).Spans().At(0).Attributes().PutInt(attr.Sample, 64)
	chosen, _ := newShedder(host.ExportBudget).admitTraces(traces, 0, 6)
	assert.Equal(t, []bool{false, true}, []bool{chosen[st.TraceID(0)], chosen[st.TraceID(1)]})
}

func TestWritesAreChargedWhatTheyCost(t *testing.T) {
	host, _ := stoppedClock(t)
	s := newShedder(host.ExportBudget)
	s.price = 200 * time.Microsecond
	require.True(t, s.admit(exportedEvents, 2000))
	require.Error(t, s.write(2000, func() error { return errors.New("down") }))
	require.False(t, host.ExportBudget.Allows(exportedEvents, 0))
	require.NoError(t, s.write(2000, func() error { return nil }))
	assert.True(t, host.ExportBudget.Allows(0.9, 0), "the price was not given back")
	assert.InEpsilon(t, 100*time.Microsecond, s.price, 0.1)
}

// database counts what an exporter writes and refuses.
type database struct {
	noop.Int64Counter
	mu     sync.Mutex
	counts map[string]int
	down   error
}

func (d *database) Add(_ context.Context, n int64, options ...metric.AddOption) {
	d.mu.Lock()
	defer d.mu.Unlock()
	attributes := metric.NewAddConfig(options).Attributes()
	reason, _ := attributes.Value("reason")
	d.counts[reason.AsString()] += int(n)
}

func (d *database) write(_ context.Context, b *rows.Batch) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.down == nil {
		d.counts["written"] += b.Len()
	}
	return d.down
}

// export sends 10 requests of 3 spans and 3 events each, and a recording of one piece.
func (d *database) export(t *testing.T, host *hubtest.Host, keys map[string]any) (wantedEveryEvent bool) {
	config, settings, sink := DefaultConfig(), exportertest.NewNopSettings(component.MustNewType("test")), Sink{Write: d.write, Refused: d}
	require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(&config))
	d.counts = map[string]int{}
	traces, err := Traces(t.Context(), settings, new(hub.Owner), &config, sink)
	require.NoError(t, err)
	logs, err := Logs(t.Context(), settings, new(hub.Owner), &config, sink)
	require.NoError(t, err)
	require.NoError(t, errors.Join(traces.Start(t.Context(), host), logs.Start(t.Context(), host)))
	for piece := range rows.RecordingLogs(&pb.Recording{Id: "a", Bytes: 1}, []byte{1}, time.Now()) {
		require.NoError(t, logs.ConsumeLogs(t.Context(), piece))
	}
	for n := range 10 {
		sample := st.NewSample(st.Usual(n, time.Now()))
		require.NoError(t, errors.Join(traces.ConsumeTraces(t.Context(), sample.Traces), logs.ConsumeLogs(t.Context(), sample.Logs)))
	}
	wantedEveryEvent = host.LosslessEventExporters.Load() > 0
	_, _ = traces.Shutdown(t.Context()), logs.Shutdown(t.Context()) // they fail if the database is down
	assert.False(t, host.LosslessEventExporters.Load() > 0)
	return wantedEveryEvent
}

func TestOnlyThoseWhoAskedForNoLossAreSpared(t *testing.T) {
	host, _ := stoppedClock(t)
	host.ExportBudget.Charge(time.Hour)
	var d database
	assert.False(t, d.export(t, host, nil))
	assert.Equal(t, map[string]int{NoCPU: 60, "written": 1}, d.counts)
	for _, keys := range []map[string]any{
		{"shed": false}, {"sending_queue::block_on_overflow": true}, {"sending_queue::enabled": false},
		{"sending_queue::wait_for_result": true, "sending_queue::batch::min_size": 1},
	} {
		assert.True(t, d.export(t, host, keys))
		assert.Equal(t, map[string]int{"written": 61}, d.counts, keys)
	}
	onDisk := DefaultConfig()
	onDisk.Queue.Get().StorageID = &component.ID{}
	assert.False(t, onDisk.sheds())
}

func TestEveryRowThatFindsTheQueueFullIsCounted(t *testing.T) {
	host, _ := stoppedClock(t)
	d := database{down: errors.New("down")}
	d.export(t, host, map[string]any{"sending_queue::sizer": "requests", "sending_queue::queue_size": 2})
	assert.Equal(t, map[string]int{QueueFull: 3*8 + 3*9}, d.counts)
}

func TestOnlyTheDefaultQueueIsSmallerForEvents(t *testing.T) {
	for want, keys := range map[int64]map[string]any{8 << 20: nil, 16 << 20: {"shed": false}, 32 << 20: {"sending_queue::queue_size": 32 << 20}} {
		config := DefaultConfig()
		require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(&config))
		assert.Equal(t, want, config.forEvents().Queue.Get().QueueSize)
		assert.GreaterOrEqual(t, config.Queue.Get().QueueSize, int64(16<<20))
	}
}
