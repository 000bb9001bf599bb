package engine

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
	"pgregory.net/rapid"

	"github.com/underspan/underspan/internal/replay/fault"
)

func TestADelayMovesTheChosenAnswers(t *testing.T) {
	// When the connect, the first reply and the second return.
	for line, want := range map[string][3]time.Duration{
		"delay peer=*:5432,by=1s":               {2 * ms, 1032 * ms, 2232 * ms},
		"delay peer=*:5432,nth=2,by=1s":         {2 * ms, 32 * ms, 1232 * ms},
		"delay syscall=connect,by=1s":           {1002 * ms, 1032 * ms, 1232 * ms},
		"delay syscall=write,peer=*:5432,by=1s": {2 * ms, 1032 * ms, 2232 * ms},
		"delay peer=*:6379,by=1s":               {2 * ms, 32 * ms, 232 * ms},
	} {
		g := replayOf(t, pingPong(), withFaults(t, line))
		fd := g.open(db)
		got := [3]time.Duration{g.now}
		assert.Equal(t, "pong", g.ask(fd, "ping"))
		got[1] = g.now
		assert.Equal(t, "last", g.ask(fd, "more"))
		got[2] = g.now
		assert.Equal(t, want, got, line)
	}
}

func TestAFailedCallConsumesNothing(t *testing.T) {
	g := replayOf(t, pingPong(), withFaults(t, "fail syscall=write,nth=2,errno=ENOBUFS", "fail peer=*:6379,errno=EIO"))
	fd := g.open(db)
	assert.Equal(t, "pong", g.ask(fd, "ping"))
	assert.True(t, g.onScript)
	assert.Equal(t, failure(unix.ENOBUFS), g.write(fd, "more"))
	assert.False(t, g.onScript)
	assert.Equal(t, "last", g.ask(fd, "more"))
	assert.Equal(t, []string{"--fail peer=*:6379,errno=EIO changed nothing: 0 calls or answers matched it"}, g.result().Notes)
}

func TestAPathFaultSeesThroughLinksAndSparesClose(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(dir+"/app.db", nil, 0o600))
	require.NoError(t, os.Symlink("app.db", dir+"/link"))
	g := replayOf(t, recordingOf(), withFaults(t, "fail path=*.db,errno=EIO"))
	assert.Equal(t, failure(unix.EIO), g.call("open", dir+"/link", unix.O_RDONLY))
	assert.Equal(t, failure(unix.EIO), g.call("rename", dir+"/other", dir+"/new.db"))
	fd, err := unix.Open(dir+"/app.db", unix.O_RDONLY, 0)
	require.NoError(t, err)
	assert.Zero(t, g.call("close", fd))
}

func TestATimeoutStopsTheClockOrWithholdsTheReply(t *testing.T) {
	g := replayOf(t, pingPong(), withFaults(t, "timeout peer=*:5432,to=30ms"))
	fd := g.open(db)
	g.write(fd, "ping")
	assert.EqualValues(t, 1, g.poll(fd, unix.POLLIN, 10), "30 ms is in time, though the program allows only 10")
	assert.Equal(t, "pong", g.read(fd))
	assert.Equal(t, 2*ms, g.now)
	g.write(fd, "more")
	assert.Zero(t, g.poll(fd, unix.POLLIN, 5000), "200 ms is too late, though the program allows 5 s")
	assert.Equal(t, []Reply{{30 * ms, "pong"}, {Latency: -1}}, []Reply{g.requests()[0].After, g.requests()[1].After})

	assert.Equal(t, "last", g.read(fd))
	assert.Equal(t, []string{"the program never gave up on " + db + ", so --timeout had no timeout to shorten"}, g.notes)
}

func TestASeedsDelayDependsOnlyOnTheAnswer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		plan := Plan{Seed: rapid.Uint64Min(1).Draw(t, "seed"), Jitter: time.Duration(rapid.Int64Range(0, 1e9).Draw(t, "jitter"))}
		first, second := newEngine(recordingOf(), plan, nil), newEngine(recordingOf(), plan, nil)
		var delays [200]retiming
		changed := 0
		for n := range delays {
			delays[n] = first.retimingFor(fault.Subject{}, true, n/10, n%10)
			require.True(t, delays[n].delay >= 0 && delays[n].delay <= plan.Jitter)
			if delays[n].changed {
				changed++
			}
		}
		require.InDelta(t, 100, changed, 40, "about half are delayed")
		for n := len(delays) - 1; n >= 0; n-- {
			require.Equal(t, delays[n], second.retimingFor(fault.Subject{}, true, n/10, n%10))
		}
	})
}
