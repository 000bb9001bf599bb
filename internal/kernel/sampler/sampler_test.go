package sampler

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

// stage writes the kernel's records, of functions in this very process.
type stage struct {
	reader
	image    uint64
	reported []*profile.Profile
}

var self = uint32(os.Getpid())

func newStage(t testing.TB, memory int) *stage {
	s := &stage{}
	fail := func(err error) { t.Error(err) }
	library := symbols.New(1<<26, fail, fail)
	t.Cleanup(library.Close)
	s.reader = newReader(&Options{
		Kinds: []profile.Kind{profile.CPU, profile.OffCPU}, Frequency: 100, MemoryBytes: memory, ForSpans: true, Interval: time.Hour,
		Report: func(p *profile.Profile) { s.reported = append(s.reported, p) }, Warn: func(error) {},
	}, library, nil)
	stat, err := os.ReadFile("/proc/self/stat")
	require.NoError(t, err)
	s.image, err = strconv.ParseUint(strings.Fields(string(stat))[27], 10, 64)
	require.NoError(t, err)
	return s
}

func (s *stage) record(kind profile.Kind, tid uint32, at time.Duration, function any) *programsSample {
	pc := uint64(reflect.ValueOf(function).Pointer())
	return &programsSample{Kind: uint8(kind), Pid: self, Tid: tid, Time: uint64(tt.At(at)), Weight: 1, Image: s.image, Pc: pc}
}

func feed[T any](s *stage, record *T) {
	s.take(unsafe.Slice((*byte)(unsafe.Pointer(record)), unsafe.Sizeof(*record)))
}

func leaf(stack []string) string { return strings.Join(stack[max(0, len(stack)-1):], "") }

// claim is that of a span of 100 ms on thread 10.
func claim(wait cause.Cause, doubt float64, write func(*tt.Thread)) *Claim {
	b := tt.New()
	write(b.Thread(record.PID(self), 10))
	tl, during := b.Timeline(time.Second), tt.During(0, 100*ms)
	thread := tl.Process(record.PID(self), during.From).Thread(10)
	var a account.Account
	a.Settle(tl, lane.Lane{}.ThreadByRule(thread, during, rule.New("test", doubt)), during, true)
	c := ClaimOf(&a, lane.Actor{Thread: thread}, wait)
	return &c
}

func TestASpanGetsOnlyItsOwnSamplesAndAStackOnlyIfItIsSure(t *testing.T) {
	s := newStage(t, 1<<26)
	feed(s, s.record(profile.CPU, 10, 5*ms, strings.Fields))
	feed(s, s.record(profile.CPU, 11, 6*ms, strings.Repeat))
	feed(s, s.record(profile.OffCPU, 10, 30*ms, time.Parse))
	feed(s, s.record(profile.CPU, 10, 110*ms, strings.Repeat))
	oneSleep := func(th *tt.Thread) { th.Run(30 * ms).Sleep(70 * ms).Run(20 * ms) }
	for name, c := range map[string]struct {
		claim *Claim
		leaf  string
		time  time.Duration
		rows  int
	}{
		"it slept":            {claim(cause.Sleep, 0, oneSleep), "time.Parse", 70 * ms, 2},
		"it computed":         {claim(cause.CPUUser, 0, oneSleep), "strings.Fields", 30 * ms, 2},
		"it was throttled":    {claim(cause.CPUThrottled, 0, oneSleep), "strings.Fields", 30 * ms, 2},
		"it has no verdict":   {claim(cause.Unknown, 0, oneSleep), "", 0, 2},
		"its lane is unsure":  {claim(cause.Sleep, 0.5, oneSleep), "", 0, 0},
		"most was not caught": {claim(cause.Sleep, 0, func(th *tt.Thread) { th.Run(30 * ms).Sleep(9 * ms).Run(ms).Sleep(60 * ms) }), "", 0, 2},
	} {
		a := s.answer(c.claim)
		assert.Equal(t, []any{c.leaf, c.time, c.rows}, []any{leaf(a.Stack), a.Time, len(a.Samples)}, name)
	}
}

