package causalprocessor

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/underspan/underspan/internal/causal/delivery"
	"github.com/underspan/underspan/internal/host/kube"
	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

const (
	us = time.Microsecond
	ms = time.Millisecond
)

// rig is a started processor. It stands for the receiver before it too.
type rig struct {
	processor.Traces
	t       testing.TB
	factory *factory
	host    *hubtest.Host
	// sources are those of the processor.
	sources *sources
	// origin is the source id under which the rig is among the receivers of the hub.
	origin  string
	out     []ptrace.Traces
	flushed chan struct{}
}

func newRig(t testing.TB, changes ...func(*Config)) *rig {
	config := createDefaultConfig().(*Config)
	config.MaxWait, config.CPUBudget, config.Delivery.RequestBytes = 0, 1, delivery.NoLimit.Bytes
	for _, change := range changes {
		change(config)
	}
	return rigOf(t, NewFactory().(*factory), hubtest.NewHost(t), config)
}

func explainingAll(c *Config) { c.ExplainAll = true }

func rigOf(t testing.TB, f *factory, host *hubtest.Host, config *Config) *rig {
	r := &rig{t: t, factory: f, host: host, origin: rand.Text(), flushed: make(chan struct{}, 1)}
	host.Receivers.Add(r.origin, r)
	next, err := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error {
		r.out = append(r.out, traces)
		return nil
	})
	require.NoError(t, err)
	r.Traces, err = f.CreateTraces(t.Context(), processortest.NewNopSettings(metadata.Type), config, next)
	require.NoError(t, err)
	require.NoError(t, r.Start(t.Context(), host))
	r.sources = f.shared.byConfig[config]
	t.Cleanup(func() { require.NoError(t, r.Shutdown(context.Background())) })
	return r
}

func (*rig) Charge(time.Duration)                        {}
func (*rig) WantShortSpans()                             {}
func (*rig) MarkTraced(record.PID, record.Time)          {}
func (*rig) NameService(record.PID, record.Time, string) {}
func (*rig) Sampler() *sampler.Sampler                   { return nil }
func (*rig) Pods() *kube.Node                            { return nil }

func (r *rig) Flush() {
	select {
	case r.flushed <- struct{}{}:
	default:
	}
}

func (r *rig) feed(c timeline.Chunk) *rig {
	require.NoError(r.t, r.ConsumeTraces(envelope.WithOrigin(r.t.Context(), r.origin), envelope.Wrap(c)))
	return r
}

// send returns the spans that leave, which must be all that left since the last call.
func (r *rig) send(traces ptrace.Traces) []ptrace.Span {
	require.NoError(r.t, r.ConsumeTraces(r.t.Context(), traces))
	require.Len(r.t, r.out, 1)
	defer func() { r.out = r.out[:0] }()
	return spansOf(r.out[0])
}

func spansOf(traces ptrace.Traces) (list []ptrace.Span) {
	for _, resource := range traces.ResourceSpans().All() {
		for _, scope := range resource.ScopeSpans().All() {
			for _, span := range scope.Spans().All() {
				list = append(list, span)
			}
		}
	}
	return list
}

type times struct{ start, end int64 }

func between(from, to time.Duration) times { return times{tt.New().Wall(from), tt.New().Wall(to)} }

// batch returns spans of one process, each in a trace of its own.
func batch(pid any, list ...times) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	if err := resource.Resource().Attributes().FromRaw(map[string]any{"process.pid": pid}); err != nil {
		panic(err)
	}
	spans := resource.ScopeSpans().AppendEmpty().Spans()
	for i, at := range list {
		span, id := spans.AppendEmpty(), binary.BigEndian.AppendUint64(make([]byte, 8), uint64(i+1))
		span.SetName("charge")
		span.SetTraceID(pcommon.TraceID(id))
		span.SetSpanID(pcommon.SpanID(id[8:]))
		span.SetStartTimestamp(pcommon.Timestamp(at.start))
		span.SetEndTimestamp(pcommon.Timestamp(at.end))
		span.Attributes().PutStr("http.route", "/charge")
	}
	return traces
}

func clone(traces ptrace.Traces) ptrace.Traces {
	c := ptrace.NewTraces()
	traces.CopyTo(c)
	return c
}

func get(span ptrace.Span, key string) any { return span.Attributes().AsRaw()[key] }

