package api

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/internal/storage/feed"
	"github.com/underspan/underspan/internal/storage/store/embedded"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

type rig struct {
	underspanv1connect.EvidenceServiceClient
	Sources
	t *testing.T
}

func newRig(t *testing.T, options ...connect.ClientOption) *rig {
	s, err := embedded.New(embedded.Options{Directory: t.TempDir(), Limits: embedded.DefaultLimits})
	require.NoError(t, err)
	sources := Sources{Store: s, Feed: &feed.Feed{}}
	server := httptest.NewServer(Handler(sources))
	t.Cleanup(func() { server.Close(); assert.NoError(t, s.Close()) })
	return &rig{underspanv1connect.NewEvidenceServiceClient(server.Client(), server.URL, options...), sources, t}
}

func (r *rig) write(requests ...st.Request) {
	require.NoError(r.t, r.Store.Write(r.t.Context(), st.NewSample(requests...).Batch()))
}

func TestPagesHaveEachSpanOnceWhileMoreArrive(t *testing.T) {
	r, now := newRig(t), time.Now()
	for n := range 25 {
		r.write(st.Usual(n, now.Add(-time.Duration(n/10)*time.Second))) // ten at a time start together
	}
	seen, request := map[string]int{}, &pb.SearchSpansRequest{PageSize: 3}
	for page := 0; page == 0 || request.PageToken != ""; page++ {
		found, err := r.SearchSpans(t.Context(), request)
		require.NoError(t, err)
		require.NotEmpty(t, found.Spans)
		for _, s := range found.Spans {
			seen[s.Business.Id]++
		}
		request.PageToken = found.NextPageToken
		r.write(st.Usual(100+page, now.Add(time.Second)))
	}
	for n := range 25 {
		assert.Equal(t, 1, seen[fmt.Sprint(n)], n)
	}
	assert.Len(t, seen, 25)
}

func TestATraceIsServedInEveryProtocol(t *testing.T) {
	for _, protocol := range []connect.ClientOption{connect.WithProtoJSON(), connect.WithGRPCWeb(), connect.WithHTTPGet()} {
		r, id := newRig(t, protocol), strings.ToUpper(st.TraceID(1).String())
		r.write(st.Usual(1, time.Now()))
		explained, err := r.ExplainTrace(t.Context(), &pb.ExplainTraceRequest{TraceId: id})
		require.NoError(t, err)
		graph, err := r.GetGraph(t.Context(), &pb.GetGraphRequest{TraceId: id})
		require.NoError(t, err)
		own, err := r.GetTimeline(t.Context(), &pb.GetTimelineRequest{TraceId: id, SpanId: graph.Spans[0].SpanId})
		require.NoError(t, err)
		others, err := r.GetTimeline(t.Context(), &pb.GetTimelineRequest{TraceId: id, SpanId: "01"})
		require.NoError(t, err)
		assert.Equal(t, []any{"backup", graph.Spans[0].SpanId, graph.Edges[0].Id, 3, 0},
			[]any{explained.Explanation.Verdict.Culprit.Name, graph.Edges[0].ParentId, graph.Edges[1].ParentId, len(own.Events), len(others.Events)})
	}
}

func TestCausesCountARequestOnce(t *testing.T) {
	r, from := newRig(t), time.Now().Add(-10*time.Minute)
	inner := st.Usual(3, from)
	inner.Inner, inner.Name = true, "inner"
	r.write(st.Usual(1, from), st.Usual(2, from.Add(90*time.Second)), inner, st.Usual(4, from.Add(-2*time.Hour)))
	totals := func(request *pb.AggregateCausesRequest) (list []string) {
		response, err := r.AggregateCauses(t.Context(), request)
		require.NoError(t, err)
		for _, total := range response.Totals {
			list = append(list, fmt.Sprint(total.RootCause, " ", total.Spans, total.ImpactMs))
			if request.Step != nil {
				list = append(list, total.Start.AsTime().Sub(from).String())
			}
		}
		return list
	}
	assert.Equal(t, []string{"disk.sync 2 40"}, totals(&pb.AggregateCausesRequest{}))
	assert.Equal(t, []string{"disk.sync 3 60"}, totals(&pb.AggregateCausesRequest{InnerSpans: true}))
	assert.Equal(t, []string{"disk.sync 1 20"}, totals(&pb.AggregateCausesRequest{Filter: &pb.SpanFilter{Name: "inner"}}))
	assert.Equal(t, []string{"disk.sync 1 20", "0s", "disk.sync 1 20", "1m0s"},
		totals(&pb.AggregateCausesRequest{Filter: &pb.SpanFilter{From: timestamppb.New(from)}, Step: durationpb.New(time.Minute)}))
}

