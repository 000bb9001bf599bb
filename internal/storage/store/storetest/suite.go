// Package storetest is the conformance suite of the store's back ends.
package storetest

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/storage/rows"
	"github.com/underspan/underspan/internal/storage/store"
)

// MaxAge is the retention that the suite's stores must have.
const MaxAge = 200 * 24 * time.Hour

// Everything is every part of a trace.
const Everything = store.Spans | store.Edges | store.Events

var firstPage = store.Page{Limit: 10_000}

// Run tests that a back end keeps the contract of store.Store. open returns a new, empty store.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(*testing.T, store.Store){
		"an empty store answers": empty, "rows come back as they were": roundTrip, "a retry doubles nothing": retried,
		"text stays text": hostileText, "searches and sums agree with a plain scan": againstScan, "odd times sink no batch": oddTimes,
		"recordings come back whole or not at all": recordings, "too many kinds of span are cut, and say so": manyKinds,
		"samples that differ only by their stacks are all kept": samples,
		"the sample is found all over a window":                 sampled,
		"events of no trace are listed in pages":                untraced, "writers and readers run at once": concurrent, "a huge trace is cut, and says so": huge,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// Same asserts that two lists have equal messages.
func Same[M proto.Message](t *testing.T, want, got []M) {
	t.Helper()
	require.Len(t, got, len(want))
	for i := range want {
		require.True(t, proto.Equal(want[i], got[i]), "row %d:\nwant %v\n got %v", i, want[i], got[i])
	}
}

func write(t *testing.T, s store.Store, requests ...Request) *rows.Batch {
	t.Helper()
	b := NewSample(requests...).Batch()
	require.NoError(t, s.Write(t.Context(), b))
	return b
}

// Holds asserts that a store has each of a request's rows exactly once.
func Holds(t *testing.T, s store.Store, r Request) {
	t.Helper()
	got, err := s.Trace(t.Context(), TraceID(r.N).String(), Everything)
	require.NoError(t, err)
	want := NewSample(r).Batch()
	Same(t, want.Spans, got.Spans)
	Same(t, want.Edges, got.Edges)
	Same(t, want.Events, got.Events)
}

func search(t *testing.T, s store.Store, f *pb.SpanFilter) []*pb.Span {
	t.Helper()
	found, err := s.Spans(t.Context(), store.SpanFilter{Window: store.Always, Fields: f}, firstPage)
	require.NoError(t, err)
	return found
}

func empty(t *testing.T, s store.Store) {
	require.NoError(t, s.Write(t.Context(), &rows.Batch{}))
	trace, err := s.Trace(t.Context(), TraceID(1).String(), Everything)
	require.NoError(t, err)
	slowest, err := s.Slowest(t.Context())
	require.NoError(t, err)
	totals, err := s.Causes(t.Context(), store.SpanFilter{Window: store.Always}, 1e9)
	require.NoError(t, err)
	extent, err := s.Extent(t.Context())
	require.NoError(t, err)
	assert.Zero(t, extent)
	summaries(t, s, store.SpanFilter{Window: store.Always}, nil)
	assert.Zero(t, trace.Len())
	assert.Nil(t, slowest)
	assert.Empty(t, totals)
	assert.Empty(t, search(t, s, nil))
}

func roundTrip(t *testing.T, s store.Store) {
	first, longer, unexplained := Usual(1, time.Now()), Usual(2, time.Now()), Usual(3, time.Now())
	longer.Duration, unexplained.Duration, unexplained.Cause = time.Second, time.Hour, ""
	write(t, s, first, longer, unexplained)
	Holds(t, s, first)
	Holds(t, s, unexplained)
	slowest, err := s.Slowest(t.Context())
	require.NoError(t, err)
	assert.Equal(t, TraceID(2).String(), slowest.TraceId)
	for parts, want := range map[store.Parts][3]int{store.Spans: {1, 0, 0}, store.Edges: {0, 2, 0}, store.Events: {0, 0, 3}} {
		got, err := s.Trace(t.Context(), TraceID(1).String(), parts)
		require.NoError(t, err)
		assert.Equal(t, want, [3]int{len(got.Spans), len(got.Edges), len(got.Events)})
	}

	odd := NewSample(Usual(4, time.Now()))
	put(odd.Traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes(), map[string]any{
		"nan": math.NaN(), "large": int64(math.MaxInt64), "bytes": []byte{0, 255}, "none": nil, "nested": map[string]any{"list": []any{1.5, true}},
		"long": strings.Repeat("é", 1<<20), "bad\xff": "text\xff", attr.Impact: math.Inf(1),
	})
	require.NoError(t, s.Write(t.Context(), odd.Batch()))
	Same(t, odd.Batch().Spans, search(t, s, &pb.SpanFilter{BusinessId: "4"}))
}

