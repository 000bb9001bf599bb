package judge_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func TestAParentTakesTheVerdictsOnItsCriticalPath(t *testing.T) {
	type child struct {
		from, to time.Duration
		why      cause.Cause
	}
	waits := lane.Lane{{Interval: tt.During(ms, 99*ms), Park: record.ParkLock}}
	for name, c := range map[string]struct {
		lane     lane.Lane
		children []child
		want     string
	}{
		"the last of two in parallel":  {waits, []child{{ms, 80 * ms, cause.Sleep}, {ms, 99 * ms, cause.DiskSync}}, "lock.futex disk.sync < worker"},
		"the longer of two in a row":   {waits, []child{{ms, 80 * ms, cause.Sleep}, {80 * ms, 99 * ms, cause.DiskSync}}, "lock.futex sleep < worker"},
		"one that was not waited for":  {waits, []child{{ms, 70 * ms, cause.Sleep}}, "lock.futex <"},
		"one that outlives its parent": {waits, []child{{ms, 200 * ms, cause.Sleep}}, "lock.futex <"},
		"a parent that is not seen":    {nil, []child{{ms, 99 * ms, cause.DiskSync}}, "disk.sync <"},
	} {
		b := tt.New()
		b.Thread(10, 10)
		b.Unannounced(10, 11).Task(tt.Task{Name: "worker"})
		tl, spans := b.Timeline(time.Second), new(follow.Spans)
		parent := follow.Span{Interval: tt.During(0, 100*ms), ID: [8]byte{1}, Actor: lane.Actor{Thread: tl.Thread(10, 10, tt.Origin)}, Joined: 0.99}
		for _, each := range c.children {
			during := tt.During(each.from, each.to)
			spans.NoteVerdict(follow.Span{Interval: during, Parent: parent.ID, Actor: lane.Actor{Thread: tl.Thread(10, 11, tt.Origin)}},
				follow.Verdict{Confidence: 0.95, Chain: []follow.Link{{Cause: each.why, Interval: during, Time: during.Duration(), Count: 1}}})
		}
		a, p := new(account.Account), new(follow.Path)
		a.Settle(tl, c.lane, parent.Interval, true)
		p.Walk(parent, a, spans)
		assert.Equal(t, c.want, chainOf(judgeOf(p, nil)), name)
	}
}