func TestAWatchGetsWhatItAskedForAndIsToldWhatItMissed(t *testing.T) {
	r := newRig(t)
	stream, err := r.WatchVerdicts(t.Context(), &pb.WatchVerdictsRequest{Filter: &pb.SpanFilter{Culprit: "backup"}})
	require.NoError(t, err)
	defer stream.Close()
	require.True(t, stream.Receive())
	other := st.Usual(0, time.Now())
	other.Culprit = "other"
	sample := st.NewSample(other)
	for n := range 600 {
		sample.Add(st.Usual(n+1, time.Now()))
	}
	r.Feed.Publish(sample.Batch().Spans)
	require.True(t, stream.Receive())
	assert.Equal(t, []any{"1", 512, uint64(88)}, []any{stream.Msg().Spans[0].Business.Id, len(stream.Msg().Spans), stream.Msg().Missed})

	for range feed.MaxWatches - 1 {
		_, err := r.Feed.Watch(nil)
		require.NoError(t, err)
	}
	refused, err := r.WatchVerdicts(t.Context(), &pb.WatchVerdictsRequest{})
	require.NoError(t, err)
	assert.False(t, refused.Receive())
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(refused.Err()))
}

func errorOf[R any](_ R, err error) error { return err }

func TestABadRequestNamesItsFault(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	search := func(request *pb.SearchSpansRequest) error { return errorOf(r.SearchSpans(ctx, request)) }
	for want, err := range map[string]error{
		"invalid_argument: page_size":         search(&pb.SearchSpansRequest{PageSize: maxPage + 1}),
		"invalid_argument: page_token":        search(&pb.SearchSpansRequest{PageToken: "x"}),
		`"disk.fsync" is no cause; they are `: search(&pb.SearchSpansRequest{Filter: &pb.SpanFilter{RootCause: "disk.fsync"}}),
		"filter.from is after":                search(&pb.SearchSpansRequest{Filter: &pb.SpanFilter{From: timestamppb.Now(), To: &timestamppb.Timestamp{}}}),
		"resource_exhausted":                  search(&pb.SearchSpansRequest{Filter: &pb.SpanFilter{Name: strings.Repeat("x", maxRequestBytes)}}),
		"invalid_argument: trace_id":          errorOf(r.GetGraph(ctx, &pb.GetGraphRequest{TraceId: "' OR 1"})),
		"not_found":                           errorOf(r.ExplainTrace(ctx, &pb.ExplainTraceRequest{TraceId: st.TraceID(1).String()})),
		"invalid_argument: step":              errorOf(r.AggregateCauses(ctx, &pb.AggregateCausesRequest{Step: durationpb.New(time.Second)})),
	} {
		assert.ErrorContains(t, err, want)
	}
	assert.NoError(t, search(&pb.SearchSpansRequest{Filter: &pb.SpanFilter{From: timestamppb.New(time.Time{}), To: timestamppb.New(time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC))}}))
	require.NoError(t, r.Store.Close())
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(search(&pb.SearchSpansRequest{})))
}

func FuzzParseToken(f *testing.F) {
	f.Add(cursor{1, 2}.token())
	f.Fuzz(func(t *testing.T, token string) {
		if c, err := parseToken(token); err == nil {
			again, err := parseToken(c.token())
			assert.True(t, again == c && err == nil && c.at+1 > 0)
		}
	})
}