// retried writes overlapping batches, because the queue splits rows differently after a restart.
func retried(t *testing.T, s store.Store) {
	now := time.Now()
	a, b, c := Usual(1, now), Usual(2, now), Usual(3, now)
	write(t, s, a, b)
	write(t, s, a, b)
	write(t, s, b, c, c)
	for _, r := range []Request{a, b, c} {
		Holds(t, s, r)
	}
	assert.Len(t, search(t, s, nil), 3)
	summaries(t, s, store.SpanFilter{Window: store.Always}, search(t, s, nil))
	totals, err := s.Causes(t.Context(), store.SpanFilter{Window: store.Always}, math.MaxInt64)
	require.NoError(t, err)
	assert.Equal(t, []store.Total{{RootCause: "disk.sync", Spans: 3, ImpactMs: 60}}, totals)
}

func hostileText(t *testing.T, s store.Store) {
	texts := []string{
		`'; DROP TABLE spans; --`, `\'); SELECT 1 /*`, `ends in \`, "? $1 @name {name:String} %s _%", "line\r\nbreak\ttab", "nul\x00inside", "\"`日本語 🙂", " ", `\N`,
	}
	for n, text := range texts {
		r := Usual(n, time.Now())
		r.Service, r.Name, r.Culprit, r.Ledger = text, text, text, text
		write(t, s, r)
		Holds(t, s, r)
	}
	for n, text := range texts {
		found := search(t, s, &pb.SpanFilter{Service: text, Name: text, Culprit: text, BusinessId: text})
		require.Len(t, found, 1, "%q", text)
		assert.Equal(t, TraceID(n).String(), found[0].TraceId)
		summaries(t, s, store.SpanFilter{Window: store.Always, Fields: &pb.SpanFilter{Service: text, BusinessId: text}}, found)
	}
}

func againstScan(t *testing.T, s store.Store) {
	random, now := rand.New(rand.NewPCG(6, 6)), time.Now()
	pick := func(list ...string) string { return list[random.IntN(len(list))] }
	moment := func() time.Time { return now.Add(-time.Duration(random.IntN(60)) * time.Second) } // many coincide
	var all []*pb.Span
	for batch := range 3 {
		var requests []Request
		for n := range 100 {
			requests = append(requests, Request{
				N: 100*batch + n, Start: moment(), Duration: time.Duration(2+2*random.IntN(50)) * time.Millisecond, Inner: random.IntN(3) == 0,
				Service: pick("a", "b"), Name: pick("x", "y"), Cause: pick("", "disk.sync", "sleep"), Culprit: pick("p", "q"), Ledger: pick("1", "2", "3"),
				Baseline: time.Duration(30*random.IntN(2)) * time.Millisecond, Inherited: random.IntN(4) == 0, Missed: random.IntN(2) == 0,
			})
		}
		all = append(all, write(t, s, requests...).Spans...)
	}
	slices.SortFunc(all, func(a, b *pb.Span) int {
		if a.StartTimeUnixNano != b.StartTimeUnixNano {
			return int(b.StartTimeUnixNano - a.StartTimeUnixNano)
		}
		return strings.Compare(b.TraceId, a.TraceId)
	})
	extent, err := s.Extent(t.Context())
	require.NoError(t, err)
	assert.Equal(t, store.Window{From: all[len(all)-1].StartTimeUnixNano, To: all[0].StartTimeUnixNano + 1}, extent)
	matched := 0
	for round := range 60 {
		f := store.SpanFilter{Window: store.Window{From: moment().UnixNano() - 30e9, To: moment().UnixNano()}, EntryOnly: random.IntN(2) == 0, Fields: &pb.SpanFilter{
			Service: pick("", "", "a"), Name: pick("", "", "y"), Host: pick("", "node-1", "node-1", "", "other"), RootCause: pick("", "", "sleep"), Culprit: pick("", "", "q"),
			CulpritPid: uint32(9 * random.IntN(2)), BusinessEvent: pick("", "settlement"), BusinessId: pick("", "", "2"),
			MinDuration: durationpb.New(time.Duration(20*random.IntN(2)) * time.Millisecond),
		}}
		switch round % 6 {
		case 1:
			f.Fields.MaxDuration = durationpb.New(60 * time.Millisecond)
		case 2:
			f.OwnEvents = true
		case 3:
			f.OneIn = 7
		case 4:
			for range 1 + round/2 {
				f.Starts = append(f.Starts, moment().UnixNano())
			}
		}
		want, page := slices.DeleteFunc(slices.Clone(all), func(s *pb.Span) bool { return !f.Matches(s) }), store.Page{Offset: random.IntN(3), Limit: 20}
		got, err := s.Spans(t.Context(), f, page)
		require.NoError(t, err)
		Same(t, want[min(len(want), page.Offset):min(len(want), page.Offset+page.Limit)], got)
		sums(t, s, f, want)
		summaries(t, s, f, want)
		matched += len(got)
	}
	assert.Greater(t, matched, 150, "the filters are too narrow to prove much")
}

