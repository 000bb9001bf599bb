package delivery

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/internal/model/attr"
)

// shape describes a batch. Each trace has spans in every resource.
type shape struct{ resources, traces, spans, padding, children int }

func spanID(n int) (id pcommon.SpanID) {
	binary.BigEndian.PutUint64(id[:], uint64(n))
	return id
}

// build returns a batch as an application sent it, and as causal leaves it.
func (s shape) build() (stock, explained ptrace.Traces) {
	stock, explained = ptrace.NewTraces(), ptrace.NewTraces()
	ids := 0
	for r := range s.resources {
		resource := stock.ResourceSpans().AppendEmpty()
		resource.SetSchemaUrl("resource")
		resource.Resource().Attributes().PutStr("service.name", fmt.Sprint("service", r))
		scope := resource.ScopeSpans().AppendEmpty()
		scope.SetSchemaUrl("scope")
		scope.Scope().SetName("sdk")
		for n := range s.spans {
			span := scope.Spans().AppendEmpty()
			ids++
			span.SetTraceID(pcommon.TraceID{1, byte(n % s.traces), byte(n % s.traces >> 8)})
			span.SetSpanID(spanID(ids))
			span.Attributes().PutStr("kernel.name", strings.Repeat("x", s.padding))
		}
	}
	stock.CopyTo(explained)
	for _, resource := range explained.ResourceSpans().All() {
		children := resource.ScopeSpans().AppendEmpty()
		children.Scope().SetName(attr.Scope)
		for _, owner := range resource.ScopeSpans().At(0).Spans().All() {
			owner.Attributes().PutStr(attr.Join, "thread")
			owner.Attributes().PutStr(attr.Summary, strings.Repeat("y", 200))
			owner.Attributes().PutInt(attr.PID, 7)
			for parent, n := owner.SpanID(), 0; n < s.children; n++ {
				child := children.Spans().AppendEmpty()
				ids++
				child.SetTraceID(owner.TraceID())
				child.SetSpanID(spanID(ids))
				child.SetParentSpanID(parent)
				child.Attributes().PutStr(attr.Resource, strings.Repeat("z", 300))
				parent = child.SpanID()
			}
		}
	}
	return stock, explained
}

// found is a span with everything that it came under.
type found struct {
	request int
	context string
	ptrace.Span
}

func index(t testing.TB, requests ...ptrace.Traces) map[pcommon.SpanID]found {
	spans := map[pcommon.SpanID]found{}
	for i, request := range requests {
		for _, resource := range request.ResourceSpans().All() {
			for _, scope := range resource.ScopeSpans().All() {
				context := fmt.Sprint(resource.SchemaUrl(), resource.Resource().Attributes().AsRaw(), scope.SchemaUrl(), scope.Scope().Name())
				for _, span := range scope.Spans().All() {
					_, twice := spans[span.SpanID()]
					require.False(t, twice, "span %s came twice", span.SpanID())
					spans[span.SpanID()] = found{i, context, span}
				}
			}
		}
	}
	return spans
}

func split(t testing.TB, limit Limit, traces ptrace.Traces) []ptrace.Traces {
	var sink consumertest.TracesSink
	traces.MarkReadOnly()
	require.NoError(t, NewSplitter(limit, zap.NewNop()).Send(t.Context(), traces, &sink))
	return sink.AllTraces()
}

func TestNoRequestIsLargerThanAStockCollectorsAndNoSpanIsLost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		s := shape{1 + random.IntN(3), 1 + random.IntN(20), 1 + random.IntN(40), random.IntN(1 << random.IntN(14)), random.IntN(5)}
		limit := Limit{MinRequestBytes << random.IntN(6), Measures[random.IntN(len(Measures))]}
		stock, explained := s.build()
		requests := split(t, limit, explained)
		for _, request := range requests {
			most := max(limit.Bytes, sizer.TracesSize(stock))
			if limit.Measure == Regrouped && request.SpanCount() > 1 {
				most = limit.Bytes
			}
			require.LessOrEqual(t, sizer.TracesSize(request), most, "%+v %+v", s, limit)
		}
		got, unexplained := index(t, requests...), index(t, stock)
		require.Len(t, got, explained.SpanCount())
		for id, want := range index(t, explained) {
			require.Equal(t, want.context, got[id].context)
			if !want.Attributes().Equal(got[id].Attributes()) {
				require.Equal(t, 1, requests[got[id].request].SpanCount(), "only a span that fills a request may lose its verdict")
				require.True(t, unexplained[id].Attributes().Equal(got[id].Attributes()))
			}
		}
	}
}

