package causalprocessor

import (
	"compress/gzip"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/batchprocessor"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/underspan/underspan/internal/causal/delivery"
	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

// maxHealthyPercent is the most that a healthy span may cost over a stock pipeline.
const maxHealthyPercent = 5

// traffic is what a threaded server sends: batches of 512 spans like otelhttp's, and their timeline.
type traffic struct {
	chunks  []timeline.Chunk
	batches [][]byte
}

// healthyTraffic has 16 threads serve requests. Each request makes some calls, which take 20 ms together.
func healthyTraffic(t testing.TB, pid, calls int) traffic {
	const threads, batches = 16, 20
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
	made.chunks = append(made.chunks, b.Chunk(end+time.Second))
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

// pipeline decodes requests, passes them through a batch processor, and encodes and compresses what leaves that.
type pipeline struct {
	first consumer.Traces
	host  *hubtest.Host
	// merged is the number of requests that make one batch, and exported has a signal for each batch.
	merged   int
	exported chan error
	// inspect, if set, sees all that is exported.
	inspect func(ptrace.Traces)
}

// newPipeline returns a stock pipeline or, with a timeline, what the converter makes of [causal, batch] on the defaults.
func newPipeline(b *testing.B, merged int, chunks []timeline.Chunk) *pipeline {
	p, zip := &pipeline{merged: merged, exported: make(chan error, 1)}, gzip.NewWriter(io.Discard)
	consumerOf := func(consume consumer.ConsumeTracesFunc) consumer.Traces {
		c, err := consumer.NewTraces(consume)
		require.NoError(b, err)
		return c
	}
	last := consumerOf(func(_ context.Context, traces ptrace.Traces) error {
		if p.inspect != nil {
			p.inspect(traces)
		}
		wire, err := new(ptrace.ProtoMarshaler).MarshalTraces(traces)
		if err != nil {
			return err
		}
		zip.Reset(io.Discard)
		_, _ = zip.Write(wire) // Close returns its error too
		return zip.Close()
	})
	f, host := NewFactory(), hubtest.NewHost(b)
	p.host = host
	causal := func(role delivery.Role, next consumer.Traces) consumer.Traces {
		config := createDefaultConfig().(*Config)
		config.Delivery.Role = role
		made, err := f.CreateTraces(b.Context(), processortest.NewNopSettings(metadata.Type), config, next)
		require.NoError(b, err)
		require.NoError(b, made.Start(b.Context(), host))
		b.Cleanup(func() { require.NoError(b, made.Shutdown(context.Background())) })
		return made
	}
	if chunks != nil {
		last = causal(delivery.Deliver, last)
	}
	batches := batchprocessor.NewFactory()
	config := batches.CreateDefaultConfig().(*batchprocessor.Config)
	config.SendBatchSize, config.Timeout = uint32(merged*fullBatch), time.Hour
	batcher, err := batches.CreateTraces(b.Context(), processortest.NewNopSettings(batches.Type()), config,
		consumerOf(func(ctx context.Context, traces ptrace.Traces) error {
			p.exported <- last.ConsumeTraces(ctx, traces)
			return nil
		}))
	require.NoError(b, err)
	require.NoError(b, batcher.Start(b.Context(), host))
	b.Cleanup(func() { require.NoError(b, batcher.Shutdown(context.Background())) })
	p.first = batcher
	if chunks != nil {
		host.Receivers.Add("ebpf", new(rig))
		p.first = causal(delivery.Explain, batcher)
	}
	for _, chunk := range chunks {
		require.NoError(b, p.first.ConsumeTraces(envelope.WithOrigin(b.Context(), "ebpf"), envelope.Wrap(chunk)))
	}
	return p
}

// pass sends the n-th batch of some traffic, and returns how long that took to be exported.
func (p *pipeline) pass(b *testing.B, t traffic, n int) time.Duration {
	return timed(func() {
		for i := range p.merged {
			traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(t.batches[(n*p.merged+i)%len(t.batches)])
			require.NoError(b, err)
			require.NoError(b, p.first.ConsumeTraces(b.Context(), traces))
		}
		require.NoError(b, <-p.exported)
	})
}

// BenchmarkHealthySpans gives a stock pipeline and ours the same batches in turn, and takes the median of the
// pairs. A batch processor merges about five requests at 13,000 spans a second, and none under 2,500.
func BenchmarkHealthySpans(b *testing.B) {
	for _, c := range []struct {
		name             string
		pid, calls       int
		outcome, ofCalls cause.Outcome
	}{
		{name: "short", pid: 10, outcome: cause.Outcome{Method: "socket"}},
		{name: "20 ms with children", pid: 10, calls: 2, outcome: cause.Outcome{Method: "socket"}, ofCalls: cause.Outcome{Method: "timing"}},
		{name: "unjoined", pid: 99, outcome: cause.Outcome{Method: cause.NotJoined, Reason: cause.NotWatched}},
	} {
		for _, merged := range []int{1, 5} {
			b.Run(fmt.Sprint(c.name, "/", merged*fullBatch), func(b *testing.B) {
				t := healthyTraffic(b, c.pid, c.calls)
				stock, ours := newPipeline(b, merged, nil), newPipeline(b, merged, t.chunks)
				for n := range len(t.batches) / merged { // the baselines are learned
					stock.pass(b, t, n)
					ours.pass(b, t, n)
				}
				var percents, stocks []float64
				for n := 0; b.Loop(); n++ {
					var took [2]time.Duration
					for turn := range 2 {
						side := (turn + n + n/len(t.batches)) % 2
						took[side] = [...]*pipeline{stock, ours}[side].pass(b, t, n)
					}
					percents, stocks = append(percents, 100*(took[1].Seconds()/took[0].Seconds()-1)), append(stocks, float64(took[0]))
				}
				slices.Sort(percents)
				slices.Sort(stocks)
				b.ReportMetric(percents[b.N/2], "%over")
				b.ReportMetric(stocks[b.N/2]/float64(merged*fullBatch), "stock-ns/span")
				b.ReportMetric(0, "ns/op")

				// The figure is worth nothing if the work was shed. A pause of the machine may shed a little.
				joins := ours.host.Counters.Read().Joins
				require.InEpsilon(b, joins.Total(), joins[c.outcome]+joins[c.ofCalls], 0.05, joins)
				var sampled, withStates int
				ours.inspect = func(traces ptrace.Traces) {
					for _, span := range spansOf(traces) {
						if c.pid == 10 && attr.IsSampled(span.TraceID()) {
							sampled++
						}
						if _, has := span.Attributes().Get(attr.Sample); has {
							withStates++
						}
					}
				}
				for n := range len(t.batches) / merged {
					ours.pass(b, t, n)
				}
				require.InDelta(b, sampled, withStates, float64(sampled)/10)
				if percents[b.N/2] > maxHealthyPercent {
					b.Errorf("a healthy span costs %+.1f%% over a stock pipeline, and may cost %+d%%", percents[b.N/2], maxHealthyPercent)
				}
			})
		}
	}
}
