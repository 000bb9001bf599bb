package report

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/structpb"
	"pgregory.net/rapid"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/present/compare"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/source"
	"github.com/underspan/underspan/internal/storage/store"
)

// The seed is fixed unless -rapid.seed gives another.
func TestMain(m *testing.M) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
	m.Run()
}

// memory is a Source.
type memory struct {
	rows.Batch
	reading source.Reading
}

func (*memory) Name() string { return "memory" }
func (*memory) Close() error { return nil }

func (m *memory) Spans(_ context.Context, f store.SpanFilter, visit func(*pb.Span) error) (source.Reading, error) {
	for _, s := range m.Batch.Spans {
		if f.Matches(s) {
			if err := visit(s); err != nil {
				return m.reading, err
			}
		}
	}
	return m.reading, nil
}

func (m *memory) Traces(_ context.Context, ids []string) (map[string]*store.Trace, error) {
	found := map[string]*store.Trace{}
	for _, id := range ids {
		found[id] = &store.Trace{Batch: rows.Batch{Spans: only(m.Batch.Spans, id), Edges: only(m.Edges, id), Events: only(m.Events, id)}}
	}
	return found, nil
}

func only[R interface{ GetTraceId() string }](list []R, id string) []R {
	return slices.DeleteFunc(slices.Clone(list), func(r R) bool { return r.GetTraceId() != id })
}

func (m *memory) side() Side { return Side{m, store.SpanFilter{Window: store.Always}} }

// request adds a span that spends so many milliseconds in a state, for a chain of causes.
func (m *memory) request(name string, ms float64, state string, chain ...any) *pb.Span {
	n := len(m.Batch.Spans) + 1
	attributes := map[string]any{attr.Join: "thread", "kernel.time." + state + "_ms": ms, "kernel.time.unattributed_ms": 0}
	if len(chain) > 0 {
		attributes[attr.Chain], attributes[attr.RootCause], attributes[attr.Impact] = chain, chain[len(chain)-1], ms
	}
	if len(chain) > 1 {
		attributes[attr.CulpritName] = "backup"
	}
	fields, _ := structpb.NewStruct(attributes)
	s := rows.RestateSpan(&pb.Span{
		TraceId: fmt.Sprintf("%032x", n), SpanId: fmt.Sprintf("%016x", n), Service: "shop", Name: name, Entry: true,
		StartTimeUnixNano: int64(n) * 1e9, DurationNano: int64(ms * 1e6), Attributes: fields,
	})
	m.Batch.Spans = append(m.Batch.Spans, s)
	return s
}

func (m *memory) sample(s *pb.Span, ms float64, stack ...string) {
	m.Events = append(m.Events, &pb.Event{TraceId: s.TraceId, SpanId: s.SpanId, Kind: "sample", WeightMs: ms, Stack: stack})
}

func reportOf(t *testing.T, m *memory) string {
	d, err := Report(t.Context(), m.side(), nil, "test")
	require.NoError(t, err)
	var b strings.Builder
	require.NoError(t, d.WriteText(&b))
	return b.String()
}

func TestTheLeadIsTheIncidentAndNotTheDailyWork(t *testing.T) {
	m := &memory{}
	for n := range 1000 {
		if n >= 500 && n < 504 {
			m.request("pay", 900, "lock", "lock.file", "sleep")
		} else {
			m.request("pay", 20, "sleep", "sleep")
		}
	}
	text := reportOf(t, m)
	assert.Contains(t, text, "apart is lock.file → sleep. It cost 3.60 s in 4 of 1,000 requests, which is 15% of all request time. The culprit is backup.")
	assert.Contains(t, text, "A cost is all the time that a root cause took")
	assert.Regexp(t, `(?s)Next steps.*1\. sleep, in lock.file → sleep.*2\. lock.file.*lslocks`, text)
}

func TestAQueueBeforeASpanIsACost(t *testing.T) {
	m := &memory{}
	m.request("pay", 99, "user", "cpu.user")
	queued := m.request("health", 1, "user", "net.accept_queue", "sleep")
	queued.Verdict.ImpactMs, queued.Attributes.Fields[attr.Queued] = 300, structpb.NewNumberValue(300)
	text := reportOf(t, m)
	assert.Contains(t, text, "It cost 300 ms in 1 of 2 requests, which is 75% of all request time.")
	assert.Contains(t, text, "after 300 ms in a queue")
	assert.Regexp(t, `health in shop +1 .* sleep`, text)
}

func TestTheOrderOfReadingChangesNothing(t *testing.T) {
	m := &memory{}
	for n := range 8 { // the means lie where rounding turns
		m.request("pay", 5.1+float64(n%2)/10, "sleep", "sleep").Verdict.Confidence = []float64{0.97, 0.99, 0.99, 0.99}[n%4]
	}
	first, r := reportOf(t, m), rand.New(rand.NewPCG(1, 1))
	for range 30 {
		r.Shuffle(8, reflect.Swapper(m.Batch.Spans))
		require.Equal(t, first, reportOf(t, m))
	}
}

func TestAParentDoesNotRepeatItsChild(t *testing.T) {
	m := &memory{}
	parent, child := m.request("pay", 100, "disk", "disk.sync"), m.request("write", 100, "disk", "disk.sync")
	child.Entry, child.TraceId, child.ParentSpanId = false, parent.TraceId, parent.SpanId
	child.StartTimeUnixNano = parent.StartTimeUnixNano
	m.sample(parent, 100, "main", "commit", "fsync_[k]")
	m.sample(child, 100, "main", "commit", "fsync_[k]")
	text := reportOf(t, m)
	assert.Contains(t, text, "It cost 100 ms in 1 of 1 request,")
	assert.Regexp(t, `commit ← main +100 ms`, text)
}

