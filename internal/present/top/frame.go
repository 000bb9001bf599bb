package top

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/causal/judge"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/openwait"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxWork bounds the slices that a frame's verdicts go through together.
	maxWork = 1_000_000
	// A thread whose finished work and waits, but for sleep, make less than 1/idleShare
	// of the interval is idle.
	idleShare = 50
)

// Frame is one interval. It holds nothing of the timeline.
type Frame struct {
	End      time.Time
	Interval time.Duration
	// Processes and Open have the most telling first.
	Processes []*Process
	Open      []*OpenWait
	Deadlocks [][]Link
	Lost      uint64
	Problems  []openwait.Problem
}

// States is time by state.
type States [cause.States]time.Duration

func (s *States) add(other *States) {
	for state, d := range other {
		s[state] += d
	}
}

// Process sums its threads.
type Process struct {
	PID     record.PID
	Name    string
	States  States
	Threads []*Thread // the most telling first
}

// Thread is one thread's interval.
type Thread struct {
	*openwait.Thread
	// States sum to the part of the interval in which it lived.
	States States
	Idle   bool
	// Verdict is on the work and waits that the thread finished, which leaves out an open wait. It may be nil.
	Verdict *judge.Verdict

	rank     openwait.Rank
	finished timeline.Interval
	busy     time.Duration
	judged   bool
}

type framer struct {
	timeline *timeline.Timeline
	during   timeline.Interval
	waits    map[record.TID]*openwait.Wait
	threads  map[record.TID]*Thread

	lane    lane.Lane
	account account.Account
	path    follow.Path
	work    int
}

func newFrame(t *timeline.Timeline, during timeline.Interval, threads threadSet, found openwait.Result) *Frame {
	f := &framer{timeline: t, during: during, waits: found.Waits, threads: map[record.TID]*Thread{}}
	for tid, thread := range threads {
		f.threads[tid] = f.settle(thread)
	}
	frame := &Frame{Interval: during.Duration(), Problems: found.Problems, Open: f.openWaits()}
	for _, ring := range found.Cycles {
		links := make([]Link, len(ring))
		for i, w := range ring {
			links[i] = f.linkOf(w)
		}
		frame.Deadlocks = append(frame.Deadlocks, links)
	}
	processes := map[record.PID]*Process{}
	for _, thread := range slices.SortedFunc(maps.Values(f.threads), byImportance) {
		p := processes[thread.PID]
		if p == nil {
			p = &Process{PID: thread.PID, Name: cmp.Or(threads[record.TID(thread.PID)], thread.Thread).Name}
			processes[p.PID], frame.Processes = p, append(frame.Processes, p)
		}
		p.Threads = append(p.Threads, thread)
		p.States.add(&thread.States)
		if !thread.Idle {
			f.judge(thread)
		}
	}
	if f.work > maxWork {
		frame.Problems = append(frame.Problems, openwait.Problem{Cause: "there are too many records to judge every thread", Fix: "watch fewer processes, or use a shorter --interval"})
	}
	return frame
}

func byImportance(a, b *Thread) int {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(b.busy, a.busy), cmp.Compare(a.TID, b.TID))
}

func (f *framer) settle(thread *openwait.Thread) *Thread {
	t := &Thread{Thread: thread, rank: openwait.Idle, finished: f.during}
	w := f.waits[t.TID]
	if w != nil {
		open := timeline.Of(w.Record.Record).Clip(f.during)
		blocked := timeline.Interval{From: open.From, To: w.Record.Runnable()}.Clip(open).Duration()
		why := w.Cause
		if why == cause.CPUContention {
			why = account.Classify(f.timeline, w.Record) // the cause for which it was blocked before it was woken
		}
		t.States[why.State()] += blocked
		t.States[cause.RunQueue] += open.Duration() - blocked
		t.finished.To = min(open.From, f.during.To)
		if !isFolded(w) {
			t.rank = w.Rank
		}
	}
	if recorded := f.timeline.Thread(t.PID, t.TID, record.MaxTime); recorded != nil {
		f.lane = f.lane[:0].Thread(recorded, t.finished)
	} else {
		f.lane = f.lane[:0]
	}
	// Unless records are missing, the thread was not alive outside its slices.
	if whole := !f.timeline.HasGap(f.during) && f.timeline.Covered().From <= f.during.From; whole && len(f.lane) > 0 {
		t.finished = timeline.Interval{From: f.lane[0].From, To: f.lane[len(f.lane)-1].To}
	} else if whole {
		t.finished.To = t.finished.From
	}
	f.account.Settle(f.timeline, f.lane, t.finished, false)
	done := States(f.account.States)
	t.States.add(&done)

	t.busy = t.States[cause.User] + t.States[cause.System] + t.States[cause.RunQueue]
	active := t.finished.Duration() - done[cause.Asleep] - done[cause.Unattributed]
	if t.IsGo {
		active -= done[cause.Lock] // parked, with no goroutine to run
	}
	if active >= f.during.Duration()/idleShare {
		t.rank = min(t.rank, openwait.Blocked)
	}
	t.Idle = t.rank > openwait.Blocked
	return t
}

// judge gives a thread its verdict, as if what it finished were a span.
func (f *framer) judge(t *Thread) {
	recorded := f.timeline.Thread(t.PID, t.TID, record.MaxTime)
	if t.judged || f.work > maxWork || recorded == nil || t.finished.Duration() < f.during.Duration()/idleShare {
		return
	}
	t.judged, f.lane = true, f.lane[:0].Thread(recorded, t.finished)
	f.account.Settle(f.timeline, f.lane, t.finished, true)
	f.path.Walk(follow.Span{Interval: t.finished, Actor: lane.Actor{Thread: recorded}, Joined: 1}, &f.account, nil)
	f.work += len(f.lane) + f.path.Work
	breakdown := judge.Breakdown(&f.path)
	if verdict := judge.Judge(&f.path, &breakdown, nil); len(verdict.Chain) > 0 {
		t.Verdict = &verdict
	}
}
