package causalprocessor

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

// outOfSample takes the traces of a batch out of the sample, and out of those that are joined while short spans are shed.
func outOfSample(traces ptrace.Traces, mark byte) ptrace.Traces {
	for i, span := range spansOf(traces) {
		span.SetTraceID([16]byte{mark, byte(i >> 8), byte(i), 15: 1})
	}
	return traces
}

func asServer(traces ptrace.Traces) ptrace.Traces {
	for _, span := range spansOf(traces) {
		span.SetKind(ptrace.SpanKindServer)
		span.Attributes().PutInt("network.peer.port", 40000)
	}
	return traces
}

func TestSpansThatAreNotExaminedCountLikeThoseThatAre(t *testing.T) {
	s := newService(t)
	s.send(s.serve(repeat(512, request{call: ms})...))
	s.send(outOfSample(s.serve(repeat(100, request{call: ms})...), 1))
	unwatched := s.serve(repeat(300, request{call: ms})...)
	unwatched.ResourceSpans().At(0).Resource().Attributes().PutInt("process.pid", 99)
	s.send(unwatched)
	assert.Equal(t, cause.Tally{{Method: "timing"}: 612, {Method: cause.NotJoined, Reason: cause.NotWatched}: 300}, s.host.Counters.Read().Joins)
}

func TestAShortSpanWhoseRequestWaitedIsSlow(t *testing.T) {
	const waited = 260 * ms
	for name, queue := range map[string]func(th *tt.Thread, trace [16]byte){
		"unread": func(th *tt.Thread, _ [16]byte) {
			th.Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true, Unread: waited})
		},
		"unread, with a traceparent": func(th *tt.Thread, trace [16]byte) {
			th.Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true, Unread: waited, Trace: trace, Span: [8]byte{9}})
		},
		"in the accept queue": func(th *tt.Thread, _ [16]byte) {
			th.Endpoints(3, "10.0.0.1:80", "10.0.0.2:40000").Connection(3, record.Accepted, waited).Transfer(tt.Transfer{Socket: 3, Bytes: 90, Request: true})
		},
	} {
		for _, shed := range []timeline.Detail{0, timeline.ShortSpans} {
			const requests, queued = 200, 151
			b := without(0, shed)
			th := b.Thread(10, 10).Endpoints(2, "10.0.0.1:80", "10.0.0.2:40000").Sleep(time.Second)
			var list []times
			for n := range requests {
				if th.Run(10 * us); n == queued {
					queue(th, [16]byte{1, 0, queued, 15: 1})
				} else {
					th.Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true})
				}
				list = append(list, between(th.Now+5*us, th.Now+95*us))
				th.Run(100 * us).Transfer(tt.Transfer{Socket: 2, Bytes: 90, Send: true}).Sleep(20 * ms)
			}
			in := outOfSample(asServer(batch(10, list...)), 1)
			spansOf(in)[queued].SetParentSpanID([8]byte{9})
			for n, span := range newRig(t).feed(b.Chunk(th.Now)).send(in)[:requests] {
				assert.Equal(t, n == queued, get(span, "kernel.time.user_ms") != nil, "%s, %v shed, span %d", name, shed.Names(), n)
			}
		}
	}
}

func TestTheCulpritsTraceIsFoundThoughItsSpanIsHealthy(t *testing.T) {
	for _, isEarlier := range []bool{false, true} {
		b := tt.New()
		holder := b.Thread(10, 11)
		var holds []times
		for range 200 {
			holds = append(holds, between(holder.Now+10*us, holder.Now+60*ms-10*us))
			holder.Run(60 * ms).Sleep(ms)
		}
		// The waiter is woken near the end of the hundred and eleventh hold.
		began := 110*61*ms + 5*ms
		b.Thread(10, 10).Sleep(began).Run(ms).Wait(50*ms, tt.Wait{Syscall: "futex", Object: 7, Waker: tt.Party{PID: 10, TID: 11}}).Run(ms)
		r, in, waiter := newRig(t).feed(b.Chunk(holder.Now)), outOfSample(batch(10, holds...), 1), outOfSample(batch(10, between(began+10*us, began+52*ms-10*us)), 2)
		culprit, waited := spansOf(in)[110], spansOf(waiter)[0]
		waited.SetName("wait")
		if isEarlier {
			r.send(in)
			r.send(waiter)
		} else {
			waited.CopyTo(in.ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty())
			waited = r.send(in)[len(holds)]
		}
		assert.Nil(t, get(culprit, "causal.join"))
		assert.Equal(t, culprit.TraceID().String(), get(waited, "causal.culprit.trace_id"), isEarlier)
	}
}

func TestAHealthySpanStillShowsThatASlowSpanSharesItsThread(t *testing.T) {
	b := tt.New()
	th := b.Thread(10, 10)
	var list []times
	for range 100 {
		list = append(list, between(th.Now+10*us, th.Now+3*ms))
		th.Run(4 * ms)
	}
	r := newRig(t).feed(b.Chunk(th.Now))
	r.send(outOfSample(batch(10, list[:50]...), 1))
	spans := r.send(outOfSample(batch(10, append(list[50:], between(204*ms-500*us, 224*ms-500*us))...), 2))
	assert.Equal(t, []any{"process", "ambiguous"}, []any{get(spans[50], "causal.join"), get(spans[50], "causal.unexplained")})
}

// The goroutine of the last recorded request seems to stay on its thread, and its request came from the same port.
func TestQuickRequestsThatAreNotOnRecordAreShedAndTheSampleStandsForThem(t *testing.T) {
	const requests, recordedEvery = 400, 10
	b := without(0, timeline.ShortSpans)
	th := b.Unannounced(10, 10).Task(tt.Task{Go: true}).Endpoints(2, "10.0.0.1:80", "10.0.0.2:40000").Sighting(tt.Sighting{Event: record.Arrived, Goroutine: 7})
	var list []times
	for n := range requests {
		isRecorded := (n+1)%recordedEvery == 0
		if th.Run(10 * us); isRecorded {
			th.Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true, Unread: 3 * us})
		}
		list = append(list, between(th.Now+5*us, th.Now+95*us))
		if th.Run(100 * us); isRecorded {
			th.Transfer(tt.Transfer{Socket: 2, Bytes: 90, Send: true})
		}
	}
	in := asServer(batch(10, list...))
	for n, span := range spansOf(in) {
		span.SetTraceID([16]byte{byte(n >> 8), byte(n)})
	}
	r := newRig(t).feed(b.Chunk(time.Second))
	for n, span := range r.send(in) {
		var want any
		if (n+1)%recordedEvery == 0 {
			want = int64(64 * recordedEvery)
		}
		require.Equal(t, want, get(span, "causal.sample"), fmt.Sprint("span ", n))
	}
	joins := r.host.Counters.Read().Joins
	assert.Equal(t, cause.Tally{{Method: "socket"}: 40, {Method: "process", Reason: cause.Shed}: 360}, joins)
	assert.Empty(t, joins.Advice())
	assert.NotNil(t, r.sources.baselines.Operation("", "charge").Breakdown())
}
