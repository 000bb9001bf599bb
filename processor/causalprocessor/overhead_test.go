package causalprocessor

import (
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/underspan/underspan/internal/causal/delivery"
	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

// mergedRequests are how many requests a batch processor merges on its defaults: one at under 2,500 spans a second, and 16 from
// 41,000. The benchmarks send without a pause, so they set that number in place of the processor's timeout.
var mergedRequests = []int{1, 16}

// traffic is what a threaded server sends: batches of 512 spans like otelhttp's, and their timeline.
type traffic struct {
	chunks  []timeline.Chunk
	batches [][]byte
}

// healthyTraffic has 16 threads serve requests. Each request makes up to two calls, which take 20 ms together.
// The requests fill the batches exactly, so that no child lacks its parent when the batches are sent again.
func healthyTraffic(t testing.TB, pid, calls int) traffic {
	const threads, batches = 16, 24
	b, random, spans := tt.New(), rand.New(rand.NewPCG(1, 2)), ptrace.NewSpanSlice()
	jitter := func(d time.Duration) time.Duration { return d + time.Duration(random.Int64N(int64(d/4))) }
	add := func(name string, kind ptrace.SpanKind, trace pcommon.TraceID, from, to time.Duration, attributes ...any) ptrace.Span {
		span := spans.AppendEmpty()
		span.SetName(name)
		span.SetKind(kind)
		span.SetTraceID(trace)
		span.SetSpanID(pcommon.SpanID(binary.BigEndian.AppendUint64(nil, random.Uint64())))
		span.SetStartTimestamp(pcommon.Timestamp(b.Wall(from)))
		span.SetEndTimestamp(pcommon.Timestamp(b.Wall(to)))
		for pair := range slices.Chunk(attributes, 2) {
			require.NoError(t, span.Attributes().PutEmpty(pair[0].(string)).FromRaw(pair[1]))
		}
		return span
	}
	var (
		made traffic
		end  time.Duration
	)
	for n := range threads {
		port, in, out := 40000+n, record.Object(1+2*n), record.Object(2+2*n)
		th := b.Thread(10, record.TID(10+n)).At(time.Duration(n)*1300*us).
			Endpoints(in, "10.0.0.1:8080", fmt.Sprint("10.0.0.2:", port)).Endpoints(out, fmt.Sprint("10.0.0.1:", port), "10.0.0.3:80")
		for range batches * fullBatch / threads / (1 + calls) {
			trace := pcommon.TraceID(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, random.Uint64()), random.Uint64()))
			th.Run(10 * us).Transfer(tt.Transfer{Socket: in, Bytes: 90, Request: true, Unread: jitter(20 * us)})
			from, first := th.Now+5*us, spans.Len()
			th.Run(jitter(40 * us))
			for range calls {
				began := th.Now - 5*us
				th.Transfer(tt.Transfer{Socket: out, Bytes: 90, Send: true}).Run(5*us).
					Wait(jitter(18*ms/time.Duration(calls)), tt.Wait{Syscall: "read", Kind: record.Socket, Object: out}).
					Run(5 * us).Transfer(tt.Transfer{Socket: out, Bytes: 90}).Run(30 * us)
				add("HTTP GET", ptrace.SpanKindClient, trace, began, th.Now-20*us, "http.request.method", "GET", "url.full", "http://10.0.0.3/stock",
					"server.address", "10.0.0.3", "server.port", 80, "network.protocol.version", "1.1", "http.response.status_code", 200)
			}
			id := add("GET /charge", ptrace.SpanKindServer, trace, from, th.Now-5*us,
				"server.address", "10.0.0.1", "server.port", 8080, "http.request.method", "GET", "url.scheme", "http", "url.path", "/charge",
				"network.peer.address", "10.0.0.2", "network.peer.port", port, "client.address", "10.0.0.2", "network.protocol.version", "1.1",
				"user_agent.original", "Go-http-client/1.1", "http.route", "/charge", "http.response.status_code", 200, "http.response.body.size", 3).SpanID()
			for call := range calls {
				spans.At(first + call).SetParentSpanID(id)
			}
			th.Transfer(tt.Transfer{Socket: in, Bytes: 90, Send: true}).Run(5*us).Wait(jitter(ms), tt.Wait{Syscall: "read", Kind: record.Socket, Object: in})
		}
		made.chunks, end = append(made.chunks, b.Chunk(0)), max(end, th.Now)
	}
	spans.Sort(func(a, b ptrace.Span) bool { return a.EndTimestamp() < b.EndTimestamp() })
	last := b.Chunk(end + time.Second)
	last.Last = true // so that no request waits for the timeline to reach its arrival
	made.chunks = append(made.chunks, last)
	for first := 0; first+fullBatch <= spans.Len(); first += fullBatch {
		in := batch(pid)
		for i := range fullBatch {
			spans.At(first + i).MoveTo(in.ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty())
		}
		wire, err := new(ptrace.ProtoMarshaler).MarshalTraces(in)
		require.NoError(t, err)
		made.batches = append(made.batches, wire)
	}
	return made
}

// healthyCase is a kind of traffic, and how its spans are joined.
type healthyCase struct {
	name             string
	pid, calls       int
	outcome, ofCalls cause.Outcome
}

var healthyCases = []healthyCase{
	{name: "short", pid: 10, outcome: cause.Outcome{Method: "socket"}},
	{name: "20 ms with children", pid: 10, calls: 2, outcome: cause.Outcome{Method: "socket"}, ofCalls: cause.Outcome{Method: "timing"}},
	{name: "unjoined", pid: 99, outcome: cause.Outcome{Method: cause.NotJoined, Reason: cause.NotWatched}},
}