func sums(t *testing.T, s store.Store, f store.SpanFilter, chosen []*pb.Span) {
	const step = 7e9
	want := map[store.Total][2]float64{}
	for _, span := range chosen {
		if key := (store.Total{Step: (span.StartTimeUnixNano - f.From) / step, RootCause: span.Verdict.GetRootCause()}); span.Verdict != nil {
			want[key] = [2]float64{want[key][0] + 1, want[key][1] + span.Verdict.ImpactMs}
		}
	}
	totals, err := s.Causes(t.Context(), f, step)
	require.NoError(t, err)
	require.Len(t, totals, len(want))
	for i, total := range totals {
		assert.Equal(t, want[store.Total{Step: total.Step, RootCause: total.RootCause}], [2]float64{float64(total.Spans), total.ImpactMs})
		assert.True(t, i == 0 || totals[i-1].Step < total.Step || totals[i-1].Step == total.Step && totals[i-1].ImpactMs >= total.ImpactMs, "out of order: %v", totals)
	}
}

// oddTimes spreads a batch over 101 days, since ClickHouse refuses an insert that touches over a
// hundred partitions.
func oddTimes(t *testing.T, s store.Store) {
	const day = 24 * time.Hour
	now := time.Now()
	requests := []Request{Usual(200, time.Unix(0, 0)), Usual(201, now.Add(-MaxAge-day)), Usual(202, now.Add(3*day)), Usual(203, time.Unix(0, math.MaxInt64-1e9))}
	for n := range 101 {
		requests = append(requests, Usual(n, now.Add(-time.Duration(n)*day)))
	}
	for i := range requests {
		requests[i].Events = 1
	}
	b := write(t, s, requests...)
	assert.Equal(t, map[string]int{rows.BadTime: 11, rows.TooOld: 4}, b.Refused)
	assert.Len(t, search(t, s, nil), 101)
	Holds(t, s, requests[len(requests)-1])
}

