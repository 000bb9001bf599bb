package causalprocessor

import (
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

// service writes requests one after the other on one thread. Each calls a peer, and may then wait for the disk.
type service struct {
	*rig
	builder *tt.Builder
	thread  *tt.Thread
	sent    int
}

type request struct{ call, sync time.Duration }

func newService(t *testing.T, changes ...func(*Config)) *service {
	b := tt.New()
	return &service{rig: newRig(t, changes...), builder: b, thread: b.Thread(10, 10).Name(1, "/data/wal").Endpoints(2, "10.0.0.1:40000", "10.0.0.2:5432")}
}

// serve returns the requests' spans, of about 430 bytes each, once the processor has their timeline.
func (s *service) serve(requests ...request) ptrace.Traces {
	var list []times
	for _, r := range requests {
		from := s.thread.Now
		s.thread.Run(100*us).Wait(r.call, tt.Wait{Syscall: "read", Kind: record.Socket, Object: 2}).Run(100 * us)
		if r.sync > 0 {
			s.thread.Wait(r.sync, tt.Wait{Syscall: "fsync", Kind: record.File, Object: 1}).Run(100 * us)
		}
		list = append(list, between(from+50*us, s.thread.Now-50*us))
		s.thread.Sleep(ms)
	}
	s.feed(s.builder.Chunk(s.thread.Now))
	traces := batch(10, list...)
	for _, span := range spansOf(traces) {
		s.sent++
		span.SetTraceID([16]byte{14: byte(s.sent >> 8), 15: byte(s.sent)})
		span.Attributes().PutStr("user_agent.original", strings.Repeat("x", 320))
	}
	return traces
}

func repeat(n int, r request) []request { return slices.Repeat([]request{r}, n) }

func size(traces ptrace.Traces) float64 {
	return float64(new(ptrace.ProtoMarshaler).TracesSize(traces))
}

func TestHealthySpansLeaveExactlyAsTheyCame(t *testing.T) {
	s := newService(t)
	in := s.serve(repeat(512, request{call: 20 * ms})...)
	came := spansOf(clone(in))
	for i, span := range s.send(in)[:512] {
		switch {
		case i < 30:
			assert.Equal(t, "net.peer", get(span, "causal.root_cause"), "it has no baseline yet")
		case (i+1)%64 == 0:
			span.Attributes().Remove("user_agent.original")
			assert.Equal(t, map[string]any{
				"http.route": "/charge", "causal.join": "timing", "causal.confidence": 0.99, "causal.sample": int64(64), "kernel.pid": int64(10),
				"kernel.time.user_ms": 0.1, "kernel.time.network_ms": 20.0, "kernel.time.unattributed_ms": 0.0,
			}, span.Attributes().AsRaw())
		default:
			assert.Equal(t, came[i].Attributes().AsRaw(), span.Attributes().AsRaw())
		}
	}
	in = s.serve(repeat(512, request{call: 20 * ms})...)
	before := size(in)
	require.Len(t, s.send(in), 512)
	assert.Less(t, size(in)/before, 1.02)
}

func TestWhichSpansGetAVerdict(t *testing.T) {
	for name, c := range map[string]struct {
		usual, then request
		failed      bool
		want        any
	}{
		"usual":                             {usual: request{call: 90 * ms}, then: request{call: 90 * ms}},
		"usual, and 100 ms":                 {usual: request{call: 100 * ms}, then: request{call: 100 * ms}, want: "net.peer"},
		"usual, and failed":                 {usual: request{call: 6 * ms}, then: request{call: 6 * ms}, failed: true, want: "net.peer"},
		"failed, and under explain_above":   {usual: request{call: ms}, then: request{call: ms}, failed: true},
		"half again, and 10 ms over":        {usual: request{call: 20 * ms}, then: request{20 * ms, 10 * ms}, want: "disk.sync"},
		"10 ms over, but not half again":    {usual: request{call: 60 * ms}, then: request{60 * ms, 20 * ms}},
		"twice as long, but not 10 ms over": {usual: request{call: 6 * ms}, then: request{6 * ms, 6 * ms}},
		"usually too short for a verdict":   {usual: request{call: ms}, then: request{ms, 10 * ms}, want: "disk.sync"},
	} {
		// The baseline may be learned from the very batch.
		for _, apart := range []bool{false, true} {
			s, requests := newService(t), append(repeat(40, c.usual), c.then)
			if apart {
				s.send(s.serve(requests[:40]...))
				requests = requests[40:]
			}
			in := s.serve(requests...)
			last := spansOf(in)[len(requests)-1]
			if c.failed {
				last.Status().SetCode(ptrace.StatusCodeError)
			}
			s.send(in)
			assert.Equal(t, c.want, get(last, "causal.root_cause"), name)
		}
	}
}

func TestTimeSpentQueuedCountsTowardsTheDuration(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Endpoints(2, "10.0.0.1:80", "10.0.0.2:40000").Sleep(300 * ms).Run(100 * us).
		Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true, Unread: 260 * ms}).Run(3 * ms)
	in := batch(10, between(300200*us, 302*ms))
	span := spansOf(in)[0]
	span.SetKind(ptrace.SpanKindServer)
	span.Attributes().PutInt("network.peer.port", 40000)
	newRig(t).feed(b.Chunk(time.Second)).send(in)
	assert.Equal(t, 1.8, get(span, "kernel.time.user_ms"))
}

