package join_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

// exporter is known by its connection alone, as the SDKs of Go and Python are.
var exporter = join.Sender{Address: netip.MustParseAddrPort("127.0.0.1:40000")}

func export(th *tt.Thread) *tt.Thread {
	return th.Endpoints(2, exporter.Address.String(), "127.0.0.1:4317").Transfer(tt.Transfer{Socket: 2, Bytes: 9000, Send: true})
}

func TestATargetsSpanIsNeverCalledNotWatched(t *testing.T) {
	for name, c := range map[string]struct {
		write func(*tt.Builder)
		span  join.Span
		want  cause.Reason
	}{
		"it was over before the probes were attached": {
			func(b *tt.Builder) { export(b.Thread(10, 10).Run(ms)) }, span(-200*ms, -100*ms), cause.NoProbes,
		},
		"it was over before its process was found": {
			func(b *tt.Builder) { export(b.Unannounced(10, 10).At(500 * ms).Task(tt.Task{}).Run(ms)) }, span(100*ms, 200*ms), cause.NoProbes,
		},
		"its runs were left out": {
			func(b *tt.Builder) {
				b.Shed = timeline.Untraced
				export(b.Thread(10, 10).Work(ms, tt.Work{Sparse: true}).At(300 * ms).Run(ms))
			}, span(10*ms, 200*ms), cause.Shed,
		},
		"it came through a proxy": {
			func(b *tt.Builder) { export(b.Thread(10, 10).Run(ms).Sleep(300 * ms).Run(ms)) }, span(100*ms, 200*ms), cause.NotWatched,
		},
	} {
		b := tt.New()
		c.write(b)
		assert.Equal(t, c.want, outcomes(b.Timeline(time.Second), exporter, c.span)[0].reason, name)
	}
}

func TestAnUnknownSenderAfterLostRecordsIsAGap(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(50 * ms)
	tl := b.Timeline(time.Second)
	lossy := b.Chunk(2 * time.Second)
	lossy.Lost = 1
	require.NoError(t, tl.Add(lossy))
	assert.Equal(t, cause.Gap, outcomes(tl, exporter, span(ms, 40*ms))[0].reason)
}

func TestAStallOutlivesAFewLostRecordsOfItsThread(t *testing.T) {
	for lost, want := range map[time.Duration]cause.Reason{ms: "", time.Second: cause.Gap} {
		b := tt.New()
		th := b.Thread(10, 10).Run(ms).Sleep(time.Second - ms)
		tl := b.Timeline(time.Second)
		th.At(time.Second + lost)
		lossy := b.Chunk(2 * time.Second)
		lossy.Lost = 1
		require.NoError(t, tl.Add(lossy))
		th.Sleep(9*time.Second - th.Now).Run(2 * ms)
		require.NoError(t, tl.Add(b.Chunk(10*time.Second)))
		assert.Equal(t, []outcome{{join.ByTiming, want, 10}}, outcomes(tl, join.Sender{PID: 10}, span(ms/2, 9001*ms)))
	}
}

func TestAThreadForOneRequestIsFoundInCoarseHistory(t *testing.T) {
	const us = time.Microsecond
	b := tt.New()
	tl, acceptor := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: 256 << 10}), b.Thread(10, 10)
	takeTurns := func(th *tt.Thread, turns int) *tt.Thread {
		for range turns {
			th.Run(100 * us).Sleep(400 * us)
		}
		return th
	}
	takeTurns(takeTurns(b.Thread(10, 11).At(100*ms), 4).Run(100*us).Sleep(200*ms), 4).Run(100 * us).Exit()
	for acceptor.Now < 3*time.Second {
		require.NoError(t, tl.Add(b.Chunk(takeTurns(acceptor, 1000).Now)))
	}
	require.Positive(t, tl.Process(10, tt.At(0)).Grain(tt.At(400*ms)))
	assert.Equal(t, []outcome{{join.ByTiming, "", 11}}, outcomes(tl, join.Sender{PID: 10}, span(100550*us, 303650*us)))
}

func TestATimelineThatGaveWayStillKnowsWhoSends(t *testing.T) {
	b := tt.New()
	tl, th := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: 128 << 10}), export(b.Thread(10, 10))
	// The probes do not announce the connection again within five seconds.
	for th.Now < 4*time.Second {
		for range 500 {
			th.Run(ms / 5)
		}
		require.NoError(t, tl.Add(b.Chunk(th.Now)))
	}
	th.Transfer(tt.Transfer{Socket: 2, Bytes: 9000, Send: true}).Run(ms)
	require.NoError(t, tl.Add(b.Chunk(th.Now)))
	assert.Equal(t, []outcome{{join.None, cause.Expired, 0}, {join.ByTiming, "", 10}, {join.ByTiming, "", 10}},
		outcomes(tl, exporter, span(500*ms, 501*ms), span(time.Second, 1100*ms), span(3900*ms, 3990*ms)))
}

// With the syscall probes off, the look that finds net/http's listening goroutine also covers the
// handler's read of the request.
func TestTheGoroutineThatListensBesideAHandlerRanNoSpan(t *testing.T) {
	const us = time.Microsecond
	for _, kind := range []join.Kind{join.Server, join.Internal} {
		b := tt.New()
		b.Unannounced(10, 10).Task(tt.Task{Go: true}).Endpoints(2, "10.0.0.1:80", "10.0.0.2:40000").Run(ms).
			Transfer(tt.Transfer{Socket: 2, Bytes: 90, Request: true}).Run(30 * us).
			Sighting(tt.Sighting{Event: record.Arrived, Goroutine: 7, Stretch: 30 * us}).Run(4 * us).
			Sighting(tt.Sighting{Event: record.Left, Goroutine: 7, Stretch: 4 * us, Park: record.ParkNetwork, Object: 2}).
			Sleep(150 * ms).Run(50 * us).
			Sighting(tt.Sighting{Event: record.Passed, Goroutine: 7, Stretch: 40 * us, Park: record.ParkDead}).Run(ms)
		s := span(ms+25*us, 151*ms+50*us)
		s.Kind, s.PeerPort = kind, 40000
		assert.Equal(t, []outcome{{join.ByProcess, cause.Ambiguous, 0}}, outcomes(b.Timeline(time.Second), join.Sender{PID: 10}, s))
	}
}