// slowSync is a timeline in which the span slow waits 38 ms for an fsync.
func slowSync(b *tt.Builder) timeline.Chunk {
	b.Thread(10, 11).Name(1, "/data/wal").Work(2*ms, tt.Work{Calls: []tt.Call{{Syscall: "fsync", Count: 2}}}).
		Wait(38*ms, tt.Wait{Syscall: "fsync", Flags: record.IOWait, Kind: record.File, Object: 1, FD: 6}).Run(2 * ms)
	return b.Chunk(time.Second)
}

var slow = between(ms, 41*ms)

// The names are spelled out, because users script against them.
func TestASlowSpanGains(t *testing.T) {
	for _, pid := range []any{10, "10", 10.0} {
		spans := newRig(t).feed(slowSync(tt.New())).send(batch(pid, slow))
		assert.Equal(t, map[string]any{
			"http.route":  "/charge",
			"kernel.host": "node-1", "causal.join": "timing", "kernel.pid": int64(10), "kernel.tid": int64(11),
			"kernel.time.user_ms": 2.0, "kernel.time.disk_ms": 38.0, "kernel.time.unattributed_ms": 0.0,
			"kernel.syscall.count": int64(1), "kernel.syscall.top": []any{"fsync x1 38.000ms"},
			"causal.root_cause": "disk.sync", "causal.wait": "disk.sync", "causal.chain": []any{"disk.sync"},
			"causal.impact_ms": 38.0, "causal.confidence": 0.99, "causal.resource": "/data/wal",
			"causal.summary": "38 of 40 ms: waited for fsync to reach the disk, on /data/wal",
		}, spans[0].Attributes().AsRaw())
	}
}

func TestExplainAbove(t *testing.T) {
	for above, want := range map[time.Duration]any{40 * ms: "disk.sync", 40*ms + 1: nil} {
		span := newRig(t, explainingAll, func(c *Config) { c.ExplainAbove = above }).feed(slowSync(tt.New())).send(batch(10, slow))[0]
		assert.Equal(t, []any{want, 38.0}, []any{get(span, "causal.root_cause"), get(span, "kernel.time.disk_ms")})
	}
}

func TestSpansLeaveUntouched(t *testing.T) {
	in := batch(10, slow, between(ms/2, ms), times{})
	for _, span := range spansOf(in) {
		span.SetKind(ptrace.SpanKindServer)
		span.TraceState().FromRaw("ot=th:8")
		span.Status().SetMessage("declined")
		span.Events().AppendEmpty().SetName("retry")
		span.Links().AppendEmpty().SetSpanID(pcommon.SpanID{7})
	}
	spansOf(in)[1].SetName(envelope.SpanName)
	in.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty()
	want, r := clone(in), newRig(t).feed(slowSync(tt.New()))
	require.Len(t, r.send(in), 4)

	explained := clone(in)
	r.send(explained)
	assert.Equal(t, in, explained, "a second collector adds nothing")

	in.ResourceSpans().At(0).ScopeSpans().RemoveIf(func(s ptrace.ScopeSpans) bool { return s.Scope().Name() == "underspan" })
	for _, span := range spansOf(in) {
		span.Attributes().RemoveIf(func(key string, _ pcommon.Value) bool {
			return strings.HasPrefix(key, "kernel.") || strings.HasPrefix(key, "causal.")
		})
	}
	assert.Equal(t, want, in)
}

func assertUnjoined(t *testing.T, reason string, spans []ptrace.Span) {
	t.Helper()
	require.Len(t, spans, 1)
	assert.Equal(t, map[string]any{"http.route": "/charge",
		"causal.join": "none", "causal.unexplained": reason, "causal.confidence": 0.0}, spans[0].Attributes().AsRaw())
}

func TestSpansThatJoinNothing(t *testing.T) {
	assertUnjoined(t, "no_probes", newRig(t).send(batch(10, slow)))
	r := newRig(t, explainingAll).feed(slowSync(tt.New()))
	for _, at := range []times{{}, {slow.end, slow.start}, {1, 2}, {-2, -1}, {slow.start, math.MaxInt64}, between(time.Hour, 2*time.Hour)} {
		assertUnjoined(t, "expired", r.send(batch(10, at)))
	}
	for _, pid := range []any{99, -10, "ten", math.NaN(), true, nil} {
		assertUnjoined(t, "not_watched", r.send(batch(pid, slow)))
	}
}