func TestSpansThatAreShedTeachOnlyTheirDuration(t *testing.T) {
	s := newService(t)
	s.builder.Shed = timeline.ShortSpans
	s.send(s.serve(repeat(512, request{call: 4 * ms})...))
	// With a usual breakdown of "unknown", the call would count as an excess too, and outweigh the disk.
	s.builder.Shed = 0
	span := s.send(s.serve(request{11 * ms, 9 * ms}))[0]
	assert.Equal(t, "disk.sync", get(span, "causal.root_cause"))
	assert.InDelta(t, 4.1, get(span, "causal.baseline_ms"), 0.01)
}

func TestAnIncidentAtMostDoublesTheBytes(t *testing.T) {
	s := newService(t)
	var came, left float64
	for range 6 {
		requests := repeat(512, request{call: 100 * ms})
		requests[100].sync = 200 * ms
		in := s.serve(requests...)
		came += size(in)
		spans := s.send(in)
		left += size(in)
		for i, span := range spans[:512] {
			require.Equal(t, i == 100, get(span, "causal.root_cause") == "disk.sync")
			require.NotNil(t, get(span, "causal.impact_ms"))
		}
		assert.Equal(t, []any{nil, spans[100].SpanID()}, []any{get(spans[100], "causal.brief"), kernelSpanOf(spans[512:], "disk.sync fsync").ParentSpanID()}, "the slowest has everything")
	}
	assert.Less(t, left/came, 2.0)
}

func kernelSpanOf(spans []ptrace.Span, name string) ptrace.Span {
	return spans[slices.IndexFunc(spans, func(s ptrace.Span) bool { return s.Name() == name })]
}

func TestAFewSlowSpansGainEverything(t *testing.T) {
	s := newService(t)
	spans := s.send(s.serve(repeat(50, request{call: 200 * ms})...))
	require.Len(t, spans, 100)
	for _, span := range spans[:50] {
		assert.Equal(t, []any{nil, int64(10)}, []any{get(span, "causal.brief"), get(span, "kernel.tid")})
	}
}

func TestAdditionsGiveWayToMemory(t *testing.T) {
	for level, want := range map[pressure][]any{tight: {"net.peer", true, nil}, exhausted: {nil, nil, "shed"}} {
		s := newService(t)
		s.sources.memory.pressure.Store(uint32(level))
		span := s.send(s.serve(request{call: 300 * ms}, request{call: 200 * ms}))[1]
		assert.Equal(t, want, []any{get(span, "causal.root_cause"), get(span, "causal.brief"), get(span, "causal.unexplained")})
	}
}

func TestGarbageIsCollectedBeforeALimiterCountsIt(t *testing.T) {
	const limit = 400 << 20
	own, b := debug.SetMemoryLimit(-1), memoryBudget{}
	b.pace(100<<20, limit)
	assert.InEpsilon(t, 0.97*limit, debug.SetMemoryLimit(-1), 0.001)
	b.pace(limit, limit)
	assert.Greater(t, debug.SetMemoryLimit(-1), int64(limit*115/100), "it does not collect without pause")
	b.close()
	assert.Equal(t, own, debug.SetMemoryLimit(-1))
}