func TestFewRequestsAreMade(t *testing.T) {
	stock, explained := shape{1, 1000, 4000, 800, 1}.build()
	require.InDelta(t, 1.7, float64(sizer.TracesSize(explained))/float64(sizer.TracesSize(stock)), 0.1)
	for measure, want := range map[Measure]int{Protobuf: 2, Encoded: 6, Regrouped: 12} {
		assert.Len(t, split(t, Limit{RequestBytes, measure}, explained), want, measure)
	}
}

func TestATraceStaysTogetherAndFailingThatASpanWithItsChildren(t *testing.T) {
	for traces, whole := range map[int]bool{50: true, 1: false} {
		_, explained := shape{2, traces, 100, 100, 3}.build()
		requests := split(t, Limit{16 << 10, Regrouped}, explained)
		require.Greater(t, len(requests), 10)
		got, requestOf := index(t, requests...), map[pcommon.TraceID]int{}
		for _, span := range got {
			if parent, has := got[span.ParentSpanID()]; has {
				assert.Equal(t, parent.request, span.request)
			}
			if first, seen := requestOf[span.TraceID()]; seen && whole {
				assert.Equal(t, first, span.request)
			}
			requestOf[span.TraceID()] = span.request
		}
	}
}

func TestABatchThatIsSmallOrGainedNothingPassesAsItIs(t *testing.T) {
	large, _ := shape{1, 10, 100, 1000, 0}.build()
	_, small := shape{1, 1, 2, 10, 1}.build()
	for _, traces := range []ptrace.Traces{large, small, ptrace.NewTraces()} {
		splitter := NewSplitter(Limit{4096, Regrouped}, zap.NewNop())
		next, _ := consumer.NewTraces(func(_ context.Context, got ptrace.Traces) error {
			if got != traces {
				return errors.New("it was copied")
			}
			return nil
		})
		assert.Zero(t, testing.AllocsPerRun(3, func() { require.NoError(t, splitter.Send(t.Context(), traces, next)) }))
	}
}

func TestASpanThatFillsARequestGoesAsItCameAndTheLogSaysSo(t *testing.T) {
	stock, explained := shape{1, 1, 1, 10_000, 2}.build()
	core, logs := observer.New(zap.WarnLevel)
	var sink consumertest.TracesSink
	require.NoError(t, NewSplitter(Limit{4096, Protobuf}, zap.New(core)).Send(t.Context(), explained, &sink))
	assert.Equal(t, sizer.TracesSize(stock), sizer.TracesSize(sink.AllTraces()[0]))
	assert.Equal(t, 3, sink.SpanCount())
	assert.Equal(t, 1, logs.Len())
}

// The queue has room for one request each time, and the batch gains other child spans each time.
func TestABatchThatComesAgainGoesOnWhereItWasRefused(t *testing.T) {
	var sink consumertest.TracesSink
	full, room := errors.New("the queue is full"), 0
	next, _ := consumer.NewTraces(func(ctx context.Context, request ptrace.Traces) error {
		if room--; room < 0 {
			return full
		}
		own, _ := WithoutChildSpans(request)
		return sink.ConsumeTraces(ctx, own)
	})
	splitter, tries := NewSplitter(Limit{16 << 10, Regrouped}, zap.NewNop()), 0
	for err := full; err != nil; tries++ {
		require.ErrorIs(t, err, full)
		require.Less(t, tries, 20)
		_, explained := shape{1, 100, 100, 100, tries % 3}.build()
		room = 1
		err = splitter.Send(t.Context(), explained, next)
	}
	assert.Greater(t, tries, 2)
	assert.Len(t, index(t, sink.AllTraces()...), 100)

	sink.Reset()
	_, explained := shape{1, 100, 100, 100, 1}.build()
	room = 100
	require.NoError(t, splitter.Send(t.Context(), explained, next))
	assert.Equal(t, 100, sink.SpanCount(), "a batch that was accepted whole is forgotten")
}

func TestEveryRequestIsOfferedAndARetryableRefusalWins(t *testing.T) {
	_, explained := shape{1, 100, 100, 100, 1}.build()
	retryable, offered := errors.New("later"), 0
	refusals := []error{consumererror.NewPermanent(errors.New("never")), retryable, nil}
	next, _ := consumer.NewTraces(func(_ context.Context, request ptrace.Traces) error {
		offered += request.SpanCount()
		refusals = append(refusals[1:], refusals[0])
		return refusals[0]
	})
	assert.Equal(t, retryable, NewSplitter(Limit{16 << 10, Regrouped}, zap.NewNop()).Send(t.Context(), explained, next))
	assert.Equal(t, 200, offered)
}

