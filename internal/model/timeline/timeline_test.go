package timeline_test

import (
	"errors"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const (
	us  = time.Microsecond
	ms  = time.Millisecond
	sec = time.Second
)

func TestRecordsAreListedInOrderOfTime(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).At(2 * ms).Run(ms).At(0).Run(ms).Sleep(ms)
	p := b.Timeline(sec).Process(10, tt.At(0))
	list := p.Thread(10).Slices()
	require.Equal(t, 3, list.Len())
	for i := range 3 {
		assert.Equal(t, tt.At(time.Duration(i)*ms), list.At(i).Start())
	}
	assert.Equal(t, 1, list.Search(tt.At(2*ms)))
	assert.Len(t, slices.Collect(p.Runs(tt.During(0, sec))), 2)
	assert.Empty(t, slices.Collect(p.Runs(tt.During(1100*us, 1900*us))))
}

func TestAgeLimit(t *testing.T) {
	b := tt.New()
	tl := timeline.New(b.Source, timeline.Limits{Age: 8 * sec, Bytes: 1 << 30})
	b.Thread(20, 20).Name(1, "/old").Endpoints(2, "127.0.0.1:1", "127.0.0.1:2").Run(ms)
	busy := b.Thread(10, 10)
	for range 60 {
		require.NoError(t, tl.Add(b.Chunk(busy.Run(sec).Now)))
		require.GreaterOrEqual(t, tl.Covered().Duration(), min(busy.Now, 8*sec))
		require.LessOrEqual(t, tl.Covered().Duration(), 10*sec)
	}
	kept := tl.Covered().From.Sub(tl.Process(10, tt.At(0)).Thread(10).Slices().At(0).Start())
	assert.True(t, 0 <= kept && kept <= 5*sec, "records reach %s farther back than is covered", kept)
	assert.Nil(t, tl.Process(20, tt.At(0)))
	assert.Empty(t, tl.ProcessesCalling(20))
	assert.Empty(t, tl.Name(1))
	assert.Nil(t, tl.Socket(2))
}

func heap() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

func TestByteLimitHoldsTheHeap(t *testing.T) {
	const limit = 2 << 20
	for name, write := range map[string]func(b *tt.Builder, th *tt.Thread, n int){
		"slices": func(_ *tt.Builder, th *tt.Thread, _ int) { th.Run(us) },
		"threads": func(b *tt.Builder, th *tt.Thread, n int) {
			short := b.Unannounced(10, record.TID(n))
			short.CPU = 0
			short.At(th.Now).Task(tt.Task{}).Run(us).Exit()
		},
		"processes": func(b *tt.Builder, th *tt.Thread, n int) {
			b.Unannounced(record.PID(n), record.TID(n)).At(th.Now).Task(tt.Task{}).Run(us).Exit()
		},
		"goroutines": func(_ *tt.Builder, th *tt.Thread, n int) {
			th.Sighting(tt.Sighting{Event: record.Passed, Goroutine: record.Goroutine(n)})
		},
		"sockets": func(_ *tt.Builder, th *tt.Thread, n int) {
			th.Endpoints(record.Object(n), fmt.Sprint("127.0.0.1:", n%65536), "127.0.0.1:80")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := tt.New()
			th, before := b.Thread(10, 10), heap()
			tl := timeline.New(b.Source, timeline.Limits{Age: time.Hour, Bytes: limit})
			for n := 100; n < 60_000; n++ {
				if write(b, th.At(time.Duration(n)*10*us), n); n%200 == 0 {
					require.NoError(t, tl.Add(b.Chunk(th.Now)))
					require.LessOrEqual(t, tl.Bytes(), limit)
				}
			}
			held := heap() - before
			assert.InDelta(t, tl.Bytes(), held, limit/3, "%d bytes are reckoned, and %d held", tl.Bytes(), held)
			tl.Limit(timeline.Limits{Age: time.Hour, Bytes: limit / 4})
			assert.LessOrEqual(t, tl.Bytes(), limit/4)
		})
	}
}

func TestGaps(t *testing.T) {
	for name, c := range map[string]struct {
		add func(*timeline.Timeline, timeline.Chunk) error
		gap bool
		err string
	}{
		"none":             {add: (*timeline.Timeline).Add},
		"a missing number": {add: func(*timeline.Timeline, timeline.Chunk) error { return nil }, gap: true},
		"lost records":     {add: func(tl *timeline.Timeline, c timeline.Chunk) error { c.Lost = 1; return tl.Add(c) }, gap: true},
		"a corrupt chunk": {
			add: func(tl *timeline.Timeline, c timeline.Chunk) error { c.Records = []byte{1}; return tl.Add(c) },
			gap: true, err: "chunk 2: at byte 0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := tt.New()
			tl, second := b.Timeline(sec), b.Chunk(2*sec)
			if err := c.add(tl, second); c.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, c.err)
			}
			require.NoError(t, tl.Add(b.Chunk(3*sec)))
			require.NoError(t, tl.Add(b.Chunk(4*sec)))
			if err := tl.Add(second); !errors.Is(err, timeline.ErrRepeated) {
				require.ErrorIs(t, err, timeline.ErrOvertaken)
				require.True(t, c.gap, "only a chunk that is missing can come late")
			}
			assert.Equal(t, tt.During(0, 4*sec), tl.Covered())
			assert.Equal(t, c.gap, tl.HasGap(tt.During(1400*ms, 1500*ms)))
			assert.False(t, tl.HasGap(tt.During(0, 900*ms)))
			assert.False(t, tl.HasGap(tt.During(3100*ms, 4*sec)))
		})
	}
}