func TestAnApplicationsOwnNamesAreKept(t *testing.T) {
	own := map[string]any{"kernel.host": "gpu-7", "kernel.pid": int64(3), "kernel.name": "matmul", "causal.model": "dag"}
	s := newService(t)
	in := s.serve(request{call: ms}, request{call: 200 * ms})
	for _, span := range spansOf(in) {
		require.NoError(t, span.Attributes().FromRaw(own))
	}
	spans := s.send(in)
	assert.Equal(t, own, spans[0].Attributes().AsRaw())
	assert.Subset(t, spans[1].Attributes().AsRaw(), map[string]any{
		"claimed.kernel.host": "gpu-7", "claimed.kernel.pid": int64(3), "kernel.name": "matmul", "causal.model": "dag",
		"kernel.host": tt.Host, "kernel.pid": int64(10),
	})

	in = batch(10, slow)
	spansOf(in)[0].Attributes().PutStr("causal.root_cause", "net.dns")
	spansOf(in)[0].Attributes().PutStr("kernel.name", "matmul")
	renameClaimed(in.ResourceSpans().At(0))
	assert.Equal(t, map[string]any{"http.route": "/charge", "claimed.causal.root_cause": "net.dns", "kernel.name": "matmul"}, spansOf(in)[0].Attributes().AsRaw())
}

func TestAnIncidentInSmallBatchesPaysBackWhatItBorrowed(t *testing.T) {
	s := newService(t)
	var came, left float64
	for range 25 {
		in := s.serve(repeat(100, request{call: 100 * ms})...)
		came += size(in)
		s.send(in)
		left += size(in)
	}
	assert.Less(t, left/came, 2.0)
}

// The clock stands still, or a pause early in a batch would look like a want of time.
func TestTinyMiddlewareSpansAreTheFirstToGoWithout(t *testing.T) {
	synctest.Test(t, testTinyMiddlewareSpans)
}

func testTinyMiddlewareSpans(t *testing.T) {
	s := newService(t)
	var came, left float64
	for range 4 {
		in := s.serve(repeat(100, request{call: 100 * ms})...)
		// Under each request lie four layers of middleware, and then the call.
		list := in.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		for _, parent := range spansOf(in) {
			for layer := range 5 {
				child, id := list.AppendEmpty(), parent.SpanID()
				id[0] = byte(1 + layer)
				child.SetName([]string{"middleware", "call"}[layer/4])
				child.SetTraceID(parent.TraceID())
				child.SetSpanID(id)
				child.SetParentSpanID(parent.SpanID())
				child.SetStartTimestamp(parent.StartTimestamp() + 1000)
				child.SetEndTimestamp(parent.EndTimestamp() - 1000)
				parent = child
			}
		}
		came += size(in)
		verdicts := map[string]int{}
		for _, span := range s.send(in) {
			if get(span, "causal.root_cause") == "net.peer" {
				verdicts[span.Name()]++
			}
		}
		left += size(in)
		assert.Equal(t, []int{100, 100}, []int{verdicts["charge"], verdicts["call"]})
		assert.Less(t, verdicts["middleware"], 100)
	}
	assert.Less(t, left/came, 2.0)
}

// Express names every layer of middleware alike, and only the last wraps the handler.
func TestALayerThatSharesItsNameWithShorterOnesIsNotUnusual(t *testing.T) {
	s := newService(t)
	verdicts := func(r request) (n int) {
		in := s.serve(repeat(40, r)...)
		list := in.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		for _, parent := range spansOf(in) {
			for layer := range 4 {
				child, id := list.AppendEmpty(), parent.SpanID()
				id[0] = byte(1 + layer)
				child.SetName("middleware")
				child.SetTraceID(parent.TraceID())
				child.SetSpanID(id)
				child.SetParentSpanID(parent.SpanID())
				child.SetStartTimestamp(parent.StartTimestamp() + 1000)
				child.SetEndTimestamp(child.StartTimestamp() + 1000)
				if layer == 3 {
					child.SetEndTimestamp(parent.EndTimestamp() - 1000)
				}
			}
		}
		for _, span := range s.send(in) {
			if span.Name() == "middleware" && get(span, "causal.root_cause") != nil {
				n++
			}
		}
		return n
	}
	verdicts(request{call: 20 * ms})
	assert.Zero(t, verdicts(request{call: 20 * ms}))
	assert.Equal(t, 40, verdicts(request{call: 60 * ms}))
}