// mostlyHealthy returns a batch of 2,000 spans in 500 traces. One span in 64 has a verdict and a child span.
// Requests that have waited for the timeline reach a batch processor together, whether or not they gain anything.
func TestALargeBatchStaysUnderGRPCsLimitWhateverItGained(t *testing.T) {
	sample := func(span ptrace.Span) {
		span.Attributes().PutStr(attr.Join, "thread")
		span.Attributes().PutInt(attr.Sample, attr.MaxSampleEvery)
	}
	verdict := func(span ptrace.Span) {
		span.Attributes().PutStr(attr.Join, "thread")
		span.Attributes().PutStr(attr.RootCause, "sleep")
	}
	for name, c := range map[string]struct {
		// Every span has padding bytes, and one in largeEvery has large bytes instead.
		padding, large, largeEvery int
		gain                       func(ptrace.Span)
		requests                   int
	}{
		"nothing, under":             {400, 400, 1, func(ptrace.Span) {}, 1},
		"nothing, over":              {500, 500, 1, func(ptrace.Span) {}, 2},
		"the sample, under":          {400, 400, 1, sample, 2},
		"the sample, over":           {500, 500, 1, sample, 2},
		"the sample, uneven":         {100, 40_000, 100, sample, 2},
		"a verdict, and a huge span": {100, 3_000_000, 8191, verdict, 2},
	} {
		traces, _ := shape{1, 8192, 8192, c.padding, 0}.build()
		spans := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans()
		for i := c.largeEvery - 1; i < spans.Len(); i += c.largeEvery {
			spans.At(i).Attributes().PutStr("kernel.name", strings.Repeat("x", c.large))
		}
		c.gain(spans.At(1))
		var sink consumertest.TracesSink
		require.NoError(t, NewSplitter(Limit{RequestBytes, Protobuf}, zap.NewNop()).Send(t.Context(), traces, &sink))
		assert.Len(t, sink.AllTraces(), c.requests, name)
		assert.Len(t, index(t, sink.AllTraces()...), 8192, name)
		for _, request := range sink.AllTraces() {
			assert.LessOrEqual(t, sizer.TracesSize(request), maxRequestBytes, name)
		}
	}
}

func mostlyHealthy() (stock, explained ptrace.Traces) {
	stock, explained = shape{2, 500, 1000, 100, 1}.build()
	for _, resource := range explained.ResourceSpans().All() {
		owners := map[pcommon.SpanID]bool{}
		for i, span := range resource.ScopeSpans().At(0).Spans().All() {
			owners[span.SpanID()] = i%64 == 0
			if i%64 != 0 {
				span.Attributes().RemoveIf(isAdded)
			}
		}
		resource.ScopeSpans().At(1).Spans().RemoveIf(func(child ptrace.Span) bool { return !owners[child.ParentSpanID()] })
	}
	return stock, explained
}

func TestTheFewTracesThatGainedGoApartAndTheRestIsNotCopied(t *testing.T) {
	stock, explained := mostlyHealthy()
	_, want := mostlyHealthy()
	var sink consumertest.TracesSink
	require.NoError(t, NewSplitter(Limit{64 << 10, Encoded}, zap.NewNop()).Send(t.Context(), explained, &sink))
	requests := sink.AllTraces()
	require.Len(t, requests, 2)
	assert.LessOrEqual(t, sizer.TracesSize(requests[0]), 64<<10)
	assert.Less(t, sizer.TracesSize(requests[1]), sizer.TracesSize(stock))
	assert.Equal(t, explained.SpanCount(), requests[1].SpanCount())
	assert.False(t, anyScope(requests[1], new(Splitter).hasAdditions))
	got, requestOf := index(t, requests...), map[pcommon.TraceID]int{}
	require.Len(t, got, want.SpanCount())
	for id, span := range index(t, want) {
		require.Equal(t, span.context, got[id].context)
		require.True(t, span.Attributes().Equal(got[id].Attributes()))
		if request, seen := requestOf[span.TraceID()]; seen {
			require.Equal(t, request, got[id].request)
		}
		requestOf[span.TraceID()] = got[id].request
	}
}

