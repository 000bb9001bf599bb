package causalprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestFairShare(t *testing.T) {
	for want, sizes := range map[int][]int{120: {500}, 110: {60, 10}, 60: {100, 70}, 55: {90, 10, 56}, 100: {10, 10, 10}, 40: {40, 40, 40}} {
		assert.Equal(t, want, fairShare(120, sizes), sizes)
	}
}

// node is a source whose one thread has a slice of some length after another.
type node struct {
	id      string
	slice   time.Duration
	builder *tt.Builder
	thread  *tt.Thread
}

func newNode(id string, slice time.Duration) *node {
	b := tt.New()
	return &node{id, slice, b, b.Thread(10, 10)}
}

// run feeds a rig a tenth of a second of each node in turn, and returns the most that each one's timeline held in the second half.
func run(r *rig, d time.Duration, nodes ...*node) map[string]int {
	const step = 100 * ms
	most := map[string]int{}
	for elapsed := time.Duration(0); elapsed < d; elapsed += step {
		for _, n := range nodes {
			for until := n.thread.Now + step; n.thread.Now < until; {
				n.thread.Run(n.slice)
			}
			chunk := n.builder.Chunk(n.thread.Now)
			chunk.Source.ID = n.id
			r.feed(chunk)
		}
		for _, c := range r.sources.list {
			if elapsed > d/2 {
				most[c.Source.ID] = max(most[c.Source.ID], c.Bytes())
			}
		}
	}
	return most
}

const sharedRoom = 2 << 20

func withSharedRoom(c *Config) { c.Memory.LimitMiB = 3 * sharedRoom >> 20 }

func TestABusySourceTakesWhatAQuietOneLeavesAndNoMore(t *testing.T) {
	r := newRig(t, withSharedRoom)
	most := run(r, 10*time.Second, newNode("quiet", 50*ms), newNode("busy", 100*us))
	assert.Greater(t, most["busy"], sharedRoom*2/3)
	assert.LessOrEqual(t, r.sources.bytes(), sharedRoom)
	quiet := r.sources.list[1]
	assert.Equal(t, quiet.Covered().Duration(), quiet.Held().Detailed)
	assert.Equal(t, quiet.Began(), quiet.Covered().From)
}

func TestAStoppedSourceKeepsOnlyWhatTheOthersLeave(t *testing.T) {
	r, restarted := newRig(t, withSharedRoom), newNode("new", 100*us)
	run(r, 5*time.Second, newNode("old", 100*us))
	old := r.sources.list[0]
	most := run(r, 5*time.Second, restarted)
	assert.Greater(t, most["old"], sharedRoom/4, "its spans may still arrive")

	old.lastChunk = old.lastChunk.Add(-stoppedAfter)
	held := old.Bytes()
	r.sources.share(2*sharedRoom, time.Now())
	require.Equal(t, held, old.Bytes(), "nobody needs its memory")

	most = run(r, 10*time.Second, restarted)
	assert.Greater(t, most["new"], sharedRoom*2/3)
	assert.Less(t, most["old"], sharedRoom/3)
}
