package timeline_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestARecordMayComeAfterAnyNumberOfLaterOnes(t *testing.T) {
	b := tt.New()
	busy := b.Thread(10, 11).At(ms)
	for range 10_000 {
		busy.Run(us)
	}
	b.Thread(10, 12).Run(100 * us).Sleep(20 * ms) // as the probes write a run that they withheld
	tl := b.Timeline(sec)
	assert.False(t, tl.HasGap(tt.During(0, sec)))
	runs := slices.Collect(tl.Process(10, tt.At(0)).Runs(tt.During(0, 500*us)))
	require.Len(t, runs, 1)
	assert.Equal(t, record.TID(12), runs[0].TID())
}

func TestABusyProcessDoesNotPushOutAQuietOne(t *testing.T) {
	b := tt.New()
	tl := timeline.New(b.Source, timeline.Limits{Age: 6 * time.Minute, Bytes: 1 << 20})
	quiet, busy, stalled := b.Thread(10, 10), b.Thread(20, 20), b.Thread(20, 21).Run(100*us)
	for busy.Now < 5*time.Minute {
		for range 50 {
			busy.Run(ms).Sleep(3 * ms)
		}
		quiet.Run(ms).Sleep(199 * ms)
		require.NoError(t, tl.Add(b.Chunk(busy.Now)))
		require.LessOrEqual(t, tl.Bytes(), 1<<20)
	}
	stalled.Sleep(busy.Now - stalled.Now)
	require.NoError(t, tl.Add(b.Chunk(busy.Now)))

	assert.Zero(t, tl.Process(10, tt.At(0)).Grain(tt.At(0)))
	assert.Equal(t, 3000, tl.Process(10, tt.At(0)).Thread(10).Slices().Len())
	p := tl.Process(20, tt.At(0))
	assert.Positive(t, p.Grain(tt.At(0)))
	assert.Len(t, slices.Collect(p.Runs(tt.During(0, 50*us))), 1, "the run before the stall")
	var ran time.Duration
	for i, list := 0, p.Thread(20).Slices(); i < list.Len(); i++ {
		ran += list.At(i).TimeOnCPU()
	}
	assert.InEpsilon(t, 75*sec, ran, 0.001)
	held := tl.Held()
	assert.Equal(t, 5*time.Minute, held.All)
	assert.True(t, 0 < held.Detailed && held.Detailed < 30*sec, held.Detailed)
}

func TestAStormOfShortProcessesDoesNotPushOutAQuietOne(t *testing.T) {
	b := tt.New()
	tl, quiet := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: 1 << 20}), b.Thread(10, 10)
	for pid := record.PID(100); pid < 3000; pid++ {
		b.Unannounced(pid, record.TID(pid)).At(quiet.Now).Task(tt.Task{}).Run(ms).Exit()
		require.NoError(t, tl.Add(b.Chunk(quiet.Run(ms).Now)))
	}
	assert.Zero(t, tl.Process(10, tt.At(0)).Grain(tt.At(0)))
	assert.Nil(t, tl.Process(100, tt.At(sec)))
	assert.NotNil(t, tl.Process(2999, tt.At(time.Minute)))
	assert.Greater(t, tl.Forgotten(), tt.At(sec))
}