func untraced(t *testing.T, s store.Store) {
	now := time.Now()
	var all []*pb.Event
	for _, host := range []string{"b", "a", "a"} { // the last is a retry
		sample := NewSample(Usual(1, now))
		for n := range 10 {
			sample.Untraced(now.Add(time.Duration(n)*time.Second), []string{"disk.io", "lock.file"}[n%2], map[string]any{attr.Host: host})
		}
		require.NoError(t, s.Write(t.Context(), sample.Batch()))
		all = append(all, sample.Batch().Events[3:]...)
	}
	all = all[:20]
	slices.SortFunc(all, func(a, b *pb.Event) int { return store.CompareEvents(b, a) })
	list := func(f store.EventFilter, page store.Page) []*pb.Event {
		events, err := s.Events(t.Context(), f, page)
		require.NoError(t, err)
		return events
	}
	Same(t, all, list(store.EventFilter{Window: store.Always}, firstPage))
	Same(t, all[3:8], list(store.EventFilter{Window: store.Always}, store.Page{Offset: 3, Limit: 5}))
	narrow := store.EventFilter{Window: store.Window{From: now.UnixNano() + 1e9, To: now.UnixNano() + 5e9}, Fields: &pb.EventFilter{Host: "a", Pid: 10, Cause: "lock.file"}}
	Same(t, []*pb.Event{all[13], all[17]}, list(narrow, firstPage))
}

func samples(t *testing.T, s store.Store) {
	b := NewSample(Usual(1, time.Now())).Batch()
	like := b.Events[0]
	b.Events = nil
	for _, stacks := range [][2][]string{{{"main"}, nil}, {{"main", "a'b"}, nil}, {{"main", "a'b"}, {"backup", "fsync_[k]"}}, {{"main", "z"}, nil}} {
		e := proto.CloneOf(like)
		e.Kind, e.Stack, e.WakerStack = "sample", stacks[0], stacks[1]
		b.Events = append(b.Events, e)
	}
	require.NoError(t, s.Write(t.Context(), b))
	require.NoError(t, s.Write(t.Context(), b))
	got, err := s.Trace(t.Context(), TraceID(1).String(), store.Events)
	require.NoError(t, err)
	Same(t, b.Events, got.Events)
}

func concurrent(t *testing.T, s store.Store) {
	now := time.Now()
	var writers sync.WaitGroup
	for writer := range 4 {
		writers.Go(func() {
			for n := range 5 {
				assert.NoError(t, s.Write(t.Context(), NewSample(Usual(5*writer+n, now), Usual(100, now)).Batch()))
				got, err := s.Trace(t.Context(), TraceID(5*writer+n).String(), Everything)
				assert.NoError(t, err)
				assert.Equal(t, 6, got.Len())
			}
		})
	}
	writers.Wait()
	assert.Len(t, search(t, s, nil), 21)
}

func huge(t *testing.T, s store.Store) {
	r := Usual(1, time.Now())
	r.Events = store.MaxRows + 1
	want := write(t, s, r)
	got, err := s.Trace(t.Context(), TraceID(1).String(), store.Events)
	require.NoError(t, err)
	assert.True(t, got.Truncated)
	Same(t, want.Events[:store.MaxRows], got.Events)
}

func recordings(t *testing.T, s store.Store) {
	file := make([]byte, 2*rows.PieceBytes+1)
	_, _ = rand.NewChaCha8([32]byte{}).Read(file) // never fails
	about := &pb.Recording{Id: "0a", Bytes: uint64(len(file)), Reason: "'; --", TraceIds: []string{TraceID(1).String()}}
	var batches []*rows.Batch
	for logs := range rows.RecordingLogs(about, file, time.Now()) {
		batches = append(batches, rows.FromLogs(logs))
	}
	for n, b := range []*rows.Batch{batches[2], batches[0], batches[0], batches[1]} {
		require.NoError(t, s.Write(t.Context(), b))
		list, err := s.Recordings(t.Context(), "")
		require.NoError(t, err)
		got, err := store.Recording(t.Context(), s, about.Id)
		if n < 3 {
			assert.Empty(t, list)
			assert.ErrorContains(t, err, "lacks its bytes from")
			continue
		}
		require.NoError(t, err)
		Same(t, []*pb.Recording{about}, list)
		assert.True(t, slices.Equal(file, got))
	}
	for mention, want := range map[string]int{TraceID(1).String(): 1, TraceID(2).String(): 0} {
		list, err := s.Recordings(t.Context(), mention)
		require.NoError(t, err)
		assert.Len(t, list, want, "the store itself must choose, or its limit would hide an old trace's")
	}
	_, err := store.Recording(t.Context(), s, "0b")
	assert.ErrorIs(t, err, store.ErrNoRecording)
}