func TestTrust(t *testing.T) {
	mixed := func(version int64) ptrace.Traces {
		traces := envelope.Wrap(slowSync(tt.New()))
		spansOf(traces)[0].Attributes().PutInt("kernel.timeline.version", version)
		batch(10, slow).ResourceSpans().MoveAndAppendTo(traces.ResourceSpans())
		return traces
	}
	trusting := func(c *Config) { c.Timeline.TrustRemote, c.KernelSpans.Enabled = true, false }
	assertUnjoined(t, "no_probes", newRig(t).send(mixed(1)))
	assertUnjoined(t, "no_probes", newRig(t, trusting).send(mixed(2)))
	spans := newRig(t, trusting).send(mixed(1))
	require.Len(t, spans, 1)
	assert.Equal(t, "disk.sync", get(spans[0], "causal.root_cause"))

	b := tt.New()
	r := newRig(t).feed(b.Chunk(0))
	require.NoError(t, r.ConsumeTraces(t.Context(), envelope.Wrap(slowSync(b))))
	assert.Empty(t, r.out, "neither a real timeline nor a forged one is forwarded")
	assertUnjoined(t, "gap", r.send(batch(10, slow)))
}

func TestAGatewayChoosesTheTimelineByHost(t *testing.T) {
	r, other := newRig(t, func(c *Config) { c.Timeline.TrustRemote = true }), tt.New()
	other.Source.ID, other.Source.Host = "source-2", "node-2"
	other.Unannounced(10, 10).Task(tt.Task{Host: "node-2"}).Run(50 * ms)
	for _, c := range []timeline.Chunk{slowSync(tt.New()), other.Chunk(time.Second)} {
		require.NoError(t, r.ConsumeTraces(t.Context(), envelope.Wrap(c)))
	}
	for host, want := range map[string]any{tt.Host: "disk.sync", "node-2": "cpu.user", "node-3": nil, "": nil} {
		in := batch(10, slow)
		in.ResourceSpans().At(0).Resource().Attributes().PutStr("host.name", host)
		assert.Equal(t, want, get(r.send(in)[0], "causal.root_cause"), host)
	}
}

func TestPipelinesShareATimeline(t *testing.T) {
	first := newRig(t).feed(slowSync(tt.New()))
	second := rigOf(t, first.factory, first.host, first.sources.config)
	assert.Equal(t, "disk.sync", get(second.send(batch(10, slow))[0], "causal.root_cause"))
}

func TestAChunkFromAnotherCollectorsReceiverIsNotTrusted(t *testing.T) {
	ours, theirs := newRig(t), newRig(t)
	require.NoError(t, ours.ConsumeTraces(envelope.WithOrigin(t.Context(), theirs.origin), envelope.Wrap(slowSync(tt.New()))))
	assert.Equal(t, "no_probes", get(ours.send(batch(10, slow))[0], "causal.unexplained"))
}

func TestKernelSpans(t *testing.T) {
	b := tt.New()
	th := b.Thread(10, 10).Name(1, "/data/wal").Name(2, "/data/index").Run(2 * ms)
	for n := range 12 {
		th.Wait(10*ms, tt.Wait{Syscall: "fsync", Kind: record.File, Object: 1}).Run(3*ms).
			Wait(5*ms, tt.Wait{Syscall: "fsync", Kind: record.File, Object: 2}).Run(3*ms).
			Wait(ms, tt.Wait{Syscall: "fsync", Kind: record.File, Object: record.Object(3 + n)}).Run(3 * ms)
	}
	th.Sleep(20 * ms).Run(2 * ms)
	chunk, whole := b.Chunk(time.Second), between(ms, th.Now-ms)
	all := [][]any{
		{"disk.sync fsync", "/data/wal", int64(12), 120.0}, {"disk.sync fsync", "/data/index", int64(12), 60.0},
		{"disk.sync fsync", nil, int64(12), 12.0}, {"sleep", nil, int64(1), 20.0},
	}
	for name, c := range map[string]struct {
		change func(*Config)
		want   [][]any
	}{
		"like waits are folded": {func(*Config) {}, all},
		"max_per_span":          {func(c *Config) { c.KernelSpans.MaxPerSpan = 2 }, all[:2]},
		"min_duration":          {func(c *Config) { c.KernelSpans.MinDuration = 18 * ms }, [][]any{all[0], all[1], all[3]}},
		"enabled":               {func(c *Config) { c.KernelSpans.Enabled = false }, nil},
	} {
		spans := newRig(t, c.change).feed(chunk).send(batch(10, whole))
		parent, ids := spans[0], map[pcommon.SpanID]bool{}
		var got [][]any
		for _, child := range spans[1:] {
			assert.Equal(t, []any{parent.TraceID(), parent.SpanID()}, []any{child.TraceID(), child.ParentSpanID()})
			assertInside(t, parent, child)
			got = append(got, []any{child.Name(), get(child, "causal.resource"), get(child, "kernel.wait.count"), get(child, "kernel.wait.total_ms")})
			ids[child.SpanID()] = true
		}
		assert.Equal(t, c.want, got, name)
		assert.Len(t, ids, len(c.want))
	}
}

