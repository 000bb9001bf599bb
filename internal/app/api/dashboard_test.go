package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/storage/store"
	st "github.com/underspan/underspan/internal/storage/store/storetest"
)

func (r *rig) overview(f *pb.SpanFilter) *pb.GetOverviewResponse {
	o, err := (&dashboardService{r.Sources}).GetOverview(r.t.Context(), &pb.GetOverviewRequest{Filter: f})
	require.NoError(r.t, err)
	return o
}

func TestAnOverviewPutsTheIncidentAboveTheUsualWork(t *testing.T) {
	r, then := newRig(t), time.Now().Add(-48*time.Hour)
	assert.Nil(t, r.overview(nil).FirstStored)
	requests := []st.Request{st.Usual(200, then.Add(-2*time.Hour))}
	for n := range 100 {
		healthy := st.Usual(n, then.Add(time.Duration(n)*time.Second))
		healthy.Cause, healthy.Culprit, healthy.Baseline = "cpu.user", "", healthy.Duration
		requests = append(requests, healthy)
	}
	for n, inner := range []bool{false, false, true} {
		slow := st.Usual(100+n, then) // they start with a healthy one
		slow.Duration, slow.Inner, slow.Missed = time.Duration(n+1)*200*time.Millisecond, inner, true
		requests = append(requests, slow)
	}
	r.write(requests...)

	o := r.overview(nil)
	assert.Equal(t, []any{time.Hour, time.Minute}, []any{o.To.AsTime().Sub(o.From.AsTime()), o.Step.AsDuration()})
	require.Len(t, o.Culprits, 1)
	top, event := o.Culprits[0], o.BusinessEvents[0]
	assert.Equal(t, []any{"backup", "disk.sync", 300.0, st.TraceID(101).String()}, []any{top.Culprit, top.RootCause, top.LostMs, top.Example.GetTraceId()})
	assert.Equal(t, []uint64{102, 2, 103, 3}, []uint64{o.Operations[0].Spans, o.Operations[0].Slowed, event.Spans, event.Missed})

	inner := r.overview(&pb.SpanFilter{BusinessId: "102"})
	assert.Equal(t, st.TraceID(102).String(), inner.Culprits[0].Example.GetTraceId())
	all := r.overview(&pb.SpanFilter{From: &timestamppb.Timestamp{}, MaxDuration: durationpb.New(100 * time.Millisecond)})
	assert.Equal(t, all.FirstStored.AsTime(), all.From.AsTime())
	assert.EqualValues(t, 101, all.Operations[0].Spans)
}

func TestAnyWindowHasFewSteps(t *testing.T) {
	for length := int64(1); length > 0; length *= 2 {
		assert.LessOrEqual(t, length/int64(stepOf(store.Window{To: length})), int64(overviewSteps), length)
	}
}

func TestAComparisonSamplesALargeSideAndFindsTheStackThatGrew(t *testing.T) {
	r, deploy := newRig(t), time.Now().Truncate(time.Second)
	sample := st.NewSample()
	for n := -2 * maxCompared; n < 100; n++ {
		request := st.Usual(n, deploy.Add(time.Duration(n)*time.Millisecond))
		request.Events, request.Duration = 1, request.Duration+time.Duration(n%7)*time.Microsecond
		if n >= 0 {
			request.Duration += 60 * time.Millisecond
		}
		sample.Add(request)
	}
	b := sample.Batch()
	for i, e := range b.Events {
		e.Kind, e.WeightMs, e.Stack = "sample", float64(b.Spans[i].DurationNano)/1e6, []string{"main", fmt.Sprint("new=", e.StartTimeUnixNano >= deploy.UnixNano())}
	}
	b.Edges = nil
	require.NoError(t, r.Store.Write(t.Context(), b))
	service, at := &dashboardService{r.Sources}, timestamppb.New(deploy)

	c, err := service.CompareSpans(t.Context(), &pb.CompareSpansRequest{Before: &pb.SpanFilter{To: at}, After: &pb.SpanFilter{From: at, To: timestamppb.New(deploy.Add(time.Hour))}})
	require.NoError(t, err)
	assert.EqualValues(t, 2*maxCompared, c.Before.Matched)
	assert.InDelta(t, 2*maxCompared/3, c.Before.Read, 1)
	assert.InDelta(t, 60, c.Total.Mean.LowMs, 0.1)
	require.Len(t, c.Stacks, 2)
	assert.Equal(t, []string{"main", "new=true"}, c.Stacks[0].Frames)
	assert.InDelta(t, 100, c.Stacks[0].Change.AfterMs, 0.1)

	slow, err := service.CompareSpans(t.Context(), &pb.CompareSpansRequest{After: &pb.SpanFilter{From: timestamppb.New(deploy.Add(-900 * time.Millisecond)), To: timestamppb.New(deploy.Add(time.Hour))}})
	require.NoError(t, err)
	assert.InDelta(t, 60, slow.Total.Mean.AfterMs-slow.Total.Mean.BeforeMs, 0.1)
	assert.Zero(t, slow.Stacks[0].Change.BeforeMs)

	none, err := service.CompareSpans(t.Context(), &pb.CompareSpansRequest{After: &pb.SpanFilter{Service: "nobody"}})
	require.NoError(t, err)
	assert.Nil(t, none.Profiled)
	_, err = service.CompareSpans(t.Context(), &pb.CompareSpansRequest{Before: &pb.SpanFilter{RootCause: "dsik"}})
	assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
}

func TestAnotherSitesPageIsRefused(t *testing.T) {
	handler := OnlyByLoopbackNames(Handler(Sources{}))
	for _, c := range []struct {
		host, header, value string
		want                int
	}{
		{"localhost:1", "Accept", "*/*", http.StatusOK},
		{"localhost:1", "Origin", "http://localhost:1", http.StatusOK},
		{"localhost:1", "Origin", "http://localhost:2", http.StatusForbidden},
		{"localhost:1", "Origin", "null", http.StatusForbidden},
		{"localhost:1", "Sec-Fetch-Site", "cross-site", http.StatusForbidden},
		{"rebound.example:1", "Origin", "http://rebound.example:1", http.StatusForbidden},
	} {
		request := httptest.NewRequest(http.MethodGet, "http://"+c.host+"/underspan.v1.DashboardService/GetSettings?encoding=json&message={}", nil)
		request.Header.Set(c.header, c.value)
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		assert.Equal(t, c.want, response.Code, c)
	}
}

type keeper []cause.History

func (k keeper) Histories() []cause.History { return k }
func (keeper) MemoryLimit() int             { return 64 << 20 }

func TestHealthHasTheWorstHistory(t *testing.T) {
	s := &dashboardService{Sources{Hub: hub.New()}}
	health, err := s.GetHealth(t.Context(), nil)
	require.NoError(t, err)
	assert.Nil(t, health.History)

	s.Hub.HistoryKeepers.Add("", keeper{{Detailed: 3 * time.Second, All: time.Minute, Shortfall: 5 * time.Minute, MaxAge: 6 * time.Minute}})
	s.Hub.HistoryKeepers.Add("", keeper{{Detailed: 9 * time.Second, All: 2 * time.Minute, MaxAge: 6 * time.Minute}})
	health, err = s.GetHealth(t.Context(), nil)
	require.NoError(t, err)
	h := health.History
	assert.Equal(t, []any{time.Minute, 3 * time.Second, "short_of_memory", uint64(128 << 20)}, []any{h.Held.AsDuration(), h.Detailed.AsDuration(), h.State, h.MemoryLimitBytes})
}