func TestWhatIsNotKnownIsSaid(t *testing.T) {
	m := &memory{reading: source.Reading{Invalid: 2, Repeats: 3, Cuts: []string{"line 9 is cut"}}}
	m.request("pay", 10, "user")
	m.request("pay", 30, "user").Attributes.Fields = map[string]*structpb.Value{
		attr.Join: structpb.NewStringValue("none"), attr.Unexplained: structpb.NewStringValue("gap"), attr.Missing: structpb.NewStringValue("syscalls,tcp"),
	}
	text := reportOf(t, m)
	for _, want := range []string{
		"No cause is known", "50% of the spans were joined", "75% of the requests' time is unattributed", "The input is cut short", `Unexplained: gap +1 +50%`,
		"Missing: tcp", "line 9 is cut", "2 spans with no id", "3 spans that came again", `1\. unknown`,
	} {
		assert.Regexp(t, want, text)
	}
}

func TestARegressionIsNamedWithItsStack(t *testing.T) {
	before, after := &memory{}, &memory{}
	for n := range 40 {
		jitter := float64(n%5) / 10
		for _, m := range []*memory{before, after} {
			m.request("list", 10+jitter, "user", "cpu.user")
		}
		before.sample(before.request("pay", 10+jitter, "user", "cpu.user"), 10, "main", "price")
		s := after.request("pay", 30+jitter, "user", "cpu.user")
		after.sample(s, 10, "main", "price")
		after.sample(s, 20, "main", "hash")
	}
	after.request("refund", 5, "user")
	d, err := Compare(t.Context(), before.side(), after.side(), DefaultRule)
	require.NoError(t, err)
	assert.Equal(t, []compare.Key{{Service: "shop", Name: "pay"}}, d.Regressed)
	var b strings.Builder
	require.NoError(t, d.Document().WriteText(&b))
	for _, want := range []string{"1 of 2 operations regressed", "surely grew: state user, root cause cpu.user", `list in shop .* no sure change`, `refund in shop .* new`, `hash ← main +0 ms +20.0 ms`, "Not judged.*1 operation"} {
		assert.Regexp(t, want, b.String())
	}

	for _, rule := range []Rule{{Share: 2.5}, {Ms: 25}, {Ignored: []string{"user"}}} {
		d, err := Compare(t.Context(), before.side(), after.side(), rule)
		require.NoError(t, err)
		assert.Empty(t, d.Regressed, rule)
	}
}

func TestTrimKeepsTheTimeOfWhatItHides(t *testing.T) {
	before, after := profile.Folded{"a;b": 98, "a;b;rare;deep": 1, "a;c": 1}, profile.Folded{"a;c": 100}
	trim(before, after)
	assert.Equal(t, profile.Folded{"a;b": 99, "a;c": 1}, before)
}

func TestTooManyOperationsAreRefused(t *testing.T) {
	m := &memory{}
	for n := range MaxOperations + 1 {
		m.Batch.Spans = append(m.Batch.Spans, &pb.Span{Name: fmt.Sprint(n)})
	}
	_, err := Report(t.Context(), m.side(), nil, "test")
	assert.ErrorContains(t, err, "over 50000 operations")
}

func TestOddSpansMakeNoNonsense(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		draw := func() *memory {
			m, id := &memory{}, rapid.SampledFrom([]string{"", "1", "2", "3"})
			for range rapid.IntRange(1, 14).Draw(t, "spans") {
				chain := rapid.SliceOfN(rapid.SampledFrom([]any{"net.peer", "unknown", "", "from.later"}), 0, 2).Draw(t, "chain")
				s := m.request("pay", rapid.SampledFrom([]float64{0, 1e-6, 7, math.MaxUint32}).Draw(t, "ms"), "lock", chain...)
				s.TraceId, s.SpanId, s.ParentSpanId, s.Entry = "1", id.Draw(t, "id"), id.Draw(t, "parent"), rapid.Bool().Draw(t, "entry")
				s.StartTimeUnixNano, s.DurationNano = rapid.SampledFrom([]int64{1, 2e18}).Draw(t, "start"), rapid.SampledFrom([]int64{0, s.DurationNano, 7e18}).Draw(t, "duration")
				m.Edges = append(m.Edges, &pb.Edge{TraceId: "1", Id: id.Draw(t, "edge"), ParentId: id.Draw(t, "above")})
				m.sample(s, 1, "main")
			}
			return m
		}
		before, after := draw().side(), draw().side()
		d, err := Report(t.Context(), after, &before, "test")
		require.NoError(t, err)
		var b strings.Builder
		require.NoError(t, d.WriteHTML(&b))
		require.NoError(t, d.WriteMarkdown(&b))
		for _, nonsense := range []string{"NaN", "Inf", "ZgotmplZ", "%!"} {
			require.NotContains(t, b.String(), nonsense)
		}
		diff, err := Compare(t.Context(), before, after, DefaultRule)
		require.NoError(t, err)
		require.NoError(t, json.NewEncoder(io.Discard).Encode(diff))
	})
}

func BenchmarkReport(b *testing.B) {
	const spans = 100_000
	m := &memory{}
	for n := range spans {
		m.request(fmt.Sprint(n%100), float64(5+n%97), "lock", "lock.file", "disk.sync")
	}
	for b.Loop() {
		d, err := Report(b.Context(), m.side(), nil, "test")
		require.NoError(b, err)
		require.NoError(b, d.WriteHTML(io.Discard))
	}
	b.ReportMetric(float64(spans*b.N)/b.Elapsed().Seconds(), "spans/s")
}