func assertInside(t *testing.T, parent, child ptrace.Span) {
	t.Helper()
	order := []pcommon.Timestamp{parent.StartTimestamp(), child.StartTimestamp(), child.EndTimestamp(), parent.EndTimestamp()}
	assert.True(t, slices.IsSorted(order), order)
}

func TestAWaitIsSaidOnce(t *testing.T) {
	// Each is the position of the parent of: a request, two layers of middleware, and the write that waited.
	for name, parents := range map[string][]int{"nested": {-1, 0, 1, 2}, "side by side": {-1, 0, 0, 0}} {
		for _, writeIsEarlier := range []bool{false, name == "nested"} {
			in := batch(10, slow, between(1100*us, 40900*us), between(1200*us, 40800*us), between(1500*us, 40500*us))
			spans, r := spansOf(in), newRig(t).feed(slowSync(tt.New()))
			for i, parent := range parents[1:] {
				spans[i+1].SetTraceID(spans[0].TraceID())
				spans[i+1].SetParentSpanID(spans[parent].SpanID())
			}
			write := spans[3].SpanID()
			var first []ptrace.Span
			if writeIsEarlier {
				earlier := clone(in)
				earlier.ResourceSpans().At(0).ScopeSpans().At(0).Spans().RemoveIf(func(s ptrace.Span) bool { return s.SpanID() != write })
				in.ResourceSpans().At(0).ScopeSpans().At(0).Spans().RemoveIf(func(s ptrace.Span) bool { return s.SpanID() == write })
				first = r.send(earlier)
			}
			spans = append(r.send(in), first...)
			require.Len(t, spans, 5, name)
			assert.Equal(t, write, spans[4].ParentSpanID(), name)
			for i, span := range spans[:4] {
				isBetween := i == 1 || i == 2
				assert.Equal(t, []any{"disk.sync", 38.0}, []any{get(span, "causal.root_cause"), get(span, "kernel.time.disk_ms")}, name)
				assert.Equal(t, []bool{isBetween, isBetween}, []bool{get(span, "causal.brief") == true, get(span, "causal.summary") == nil}, name)
			}
		}
	}
}

func TestWaitingForTheWatermark(t *testing.T) {
	patient := func(c *Config) { c.MaxWait = time.Hour }
	t.Run("the timeline catches up", func(t *testing.T) {
		b, in, done := tt.New(), batch(10, slow), make(chan error)
		r := newRig(t, patient).feed(b.Chunk(0))
		go func() { done <- r.ConsumeTraces(t.Context(), in) }()
		<-r.flushed
		r.feed(slowSync(b))
		require.NoError(t, <-done)
		assert.Equal(t, "disk.sync", get(spansOf(in)[0], "causal.root_cause"))
	})
	t.Run("it does not", func(t *testing.T) {
		r := newRig(t, func(c *Config) { c.MaxWait = ms }).feed(tt.New().Chunk(0))
		assertUnjoined(t, "gap", r.send(batch(10, slow)))
	})
	t.Run("the receiver has stopped", func(t *testing.T) {
		last := tt.New().Chunk(0)
		last.Last = true
		r := newRig(t, patient).feed(last)
		assertUnjoined(t, "gap", r.send(batch(10, slow)))
		assert.Empty(t, r.flushed)
	})
}