// Whatever is coarsened, a thread's slices still adjoin, every index refers to the right records, and no long wait is lost.
func TestCoarseningKeepsTheIndexesWhole(t *testing.T) {
	for seed := range uint64(8) {
		random, b := rand.New(rand.NewPCG(seed, 0)), tt.New()
		tl := timeline.New(b.Source, timeline.Limits{Age: time.Hour, Bytes: 400 << 10})
		var threads []*tt.Thread
		for i := range 4 {
			th := b.Unannounced(record.PID(10+i/2*2), record.TID(10+i)).Task(tt.Task{Go: i < 2})
			threads = append(threads, th.Endpoints(record.Object(1+i), fmt.Sprint("127.0.0.1:", 100+i), "127.0.0.1:80"))
		}
		long := 0
		for step := range 12_000 {
			th := slices.MinFunc(threads, func(a, b *tt.Thread) int { return int(a.Now - b.Now) })
			g := record.Goroutine(1 + step/20 + random.IntN(3))
			th.Sighting(tt.Sighting{Event: record.Arrived, Goroutine: g}).Run(time.Duration(1+random.IntN(300)) * us)
			th.Transfer(tt.Transfer{Socket: record.Object(1 + random.IntN(4)), Send: random.IntN(2) == 0, Bytes: 10})
			th.Sighting(tt.Sighting{Event: record.Left, Goroutine: g, Park: record.ParkDead}).Sleep(time.Duration(1+random.IntN(500)) * us)
			if random.IntN(1000) == 0 {
				th.Run(us).Sleep(200 * ms)
				long++
			}
			if step%50 == 0 {
				require.NoError(t, tl.Add(b.Chunk(th.Now)))
			}
		}
		require.NoError(t, tl.Add(b.Chunk(threads[0].Now)))
		for i := range threads {
			thread := tl.Thread(record.PID(10+i/2*2), record.TID(10+i), tt.At(0))
			require.Positive(t, thread.Process.Grain(tt.At(0)))
			for j, list := 0, thread.Slices(); j < list.Len(); j++ {
				require.True(t, j == 0 && list.At(0).Start() == tt.At(0) || j > 0 && list.At(j).Start() == list.Time(j-1), "seed %d", seed)
				if list.At(j).Type() == record.TypeWait && list.At(j).Duration() == 200*ms {
					long--
				}
			}
			for j, list := 0, tl.Socket(record.Object(1+i)).Transfers(); j < list.Len(); j++ {
				require.Equal(t, []any{record.Object(1 + i), list.Time(j)}, []any{record.Transfer{Record: list.At(j)}.Socket(), list.At(j).End()})
			}
			for g := range record.Goroutine(700) {
				for j, list := 0, thread.Process.Sightings(g); j < list.Len(); j++ {
					require.Equal(t, g, record.Sighting{Record: list.At(j)}.Goroutine())
				}
			}
		}
		assert.Zero(t, long, "seed %d", seed)
	}
}

func TestAVirtualThreadKeepsItsPauseAndIsForgottenOnceItHasAnswered(t *testing.T) {
	b := tt.New()
	tl, carrier := timeline.New(b.Source, timeline.Limits{Age: time.Minute, Bytes: 400 << 10}), b.Thread(10, 11)
	const socket, stuckSocket, slow, stuck = 1, 2, 1, 2
	carrier.Endpoints(socket, "127.0.0.1:80", "127.0.0.1:1001").Endpoints(stuckSocket, "127.0.0.1:80", "127.0.0.1:1002")
	visit := func(id record.Goroutine, calls ...tt.Transfer) {
		carrier.Run(100 * us).Sighting(tt.Sighting{Event: record.Arrived, Goroutine: id, Stretch: 100 * us})
		for _, call := range calls {
			carrier.Transfer(call).Run(100 * us)
		}
		carrier.Run(100 * us).Sighting(tt.Sighting{Event: record.Left, Goroutine: id, Stretch: 100 * us}).Sleep(500 * us)
	}
	const quick = 20_000
	for id := record.Goroutine(100); id < 100+quick; id++ {
		visit(id, tt.Transfer{Socket: socket, Bytes: 10, Request: true}, tt.Transfer{Socket: socket, Bytes: 10, Send: true})
		switch id {
		case 200, 9200:
			visit(slow)
		case 300:
			visit(stuck, tt.Transfer{Socket: stuckSocket, Bytes: 10, Request: true})
		}
		if id%100 == 0 {
			require.NoError(t, tl.Add(b.Chunk(carrier.Now)))
		}
	}
	p := tl.Process(10, tt.At(0))
	require.Positive(t, p.Grain(tt.At(sec)))
	assert.LessOrEqual(t, p.Grain(tt.At(sec)), 32*ms, "the ended threads crowd nothing out")
	assert.Equal(t, 4, p.Sightings(slow).Len())
	assert.Equal(t, 2, p.Sightings(stuck).Len())
	assert.Less(t, p.Thread(11).Sightings().Len(), quick/4)

	require.NoError(t, tl.Add(b.Chunk(3*time.Minute)))
	assert.Zero(t, p.Sightings(slow).Len())
}
