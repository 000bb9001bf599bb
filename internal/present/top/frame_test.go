package top

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

const ms = time.Millisecond

// scene is the second second of process 10.
type scene struct {
	*timelinetest.Builder
	threads threadSet
	waits   map[record.TID]*openwait.Wait
}

func newScene(threads int) *scene {
	s := &scene{timelinetest.New(), threadSet{}, map[record.TID]*openwait.Wait{}}
	for tid := record.TID(10); len(s.threads) < threads; tid++ {
		s.threads[tid] = &openwait.Thread{PID: 10, TID: tid, Name: fmt.Sprint("t", tid)}
	}
	return s
}

func (s *scene) blocks(tid record.TID, age time.Duration, holder record.TID) {
	b := timelinetest.New()
	b.Unannounced(10, tid).At(2*time.Second-age).Wait(age, timelinetest.Wait{Syscall: "futex"})
	w := &openwait.Wait{Thread: s.threads[tid], Record: record.Wait{Record: b.Records()}, Finding: openwait.Finding{Cause: cause.LockFutex, Rank: openwait.Unsure, Age: age}}
	w.Next = s.threads[holder]
	if w.Next != nil {
		w.Rank, w.Role, w.Holder = openwait.Blocked, "held by", w.Next.Party()
	}
	s.waits[tid] = w
}

func (s *scene) frame() *Frame {
	return newFrame(s.Timeline(2*time.Second), timelinetest.During(time.Second, 2*time.Second), s.threads, openwait.Result{Waits: s.waits})
}

func causes(chain []Link) []cause.Cause {
	return each(chain, func(l Link) cause.Cause { return l.Cause })
}

func TestAnOpenWaitCountsOnceThoughItEndsAfterTheListing(t *testing.T) {
	s := newScene(1)
	s.Thread(10, 10).Run(1300*ms).Wait(701*ms, timelinetest.Wait{Syscall: "futex"})
	s.blocks(10, 700*ms, 0)
	assert.Equal(t, States{cause.User: 300 * ms, cause.Lock: 700 * ms}, s.frame().Processes[0].States)
}

func TestAChainEndsWithWhatTheHolderDidAndNotItsLatestWait(t *testing.T) {
	s := newScene(2)
	s.Thread(10, 11).Wait(1990*ms, timelinetest.Wait{Syscall: "fsync"})
	s.blocks(10, 2*time.Second, 11)
	s.blocks(11, 10*ms, 0)
	f := s.frame()
	assert.Equal(t, []cause.Cause{cause.LockFutex, cause.DiskSync}, causes(f.Open[0].Chain))
	assert.True(t, f.Open[1].Folded)
}

func TestFinishedWaitsAreFollowedToTheirRoot(t *testing.T) {
	s := newScene(2)
	s.Thread(10, 10).Wait(1900*ms, timelinetest.Wait{Syscall: "futex", Kind: record.Futex, Waker: timelinetest.Party{PID: 10, TID: 11, Name: "t11"}})
	s.Thread(10, 11).Wait(1900*ms, timelinetest.Wait{Syscall: "fsync"})
	assert.Contains(t, s.frame().Text(false), "lock.futex -> disk.sync, behind t11 (pid 10, tid 11)")
}

func TestChainsAreBoundedAndLikeWaitsFold(t *testing.T) {
	s := newScene(1000)
	for tid := range s.threads {
		if tid < 60 {
			s.blocks(tid, 2*time.Second, tid+1)
		} else {
			s.blocks(tid, 2*time.Second, 0)
		}
	}
	f := s.frame()
	require.Len(t, f.Open, 51)
	assert.Len(t, f.Open[0].Chain, follow.MaxDepth)
	assert.Len(t, f.Open[50].TIDs, 950)
	assert.Regexp(t, `\(42 more\).*\n.*\(950 idle\) +lock 100%`, f.Text(false))
	assert.Contains(t, f.Text(true), "t1009")

	for _, rows := range []int{1, 9, 24} {
		lines := fit(f.sections(false), 40, rows)
		assert.LessOrEqual(t, len(lines), rows)
		assert.Equal(t, rows > 1, strings.Contains(strings.Join(lines, ""), "TIME"), "each section has its share")
	}
}

func TestWideCharactersTakeTwoColumns(t *testing.T) {
	assert.Equal(t, "a日", cut("a日本", 4))
	assert.Equal(t, "a日本", cut("a日本", 5))
}

func TestTheRosterFollowsTasksAndExits(t *testing.T) {
	b, r, exited := timelinetest.New(), threadSet{}, map[record.TID]bool{}
	b.Thread(10, 10).Task(timelinetest.Task{Name: "renamed", OwnTID: 1})
	b.Thread(10, 11).Exit()
	r.read(b.Records(), exited)
	assert.Len(t, r, 2)
	assert.Equal(t, threadSet{10: {PID: 10, TID: 10, Name: "renamed", OwnTID: 1}}, r.without(exited))
}