func TestARefusalOfEitherPartLosesAndDoublesNothing(t *testing.T) {
	for _, refusals := range [][]bool{{true, false}, {false, true}, {true, true}} {
		// A client sends the batch anew, and a connector tries the very same one again.
		for _, anew := range []bool{true, false} {
			var sink consumertest.TracesSink
			offered := 0
			next, _ := consumer.NewTraces(func(ctx context.Context, request ptrace.Traces) error {
				offered++
				if offered <= len(refusals) && refusals[offered-1] {
					return errors.New("the queue is full")
				}
				return sink.ConsumeTraces(ctx, request)
			})
			_, explained := mostlyHealthy()
			spans, splitter := explained.SpanCount(), NewSplitter(Limit{64 << 10, Protobuf}, zap.NewNop())
			require.Error(t, splitter.Send(t.Context(), explained, next))
			if anew {
				_, explained = mostlyHealthy()
			}
			require.NoError(t, splitter.Send(t.Context(), explained, next))
			assert.Len(t, index(t, sink.AllTraces()...), spans, "%v %v", refusals, anew)
		}
	}
}

func TestOnlyAScopeThatIsKnownToBeUnchangedIsNotSearched(t *testing.T) {
	first := func(traces ptrace.Traces) ptrace.ResourceSpans { return traces.ResourceSpans().At(0) }
	// requests returns how many requests a batch makes whose middle span has a verdict, after the notes on its earlier copies.
	requests := func(regroup func(ptrace.SpanSlice), notes ...bool) int {
		splitter := NewSplitter(Limit{MinRequestBytes, Protobuf}, zap.NewNop())
		splitter.Unchanged = new(Unchanged)
		traces, _ := shape{1, 100, 100, 100, 0}.build()
		for _, gained := range notes {
			splitter.Unchanged.Note(first(traces), gained)
		}
		spans := first(traces).ScopeSpans().At(0).Spans()
		spans.At(50).Attributes().PutStr(attr.Join, "thread")
		regroup(spans)
		var sink consumertest.TracesSink
		require.NoError(t, splitter.Send(t.Context(), traces, &sink))
		return len(sink.AllTraces())
	}
	asItIs := func(ptrace.SpanSlice) {}
	assert.Equal(t, 1, requests(asItIs, false), "unchanged")
	assert.Equal(t, 2, requests(asItIs), "not noted")
	assert.Equal(t, 2, requests(asItIs, false, true), "a later copy gained")
	assert.Equal(t, 2, requests(asItIs, true, false), "an earlier copy gained")
	for _, id := range []int{1, 30, 100} {
		drop := func(spans ptrace.SpanSlice) {
			spans.RemoveIf(func(s ptrace.Span) bool { return s.SpanID() == spanID(id) })
		}
		assert.Equal(t, 2, requests(drop, false), "without span %d", id)
	}
}

func TestChildSpansThatAreEachOthersParentsPass(t *testing.T) {
	_, explained := shape{1, 1, 20, 100, 2}.build()
	children := explained.ResourceSpans().At(0).ScopeSpans().At(1).Spans()
	children.At(0).SetParentSpanID(children.At(1).SpanID())
	assert.Len(t, index(t, split(t, Limit{4096, Regrouped}, explained)...), 60)
}

func TestWithoutChildSpans(t *testing.T) {
	stock, explained := shape{2, 2, 5, 10, 2}.build()
	explained.ResourceSpans().At(1).ScopeSpans().At(1).Scope().SetName(attr.ProbeScope)
	own, had := WithoutChildSpans(explained)
	assert.True(t, had)
	assert.Equal(t, 30, explained.SpanCount())
	got := index(t, own)
	require.Len(t, got, 10)
	for id, want := range index(t, stock) {
		assert.Equal(t, want.context, got[id].context)
		assert.True(t, HasGained(got[id].Span))
	}
	_, had = WithoutChildSpans(stock)
	assert.False(t, had)
}

func BenchmarkSend(b *testing.B) {
	stock, explained := shape{1, 1000, 4096, 400, 1}.build()
	_, small := shape{1, 100, 512, 300, 1}.build()
	for name, traces := range map[string]ptrace.Traces{"untouched": stock, "small": small, "split": explained} {
		b.Run(name, func(b *testing.B) {
			splitter := NewSplitter(Limit{RequestBytes, Protobuf}, zap.NewNop())
			for b.Loop() {
				require.NoError(b, splitter.Send(b.Context(), traces, consumertest.NewNop()))
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*traces.SpanCount()), "ns/span")
		})
	}
}
