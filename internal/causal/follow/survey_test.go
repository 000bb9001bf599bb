package follow

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

func pick(t *testing.T, b *tt.Builder, s Survey, most int) (picked []string, omitted int) {
	c := b.Chunk(time.Hour)
	line := timeline.New(c.Source, timeline.Limits{Age: 24 * time.Hour, Bytes: 1 << 30})
	require.NoError(t, line.Add(c))
	events, omitted := s.Pick(line, c.Records, most)
	for _, e := range events {
		picked = append(picked, fmt.Sprint(e.Site.PID, " ", e.Kind, " ", e.Cause, " ", e.Time))
	}
	return picked, omitted
}

var syncing = tt.Wait{Syscall: "fsync", Flags: record.IOWait, Kind: record.File, Object: 1}

func TestSlowEventsAreThoseThatAnIdleThreadNeverHas(t *testing.T) {
	b := tt.New()
	b.Thread(10, 10).Run(30*ms).Wait(50*ms, syncing).Block(45*ms, "sda", 4096).Wait(19*ms, syncing).Sleep(time.Second).
		Wait(time.Second, tt.Wait{Syscall: "futex", Kind: record.Futex}).Connection(5, record.Resent, 200*ms)
	picked, _ := pick(t, b, Survey{Slow: 20 * ms}, 0)
	assert.Equal(t, []string{"10 wait disk.sync 50ms", "10 block disk.io 45ms", "10 connection net.retransmit 200ms"}, picked)
}

func TestEveryEventOfAChosenProcessAndItsDescendants(t *testing.T) {
	family := func() *tt.Builder {
		b := tt.New()
		b.Unannounced(10, 10).Task(tt.Task{Name: "server", Parent: 1}).Sleep(ms)
		b.Unannounced(11, 11).Task(tt.Task{Name: "worker", Parent: 10}).Run(ms).Wait(ms, tt.Wait{Syscall: "pause"})
		b.Unannounced(12, 12).Task(tt.Task{Name: "other", Parent: 12}).Run(ms)
		return b
	}
	for _, s := range []Survey{{PIDs: []record.PID{10}}, {Names: []string{"server"}}} {
		picked, _ := pick(t, family(), s, 10)
		assert.Equal(t, []string{"10 wait sleep 1ms", "11 run cpu.user 1ms", "11 wait unknown 1ms"}, picked)
	}
	picked, omitted := pick(t, family(), Survey{Names: []string{"server"}}, 1)
	assert.Equal(t, []int{1, 2}, []int{len(picked), omitted})
}

func TestTheLongestSlowEventsAreKept(t *testing.T) {
	b := tt.New()
	thread := b.Thread(10, 10)
	for n := range time.Duration(MaxSlow + 5) {
		thread.Wait((20+n)*ms, syncing)
	}
	picked, omitted := pick(t, b, Survey{Slow: 20 * ms}, 0)
	assert.Equal(t, []any{5, "10 wait disk.sync 25ms"}, []any{omitted, picked[MaxSlow-1]})
}
