package timeline_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestASpanBetweenTwoReadingsOfASteppedClock(t *testing.T) {
	b := tt.New()
	old, tl := *b, b.Timeline(sec)
	for now := 2 * sec; now <= 20*sec; now += sec {
		if now == 11*sec {
			b.WallOffset -= 2 * sec
		}
		require.NoError(t, tl.Add(b.Chunk(now)))
	}
	for _, clock := range []*tt.Builder{&old, b} {
		if got, ok := tl.KernelTime(clock.Wall(10200*ms), clock.Wall(10300*ms)); ok {
			assert.Equal(t, tt.During(10200*ms, 10300*ms), got)
		}
	}
}

func TestACgroupThatIsNamedLate(t *testing.T) {
	b, id := tt.New(), strings.Repeat("a", 64)
	b.Unannounced(10, 10).Task(tt.Task{Cgroup: 1}).Run(5*sec).Name(1, "/docker/"+id).Task(tt.Task{Cgroup: 1})
	assert.Equal(t, id, b.Timeline(6*sec).Process(10, tt.At(0)).Container)
}

func TestLongLivedSocketsAreReckoned(t *testing.T) {
	b := tt.New()
	th, before := b.Thread(10, 10), heap()
	tl := timeline.New(b.Source, timeline.Limits{Age: time.Hour, Bytes: 2 << 20})
	for round := 1; round <= 80; round++ {
		for n := 1; n <= round*150; n++ {
			th.At(th.Now+us).Endpoints(record.Object(n), fmt.Sprint("127.0.0.1:", n), "127.0.0.1:80")
			if n%500 == 0 {
				require.NoError(t, tl.Add(b.Chunk(th.Now)))
			}
		}
	}
	held := heap() - before
	assert.InEpsilon(t, tl.Bytes(), held, 0.5, "%d bytes are reckoned, and %d held", tl.Bytes(), held)
}