func consumerOf(b *testing.B, consume consumer.ConsumeTracesFunc) consumer.Traces {
	c, err := consumer.NewTraces(consume)
	require.NoError(b, err)
	return c
}

func startForBenchmark(b *testing.B, host component.Host, c component.Component) {
	require.NoError(b, c.Start(b.Context(), host))
	b.Cleanup(func() { require.NoError(b, c.Shutdown(context.Background())) })
}

// processors returns [batch], or if isOurs is set, what the converter makes of [causal, batch] before an OTLP
// exporter. The node has been busy for a while.
func processors(b *testing.B, host *hubtest.Host, isOurs bool, t traffic, merged int, next consumer.Traces) consumer.Traces {
	f := NewFactory().(*factory)
	causal := func(role delivery.Role, next consumer.Traces) consumer.Traces {
		config := createDefaultConfig().(*Config)
		config.Delivery.Role, config.Delivery.Measure = role, delivery.Protobuf
		made, err := f.CreateTraces(b.Context(), processortest.NewNopSettings(metadata.Type), config, next)
		require.NoError(b, err)
		startForBenchmark(b, host, made)
		return made
	}
	if isOurs {
		next = causal(delivery.Deliver, next)
	}
	batches := batchprocessor.NewFactory()
	config := batches.CreateDefaultConfig().(*batchprocessor.Config)
	config.SendBatchSize, config.Timeout = uint32(merged*fullBatch), time.Hour
	batcher, err := batches.CreateTraces(b.Context(), processortest.NewNopSettings(batches.Type()), config, next)
	require.NoError(b, err)
	startForBenchmark(b, host, batcher)
	if !isOurs {
		return batcher
	}
	host.Receivers.Add("ebpf", new(rig))
	explaining := causal(delivery.Explain, batcher)
	for _, chunk := range t.chunks {
		require.NoError(b, explaining.ConsumeTraces(envelope.WithOrigin(b.Context(), "ebpf"), envelope.Wrap(chunk)))
	}
	for _, s := range f.shared.byConfig {
		spendBurst(s)
	}
	return explaining
}

// ownSpans counts the application's spans. The first of an operation have child spans too.
func ownSpans(traces ptrace.Traces) int {
	own, _ := delivery.WithoutChildSpans(traces)
	return own.SpanCount()
}

// requireJoined fails if the work was shed, since a figure is then worth nothing. A pause of the machine may shed a little.
func (c healthyCase) requireJoined(b *testing.B, host *hubtest.Host) {
	joins := host.Counters.Read().Joins
	require.InEpsilon(b, joins.Total(), joins[c.outcome]+joins[c.ofCalls], 0.05, joins)
}

// inMemory returns a function that decodes the next requests, passes them through the processors, and encodes and
// compresses what leaves those. That function returns how long it took.
func inMemory(b *testing.B, host *hubtest.Host, isOurs bool, t traffic, merged int) func() time.Duration {
	zip, exported, sent := gzip.NewWriter(io.Discard), make(chan int, 2*merged), 0
	first := processors(b, host, isOurs, t, merged, consumerOf(b, func(_ context.Context, traces ptrace.Traces) error {
		wire, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
		zip.Reset(io.Discard)
		_, _ = zip.Write(wire) // Close returns its error too
		err = errors.Join(err, zip.Close())
		exported <- ownSpans(traces)
		return err
	}))
	return func() time.Duration {
		return timed(func() {
			for range merged {
				traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(t.batches[sent%len(t.batches)])
				require.NoError(b, err)
				require.NoError(b, first.ConsumeTraces(b.Context(), traces))
				sent++
			}
			for left := merged * fullBatch; left > 0; {
				left -= <-exported
			}
		})
	}
}

// inTurns runs a stock side and ours in turn, after enough rounds to learn the baselines.
// It returns each side's costs.
func inTurns(b *testing.B, merged int, sides [2]func() time.Duration) (costs [2][]float64) {
	for range 2 * requestsInRole / merged {
		sides[0]()
		sides[1]()
	}
	random := rand.New(rand.NewPCG(1, 2))
	for b.Loop() {
		for _, side := range random.Perm(len(sides)) {
			costs[side] = append(costs[side], float64(sides[side]())/float64(merged*fullBatch))
		}
	}
	b.ReportMetric(0, "ns/op")
	return costs
}

// BenchmarkHealthySpansInMemory compares the processors with only the leanest work around them, by the median of
// the pairs. BenchmarkHealthySpans has the figure that is held to a bound.
func BenchmarkHealthySpansInMemory(b *testing.B) {
	for _, c := range healthyCases {
		b.Run(c.name, func(b *testing.B) {
			const merged = 1 // with larger batches, the garbage collector falls in step with one side
			t, host := healthyTraffic(b, c.pid, c.calls), hubtest.NewHost(b)
			costs := inTurns(b, merged, [...]func() time.Duration{inMemory(b, hubtest.NewHost(b), false, t, merged), inMemory(b, host, true, t, merged)})
			stock, percents := costs[0], costs[1]
			for n := range percents {
				percents[n] = 100 * (percents[n]/stock[n] - 1)
			}
			slices.Sort(percents)
			slices.Sort(stock)
			b.ReportMetric(percents[b.N/2], "%over")
			b.ReportMetric(stock[b.N/2], "stock-ns/span")
			c.requireJoined(b, host)
		})
	}
}
