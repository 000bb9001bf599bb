package join_test

import (
	"math"
	"net/netip"
	"strings"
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

const ms = time.Millisecond

type outcome struct {
	method join.Method
	reason cause.Reason
	tid    record.TID
}

func span(from, to time.Duration) join.Span {
	b := tt.New()
	return join.Span{Trace: [16]byte{1}, ID: [8]byte{1}, Start: b.Wall(from), End: b.Wall(to)}
}

func outcomes(tl *timeline.Timeline, sender join.Sender, spans ...join.Span) (list []outcome) {
	batch := join.Batch{Spans: spans}
	batch.Join(tl, sender)
	for i := range batch.Matches {
		batch.Lane(i, nil)
		m := batch.Matches[i]
		o := outcome{method: m.Method, reason: m.Reason}
		if m.Method > join.ByProcess {
			o.tid = m.Actor.Thread.TID
		}
		list = append(list, o)
	}
	return list
}

func TestTimingFit(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(2 * ms).Sleep(20 * ms).Run(2 * ms).Sleep(50 * ms)
	b.Thread(10, 11).Sleep(5 * ms).Run(2 * ms).Sleep(20 * ms).Run(2 * ms)
	assert.Equal(t, []outcome{{join.ByTiming, "", 10}, {join.ByTiming, "", 11}, {join.ByProcess, cause.Ambiguous, 0}, {join.ByProcess, cause.Ambiguous, 0}},
		outcomes(b.Timeline(time.Second), join.Sender{PID: 10}, span(ms, 23*ms), span(6*ms, 28*ms), span(ms, 28*ms), span(10*ms, 15*ms)))
}

func TestTwoThreadsThatFit(t *testing.T) {
	b := tt.New()
	b.Unannounced(10, 10).Task(tt.Task{OwnPID: 1, OwnTID: 1}).Run(40 * ms)
	b.Unannounced(10, 11).Task(tt.Task{OwnPID: 1, OwnTID: 2}).Endpoints(5, "10.0.0.1:80", "10.0.0.2:40000").Run(ms).
		Transfer(tt.Transfer{Socket: 5, Bytes: 90, Request: true, Trace: [16]byte{1}, Span: [8]byte{9}}).Run(ms).
		Endpoints(6, "10.0.0.1:80", "10.0.0.2:40001").Transfer(tt.Transfer{Socket: 6, Bytes: 90}).Run(8 * ms).
		Transfer(tt.Transfer{Socket: 7, Bytes: 90, Send: true, Trace: [16]byte{1}, Span: [8]byte{1}}).Run(40 * ms)
	tl, ambiguous := b.Timeline(time.Second), outcome{join.ByProcess, cause.Ambiguous, 0}
	for name, c := range map[string]struct {
		change   func(*join.Span)
		language string
		want     outcome
	}{
		"no evidence":                {func(*join.Span) {}, "python", ambiguous},
		"thread.id in its namespace": {func(s *join.Span) { s.ThreadID = 2 }, "python", outcome{join.ByThread, "", 11}},
		"thread.id is a pthread_t":   {func(s *join.Span) { s.ThreadID = 139872341231 }, "python", ambiguous},
		"thread.id is the JVM's":     {func(s *join.Span) { s.ThreadID = 2 }, "java", ambiguous},
		"the client's port":          {func(s *join.Span) { s.Kind, s.PeerPort = join.Server, 40001 }, "python", outcome{join.BySocket, "", 11}},
		"another client's port":      {func(s *join.Span) { s.Kind, s.PeerPort = join.Server, 50000 }, "python", ambiguous},
		"a traceparent received":     {func(s *join.Span) { s.Kind, s.Parent = join.Server, [8]byte{9} }, "python", outcome{join.ByTraceparent, "", 11}},
		"a traceparent sent":         {func(s *join.Span) { s.Kind = join.Client }, "python", outcome{join.ByTraceparent, "", 11}},
	} {
		s := span(5*ms, 30*ms)
		c.change(&s)
		assert.Equal(t, []outcome{c.want}, outcomes(tl, join.Sender{PID: 1, Language: c.language}, s), name)
	}

	parent, child := span(5*ms, 45*ms), span(10*ms, 30*ms)
	child.ID, child.Parent = [8]byte{2}, parent.ID
	assert.Equal(t, []outcome{{join.ByTiming, "", 11}, {join.ByTiming, "", 11}}, outcomes(tl, join.Sender{PID: 1}, child, parent), "a parent settles its child")
}

func TestSpansThatInterleaveOnOneThreadAreAmbiguous(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(50 * ms)
	first, second, ambiguous := span(ms, 30*ms), span(10*ms, 40*ms), outcome{join.ByProcess, cause.Ambiguous, 0}
	second.Trace = [16]byte{2}
	tl := b.Timeline(time.Second)
	assert.Equal(t, []outcome{ambiguous, ambiguous}, outcomes(tl, join.Sender{PID: 10}, first, second))

	inner := span(10*ms, 25*ms)
	inner.Trace = second.Trace
	assert.Equal(t, []outcome{ambiguous, {join.ByTiming, "", 10}}, outcomes(tl, join.Sender{PID: 10}, first, inner),
		"a span that was left open while its thread ran another's")
}

func TestAPoolsWaitForWorkIsNotItsTasks(t *testing.T) {
	ambiguous, joined := outcome{join.ByProcess, cause.Ambiguous, 0}, outcome{join.ByTiming, "", 10}
	for _, c := range []struct {
		thread, syscall string
		want            outcome
	}{
		{"tokio-rt-worker", "futex", ambiguous},
		{".NET TP Worker", "epoll_wait", ambiguous},
		{"tokio-rt-worker", "fsync", joined},
		{"pool-1-thread-1", "futex", joined},
	} {
		b := tt.New()
		b.Unannounced(10, 10).Task(tt.Task{Name: c.thread}).Run(2*ms).Wait(20*ms, tt.Wait{Syscall: c.syscall}).Run(2 * ms)
		assert.Equal(t, []outcome{c.want}, outcomes(b.Timeline(time.Second), join.Sender{PID: 10}, span(ms, 23*ms)), c)
	}
}

func TestGosBatcherIsNotTakenForAnUnseenGoroutine(t *testing.T) {
	park := tt.Sighting{Event: record.Left, Goroutine: 7, Park: record.ParkChannel, Object: uint64(tt.At(5 * time.Second)), Stretch: ms / 2}
	back := tt.Sighting{Event: record.Arrived, Goroutine: 7, Park: record.ParkChannel, Stretch: ms / 2}
	joinOf := func(write func(*tt.Thread)) outcome {
		b := tt.New()
		write(b.Unannounced(10, 10).Task(tt.Task{Go: true}))
		return outcomes(b.Timeline(time.Second), join.Sender{PID: 10}, span(ms*7/4, 52*ms+ms/4))[0]
	}
	assert.Equal(t, outcome{join.ByProcess, cause.Ambiguous, 0}, joinOf(func(th *tt.Thread) {
		th.Run(ms).Sighting(back).Run(ms).Sighting(park).Sleep(50 * ms).Run(ms / 2).Sighting(back).Run(ms).Sighting(park)
	}), "the last span's end woke it, and so did this one's")
	assert.Equal(t, outcome{join.ByTiming, "", 10}, joinOf(func(th *tt.Thread) {
		th.Run(ms / 2).Sighting(park).Run(ms).Sighting(back).Run(52 * ms).Sighting(park)
	}), "a worker that ran the span between two rounds of its select")
}

func TestWhichProcess(t *testing.T) {
	a, z := strings.Repeat("a", 64), strings.Repeat("f", 64)
	address := netip.MustParseAddrPort
	b := tt.New()
	b.Thread(10, 10).Endpoints(9, "127.0.0.1:40000", "127.0.0.1:4318").Run(50 * ms).Transfer(tt.Transfer{Socket: 9, Send: true})
	b.Unannounced(11, 11).Task(tt.Task{Parent: 10}).Endpoints(8, "127.0.0.1:40001", "127.0.0.1:4318").Run(5 * ms).Sleep(50 * ms).
		Transfer(tt.Transfer{Socket: 8, Send: true})
	b.Unannounced(20, 20).Name(1, "/docker/"+a).Task(tt.Task{OwnPID: 1, Cgroup: 1, Host: "pod-a"}).Run(50 * ms)
	b.Unannounced(30, 30).Name(2, "/docker/"+z).Task(tt.Task{OwnPID: 1, Cgroup: 2, Host: "pod-z"}).Run(50 * ms)
	tl := b.Timeline(time.Second)
	on := func(tid record.TID) outcome { return outcome{join.ByTiming, "", tid} }
	for name, c := range map[string]struct {
		sender join.Sender
		want   outcome
	}{
		"a pid":                           {join.Sender{PID: 10}, on(10)},
		"a qualified host name":           {join.Sender{PID: 10, Host: "NODE-1.example.com", Address: address("10.0.0.1:1")}, on(10)},
		"the sender's socket":             {join.Sender{Address: address("127.0.0.1:40000")}, on(10)},
		"a pid from before a fork":        {join.Sender{PID: 10, Address: address("127.0.0.1:40001")}, on(10)},
		"a relay's socket":                {join.Sender{Address: address("127.0.0.1:40000"), Relayed: true}, outcome{reason: cause.NotWatched}},
		"pid 1 and a container":           {join.Sender{PID: 1, Container: z}, on(30)},
		"pid 1 and a host name":           {join.Sender{PID: 1, Host: "pod-a"}, on(20)},
		"a short container id alone":      {join.Sender{Container: strings.ToUpper(a[:12])}, on(20)},
		"pid 1 alone":                     {join.Sender{PID: 1}, outcome{reason: cause.Ambiguous}},
		"pid 1 in an unwatched container": {join.Sender{PID: 1, Container: strings.Repeat("b", 64)}, outcome{reason: cause.NotWatched}},
		"an unknown pid":                  {join.Sender{PID: 99}, outcome{reason: cause.NotWatched}},
		"a pid that wraps to a known one": {join.Sender{PID: 1<<32 + 10}, outcome{reason: cause.NotWatched}},
		"nothing":                         {join.Sender{}, outcome{reason: cause.NotWatched}},
		"another host's name":             {join.Sender{PID: 10, Host: "node-10"}, outcome{reason: cause.Remote}},
		"another host's address":          {join.Sender{PID: 10, Address: address("10.9.9.9:1")}, outcome{reason: cause.Remote}},
	} {
		assert.Equal(t, []outcome{c.want}, outcomes(tl, c.sender, span(ms, 30*ms)), name)
	}
}

func TestBadTimes(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(time.Second)
	tl := b.Timeline(time.Second)
	for name, s := range map[string]join.Span{
		"zero":       {},
		"no start":   {End: b.Wall(ms)},
		"negative":   {Start: -1, End: b.Wall(ms)},
		"from 1970":  {Start: 1, End: b.Wall(ms)},
		"never ends": {Start: b.Wall(ms), End: math.MaxInt64},
		"reversed":   span(9*ms, ms),
		"ancient":    span(-time.Hour, -time.Hour+ms),
		"future":     span(time.Hour, time.Hour+ms),
	} {
		assert.Equal(t, []outcome{{reason: cause.Expired}}, outcomes(tl, join.Sender{PID: 10}, s), name)
	}
	assert.Equal(t, []outcome{{reason: cause.Gap}}, outcomes(tl, join.Sender{PID: 10}, span(ms, 1100*ms)), "past the watermark")
}

func TestLostRecords(t *testing.T) {
	b := tt.New()
	whole, holed := b.Thread(10, 10).Run(10*ms), b.Thread(20, 20).Run(10*ms)
	tl := b.Timeline(10 * ms)
	whole.Run(10 * ms)
	lossy := b.Chunk(20 * ms)
	lossy.Lost = 1
	require.NoError(t, tl.Add(lossy))
	whole.Run(10 * ms)
	holed.At(20 * ms).Run(10 * ms)
	require.NoError(t, tl.Add(b.Chunk(30*ms)))
	assert.Equal(t, []outcome{{join.ByTiming, "", 10}, {join.ByProcess, cause.Gap, 0}}, outcomes(tl, join.Sender{PID: 10}, span(ms, 25*ms), span(ms, 15*ms)))
	assert.Equal(t, []outcome{{join.ByTiming, cause.Gap, 20}}, outcomes(tl, join.Sender{PID: 20}, span(ms, 25*ms)))
}