func TestReusedPID(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(ms).Exit().At(5 * ms).Task(tt.Task{Name: "next", Started: 5 * ms}).Run(ms).Run(ms)
	tl := b.Timeline(sec)
	first, next := tl.Process(10, tt.At(ms)).Thread(10), tl.Process(10, tt.At(6*ms)).Thread(10)
	assert.Equal(t, []any{"app", 1, "next", 2}, []any{first.Name, first.Slices().Len(), next.Name, next.Slices().Len()})
	assert.Len(t, tl.ProcessesCalling(10), 2)
	assert.False(t, first.Process.ActiveIn(tt.During(5*ms, 6*ms)))
	assert.Nil(t, tl.Process(10, tt.At(-ms)))
}

func TestClockSteps(t *testing.T) {
	for _, step := range []time.Duration{2 * sec, -2 * sec} {
		b := tt.New()
		old, tl := *b, b.Timeline(sec)
		for now := 2 * sec; now <= 20*sec; now += sec {
			if now == 11*sec {
				b.WallOffset += step
			}
			require.NoError(t, tl.Add(b.Chunk(now)))
		}
		for _, c := range []struct {
			name       string
			start, end *tt.Builder
			from, to   time.Duration
			ok         bool
		}{
			{"well before", &old, &old, 3 * sec, 4 * sec, true},
			{"well after", b, b, 15 * sec, 16 * sec, true},
			{"across", &old, b, 8 * sec, 14 * sec, false},
			{"just before", &old, &old, 9200 * ms, 9300 * ms, step > 0},
			{"just after", b, b, 11200 * ms, 11300 * ms, step > 0},
		} {
			got, ok := tl.KernelTime(c.start.Wall(c.from), c.end.Wall(c.to))
			if assert.Equal(t, c.ok, ok, "%s a step of %s", c.name, step) && ok {
				assert.Equal(t, tt.During(c.from, c.to), got, "%s a step of %s", c.name, step)
			}
		}
		assert.True(t, tl.Reaches(b.Wall(20*sec)))
		assert.False(t, tl.Reaches(b.Wall(20*sec+1)))
	}
}

func TestContainerID(t *testing.T) {
	id, outer := strings.Repeat("0123abcd", 8), strings.Repeat("f", 64)
	const pod = "2c48913c-b29f-11e7-9350-020968147796"
	for name, c := range map[string]struct{ unified, cpu, want string }{
		"v1 cgroupfs":     {"/", "/docker/" + id, id},
		"v1 systemd":      {"/", "/system.slice/docker-" + id + ".scope", id},
		"hybrid cgroupfs": {"/system.slice/containerd.service", "/kubepods/burstable/pod" + pod + "/" + id, id},
		"hybrid systemd":  {"/machine.slice/libpod-" + id + ".scope", "/machine.slice", id},
		"v2 cgroupfs":     {"/kubepods/pod" + pod + "/" + id, "", id},
		"v2 systemd":      {"/kubepods.slice/kubepods-pod" + pod + ".slice/cri-containerd-" + id + ".scope", "", id},
		"a group inside":  {"/kubepods.slice/crio-" + id + ".scope/container", "", id},
		"nested":          {"/docker/" + outer + "/kubepods/" + id, "", id},
		"no container":    {"/user.slice/user-1000.slice", "/", ""},
	} {
		b := tt.New()
		b.Unannounced(10, 10).Name(1, c.unified).Name(2, c.cpu).Task(tt.Task{Cgroup: 1, CPUCgroup: 2})
		assert.Equal(t, c.want, b.Timeline(sec).Process(10, tt.At(0)).Container, name)
	}
}

func TestSenderIsWhoLastSentFromAnAddress(t *testing.T) {
	const client, server = "127.0.0.1:40000", "127.0.0.1:4318"
	b := tt.New()
	b.Thread(10, 10).Endpoints(1, client, server).Run(ms).Transfer(tt.Transfer{Socket: 1, Send: true})
	b.Thread(20, 20).Endpoints(2, client, server).Run(2 * ms).Transfer(tt.Transfer{Socket: 2, Send: true})
	b.Thread(30, 30).Endpoints(3, server, client).Transfer(tt.Transfer{Socket: 3})
	tl := b.Timeline(sec)
	assert.Equal(t, record.PID(20), tl.Sender(netip.MustParseAddrPort(client)).PID)
	assert.Nil(t, tl.Sender(netip.MustParseAddrPort(server)))
	assert.Equal(t, []any{server, false, true, ""}, []any{tl.Socket(1).Peer(), tl.Socket(1).Serves, tl.Socket(3).Serves, tl.Socket(4).Peer()})
}

func FuzzAdd(f *testing.F) {
	f.Add(tt.Sample(), tt.Sample(), uint16(60_000), int64(sec))
	f.Add(tt.Sample(), tt.Sample()[:300], uint16(6000), int64(time.Hour))
	f.Fuzz(func(t *testing.T, first, second []byte, limit uint16, later int64) {
		b := tt.New()
		tl := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: int(limit)})
		for i, records := range [][]byte{first, second, first} {
			c := b.Chunk(sec + time.Duration(i)*time.Duration(later>>4))
			c.Records = slices.Clone(records)
			require.NotErrorIs(t, tl.Add(c), timeline.ErrRepeated)
			require.True(t, 0 <= tl.Bytes() && tl.Bytes() <= int(limit), tl.Bytes())
			for p := range tl.Processes() {
				for run := range p.Runs(timeline.Interval{To: record.MaxTime}) {
					require.Equal(t, []any{record.TypeRun, p.PID}, []any{run.Type(), run.PID()})
					list := p.Thread(run.TID()).Slices()
					for i := range list.Len() {
						require.Equal(t, list.Time(i), list.At(i).End())
						require.LessOrEqual(t, list.Time(max(0, i-1)), list.Time(i))
					}
				}
			}
		}
	})
}