func TestAWaitCountsAsItEndsForAllThatItStandsFor(t *testing.T) {
	s := newStage(t, 1<<26)
	for tid, outcome := range []uint8{woken, 1, unseen} {
		wait := s.record(profile.OffCPU, uint32(10+tid), 0, time.Parse)
		wait.Weight = 4
		feed(s, wait)
		waker := s.record(profile.Kind(kindWaking), 20, 0, strings.Fields)
		waker.Weight = uint64(wait.Tid)
		feed(s, waker)
		feed(s, &programsEnding{Kind: kindEnded, Outcome: outcome, Tid: wait.Tid, Since: wait.Time, Until: uint64(tt.At(5 * ms))})
	}
	feed(s, s.record(profile.OffCPU, 30, 0, strings.Repeat))
	s.endRound(func() uint64 { return 7 }, true)
	p := s.reported[0]
	require.Len(t, p.Samples, 1)
	assert.Equal(t, []any{int64(20 * ms), "strings.Fields", uint64(7), uint64(1)}, []any{p.Samples[0].Value, leaf(p.Samples[0].Waker), p.Lost, p.Unsure})
}

func TestMemoryStaysBoundedAndNothingGoesUnreported(t *testing.T) {
	const memory, samples = 1 << 18, 20000
	s := newStage(t, memory)
	for i := range samples {
		r := s.record(profile.CPU, uint32(i), 0, time.Parse)
		copy(r.Comm[:], fmt.Sprint(i))
		feed(s, r)
		if i%10 == 9 {
			s.endRound(func() uint64 { return 0 }, i == samples-1)
			require.Less(t, s.young.bytes+s.old.bytes+s.totals.bytes, memory/2+8192)
		}
	}
	reported := 0
	for _, p := range s.reported {
		reported += len(p.Samples)
	}
	assert.Equal(t, samples, reported)
}

func TestIdleWaits(t *testing.T) {
	for stack, idle := range map[string]bool{
		"go runtime.goexit;runtime.bgsweep;runtime.gopark":                    true,
		"go net/http.(*conn).serve;bufio.(*Reader).Peek;runtime.gopark":       true,
		"go net/http.(*conn).serve;main.query;bufio.(*Reader).Peek":           false,
		"jvm start_thread;WatcherThread::run;pthread_cond_timedwait":          true,
		"native main;accept;inet_csk_accept_[k]":                              true,
		"native start_thread;WatcherThread::run;pthread_cond_timedwait":       false,
		"cpython py::_worker:/a/concurrent/futures/thread.py;py::job:/b;read": false,
	} {
		runtime, frames, _ := strings.Cut(stack, " ")
		assert.Equal(t, idle, isIdle(&profile.Sample{Process: &profile.Process{Runtime: runtime}, Stack: strings.Split(frames, ";")}, false), stack)
	}
}

// BenchmarkSample is the collector's work for one stack of 30 Go frames.
func BenchmarkSample(b *testing.B) {
	s := newStage(b, 1<<26)
	r := s.record(profile.CPU, 10, 0, time.Parse)
	r.Pc, r.Fp, r.ChainDepth = r.Pc+64, 1, 30
	for i := range r.Chain {
		r.Chain[i] = r.Pc
	}
	for b.Loop() {
		feed(s, r)
		s.endRound(func() uint64 { return 0 }, false)
	}
}

func TestAParkedGoroutineGetsOnlyTheTimeThatItWasSeenToWait(t *testing.T) {
	wait := stretch{Interval: tt.During(0, 50*ms), time: 50 * ms, cause: cause.NetPeer, isWait: true}
	assert.Zero(t, wait.shareOf(&sample{time: tt.At(0), isParked: true}, true, true), "it may have waited elsewhere")
	assert.Equal(t, 2*ms, wait.shareOf(&sample{time: tt.At(0), until: tt.At(2 * ms), isParked: true}, false, false))
	assert.Equal(t, 47*ms, wait.shareOf(&sample{time: tt.At(3 * ms), until: tt.At(50 * ms), isParked: true}, false, true))
}

// These samplers have no buffer, so a request that got as far as waking one would crash.
func TestARequestThatIsOutOfTimeWaitsNoMore(t *testing.T) {
	late, cancel := context.WithDeadline(t.Context(), time.Now().Add(-time.Second))
	defer cancel()
	assert.Nil(t, new(Sampler).Resolve(late, make([]Claim, 1)))
}
