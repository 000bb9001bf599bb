package probed

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

var thread = &timeline.Thread{TID: 8, Process: &timeline.Process{PID: 7}}

func open(s *Buffer, pid record.PID) *Source {
	source := &Source{PID: pid, Refresh: func() {}}
	s.Open(source)
	return source
}

func TestARequestTakesItsOwnCallsOnce(t *testing.T) {
	var s Buffer
	ours, theirs := open(&s, 7), open(&s, 9)
	// From 20 to 30 ms the event loop works for another request.
	own := lane.Lane{
		{Interval: tt.During(10*ms, 20*ms), Thread: thread, Slice: record.Record{}},
		{Interval: tt.During(20*ms, 30*ms), Thread: thread},
		{Interval: tt.During(30*ms, 40*ms), Thread: thread, Slice: record.Record{}},
	}
	want := []Call{{tt.During(11*ms, 12*ms), ours, 8, 0}, {tt.During(31*ms, 39*ms), ours, 8, 0}}
	for _, c := range []Call{
		want[1], want[0],
		{tt.During(9*ms, 12*ms), ours, 8, 0}, {tt.During(35*ms, 41*ms), ours, 8, 0}, {tt.During(22*ms, 28*ms), ours, 8, 0},
		{tt.During(11*ms, 12*ms), ours, 7, 0}, {tt.During(11*ms, 12*ms), theirs, 8, 0}, {tt.During(11*ms, 12*ms), ours, 8, 5},
	} {
		s.Add(c)
	}
	taken, missed := s.Take(lane.Actor{Thread: thread}, own, tt.During(10*ms, 40*ms))
	assert.Equal(t, want, taken)
	assert.False(t, missed)
	taken, _ = s.Take(lane.Actor{Thread: thread, Task: 5}, own, tt.During(10*ms, 40*ms))
	assert.Equal(t, []Call{{tt.During(11*ms, 12*ms), ours, 8, 5}}, taken)
}

func TestCallsThatMadeRoomAreMissed(t *testing.T) {
	var s Buffer
	source, actor := open(&s, 7), lane.Actor{Thread: thread, Task: 5}
	for i := range time.Duration(maxWaiting + 1) {
		s.Add(Call{tt.During(i*ms+1, i*ms+2), source, 8, 5})
	}
	taken, missed := s.Take(actor, nil, tt.During(0, 10*ms))
	assert.Equal(t, []any{0, true}, []any{len(taken), missed})
	taken, missed = s.Take(actor, nil, tt.During(20_000*ms, 20_010*ms))
	assert.Equal(t, []any{10, false}, []any{len(taken), missed})
}

func TestAProbeThatRunsIsNeverForgotten(t *testing.T) {
	var s Buffer
	running := open(&s, 7)
	for range 3 * maxSources {
		open(&s, 7).Ended.Store(true)
	}
	assert.Len(t, s.sources, maxSources)
	assert.Same(t, running, s.sources[0])
}