func FuzzProcessor(f *testing.F) {
	f.Add(tt.Sample(), uint8(10), int64(ms/2), int64(39*ms), int64(2*ms), int64(30*ms), uint8(0))
	f.Add(tt.Sample(), uint8(10), int64(-137), int64(39*ms), int64(32*ms), int64(7*ms), uint8(2))
	f.Add(tt.Sample(), uint8(20), int64(ms), int64(30*ms), int64(0), int64(0), uint8(3))
	f.Fuzz(func(t *testing.T, records []byte, pid uint8, from, length, otherFrom, otherLength int64, kind uint8) {
		chunk := tt.New().Chunk(time.Second)
		chunk.Records = records
		in := batch(int(pid), between(time.Duration(from), time.Duration(from+length)), between(time.Duration(otherFrom), time.Duration(otherFrom+otherLength)))
		for _, span := range spansOf(in) {
			span.SetKind(ptrace.SpanKind(kind % 4))
			span.Attributes().PutInt("client.port", 40000)
		}
		spans := newRig(t, explainingAll).feed(chunk).send(in)
		for _, span := range spans[:2] {
			var sum float64
			for key, value := range span.Attributes().All() {
				require.True(t, len(value.Str()) < 256 && utf8.ValidString(value.Str()), key)
				if strings.HasPrefix(key, "kernel.time.") {
					require.GreaterOrEqual(t, value.Double(), 0.0, key)
					sum += value.Double()
				}
			}
			if get(span, "causal.join") == "none" {
				require.NotEmpty(t, get(span, "causal.unexplained"))
			} else {
				require.InDelta(t, float64(span.EndTimestamp()-span.StartTimestamp())/1e6, sum, 1e-7)
			}
		}
		for _, child := range spans[2:] {
			assertInside(t, spans[child.ParentSpanID()[7]-1], child)
		}
	})
}

// requests writes 512 requests that each wait once, on eight threads.
func requests(b *tt.Builder, wait time.Duration, untimed bool) (timeline.Chunk, []times) {
	var list []times
	for n := range 8 {
		th := b.Thread(10, record.TID(10+n)).Name(1, "/data/wal").At(time.Duration(n) * 110 * us)
		for range 64 {
			from := th.Now
			th.Work(50*us, tt.Work{System: 10 * us, Untimed: untimed, Calls: []tt.Call{{Syscall: "read", Count: 2, FD: 5, OnCPU: 10 * us}}}).
				Wait(wait, tt.Wait{Syscall: "fsync", Kind: record.File, Object: 1}).Run(50 * us)
			list = append(list, between(from+10*us, th.Now-10*us))
			th.Sleep(900 * us)
		}
	}
	return b.Chunk(max(2*time.Second, 80*wait)), list
}

func BenchmarkSpans(b *testing.B) {
	for _, c := range []struct {
		name, join string
		pid        int
		wait       time.Duration
		all        bool
	}{
		{"healthy", "", 10, ms, false}, {"slow", "timing", 10, 100 * ms, false}, {"unjoined", "", 99, ms, false},
		{"short with explain_all", "timing", 10, ms, true}, {"slow with explain_all", "timing", 10, 100 * ms, true},
	} {
		b.Run(c.name, func(b *testing.B) {
			chunk, list := requests(tt.New(), c.wait, true) // the syscall probes are off, as they are at any such rate
			r, in := newRig(b, func(config *Config) { config.ExplainAll = c.all }).feed(chunk), batch(c.pid, list...)
			join, _ := get(r.send(clone(in))[0], "causal.join").(string)
			require.Equal(b, c.join, join)
			b.ReportAllocs()
			var spent time.Duration
			for b.Loop() {
				fresh := clone(in)
				spent += timed(func() { require.NoError(b, r.ConsumeTraces(b.Context(), fresh)) })
				r.out = r.out[:0]
			}
			b.ReportMetric(float64(b.N*len(list))/spent.Seconds(), "spans/s")
		})
	}
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func BenchmarkTimelineIngest(b *testing.B) {
	chunk, _ := requests(tt.New(), ms, false)
	r := newRig(b)
	b.SetBytes(int64(len(chunk.Records)))
	b.ReportAllocs()
	for b.Loop() {
		r.feed(chunk)
		// Records that went back in time would measure the index's worst case.
		step := record.Time(2 * time.Second)
		chunk.Sequence, chunk.From, chunk.To, chunk.Read = chunk.Sequence+1, chunk.To, chunk.To+step, chunk.Read+step
		for rest := record.Record(chunk.Records); len(rest) > 0; rest = rest[rest.Size():] {
			binary.LittleEndian.PutUint64(rest[16:], uint64(rest.End()+step))
		}
	}
}
