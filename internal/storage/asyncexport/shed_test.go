package asyncexport

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/domain"
	"github.com/underspan/underspan/internal/storage/rows"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

// stoppedClock makes the process's budget one for a CPU, which only the test refills.
func stoppedClock(t *testing.T) *time.Time {
	now, before := time.Now(), CPU
	CPU = NewBudget(func() time.Time { return now }, func() float64 { return 1 })
	t.Cleanup(func() { CPU = before })
	return &now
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
	now, s := stoppedClock(t), newShedder(CPU)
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
	assert.LessOrEqual(t, s.priceOf(all), (seconds*time.Second+burst)/10)
}

func TestWithinARequestTheSlowestAreKept(t *testing.T) {
	stoppedClock(t)
	s := newShedder(CPU)
	s.price = burst / 10 / 6 // two traces of three spans empty the budget
	traces := tracesOf(requestOf(0, time.Hour, ""), requestOf(1, time.Second, "sleep"), requestOf(2, 3*time.Second, "sleep"), requestOf(3, 2*time.Second, "sleep"))
	chosen, spans := s.admitTraces(traces, 0, 12)
	assert.Equal(t, []any{6, true, true}, []any{spans, chosen[st.TraceID(2)], chosen[st.TraceID(3)]})
}

func TestTheSampleIsNotShedByDuration(t *testing.T) {
	stoppedClock(t)
	CPU.Charge(burst / 10 * 63 / 100)
	traces := tracesOf(requestOf(0, time.Second, ""), requestOf(1, 5*time.Millisecond, ""))
	traces.ResourceSpans().At(1).ScopeSpans().At(0).Spans().At(0).Attributes().PutInt(attr.Sample, 64)
	chosen, _ := newShedder(CPU).admitTraces(traces, 0, 6)
	assert.Equal(t, []bool{false, true}, []bool{chosen[st.TraceID(0)], chosen[st.TraceID(1)]})
}

func TestWritesAreChargedWhatTheyCost(t *testing.T) {
	stoppedClock(t)
	s := newShedder(CPU)
	s.price = 200 * time.Microsecond
	require.True(t, s.admit(exportedEvents, 2000))
	require.Error(t, s.write(2000, func() error { return errors.New("down") }))
	require.False(t, CPU.Allows(exportedEvents, 0))
	require.NoError(t, s.write(2000, func() error { return nil }))
	assert.True(t, CPU.Allows(0.9, 0), "the price was not given back")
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
func (d *database) export(t *testing.T, keys map[string]any) (wantedEveryEvent bool) {
	config, settings, sink := DefaultConfig(), exportertest.NewNopSettings(component.MustNewType("test")), Sink{Write: d.write, Refused: d}
	require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(&config))
	d.counts = map[string]int{}
	traces, err := Traces(t.Context(), settings, &config, sink)
	require.NoError(t, err)
	logs, err := Logs(t.Context(), settings, &config, sink)
	require.NoError(t, err)
	require.NoError(t, errors.Join(traces.Start(t.Context(), componenttest.NewNopHost()), logs.Start(t.Context(), componenttest.NewNopHost())))
	for piece := range rows.RecordingLogs(&pb.Recording{Id: "a", Bytes: 1}, []byte{1}, time.Now()) {
		require.NoError(t, logs.ConsumeLogs(t.Context(), piece))
	}
	for n := range 10 {
		sample := st.NewSample(st.Usual(n, time.Now()))
		require.NoError(t, errors.Join(traces.ConsumeTraces(t.Context(), sample.Traces), logs.ConsumeLogs(t.Context(), sample.Logs)))
	}
	wantedEveryEvent = CPU.WantsEveryEvent()
	_, _ = traces.Shutdown(t.Context()), logs.Shutdown(t.Context()) // they fail if the database is down
	assert.False(t, CPU.WantsEveryEvent())
	return wantedEveryEvent
}

func TestOnlyThoseWhoAskedForNoLossAreSpared(t *testing.T) {
	stoppedClock(t)
	CPU.Charge(time.Hour)
	var d database
	assert.False(t, d.export(t, nil))
	assert.Equal(t, map[string]int{NoCPU: 60, "written": 1}, d.counts)
	for _, keys := range []map[string]any{
		{"shed": false}, {"sending_queue::block_on_overflow": true}, {"sending_queue::enabled": false},
		{"sending_queue::wait_for_result": true, "sending_queue::batch::min_size": 1},
	} {
		assert.True(t, d.export(t, keys))
		assert.Equal(t, map[string]int{"written": 61}, d.counts, keys)
	}
	onDisk := DefaultConfig()
	onDisk.Queue.Get().StorageID = &component.ID{}
	assert.False(t, onDisk.sheds())
}

func TestEveryRowThatFindsTheQueueFullIsCounted(t *testing.T) {
	stoppedClock(t)
	d := database{down: errors.New("down")}
	d.export(t, map[string]any{"sending_queue::sizer": "requests", "sending_queue::queue_size": 2})
	assert.Equal(t, map[string]int{QueueFull: 3*8 + 3*9}, d.counts)
}

func TestTheLeastQuotaCounts(t *testing.T) {
	for want, files := range map[float64]map[string]string{
		4: {"proc/self/cgroup": "0::/a\n", "sys/fs/cgroup/a/cpu.max": "max 100000\n"},
		2: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/cpu.max": "200000 100000\n"},
		0.5: {
			"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/cpu.max": "300000 100000\n", "sys/fs/cgroup/a/cpu.max": "50000 100000\n",
		},
		0.25: {
			"proc/self/cgroup": "3:cpuset:/\n2:cpu,cpuacct:/a\n", "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "-1\n",
			"sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us": "25000\n", "sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us": "100000\n",
		},
	} {
		root := fstest.MapFS{}
		for name, content := range files {
			root[name] = &fstest.MapFile{Data: []byte(content)}
		}
		assert.InDelta(t, want, withinQuota(root, 4), 0)
	}
}

func FuzzQuota(f *testing.F) {
	f.Add([]byte("0::/a/../..\n"), []byte("50000 100000\n"))
	f.Fuzz(func(t *testing.T, cgroup, limit []byte) {
		cpus := withinQuota(fstest.MapFS{"proc/self/cgroup": {Data: cgroup}, "sys/fs/cgroup/cpu.max": {Data: limit}}, 4)
		assert.True(t, cpus > 0 && cpus <= 4, cpus)
	})
}

func TestOnlyTheDefaultQueueIsSmallerForEvents(t *testing.T) {
	for want, keys := range map[int64]map[string]any{8 << 20: nil, 16 << 20: {"shed": false}, 32 << 20: {"sending_queue::queue_size": 32 << 20}} {
		config := DefaultConfig()
		require.NoError(t, confmap.NewFromStringMap(keys).Unmarshal(&config))
		assert.Equal(t, want, config.forEvents().Queue.Get().QueueSize)
		assert.GreaterOrEqual(t, config.Queue.Get().QueueSize, int64(16<<20))
	}
}
