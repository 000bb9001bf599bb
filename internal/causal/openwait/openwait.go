package openwait

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Thread is a live thread of a watched process.
type Thread struct {
	PID  record.PID
	TID  record.TID
	Name string
	// OwnTID is the thread's id in its own PID namespace, which is what its mutexes store.
	OwnTID uint32
	IsGo   bool
}

// Party is the thread as a wait names it.
func (t *Thread) Party() record.Party { return record.NewParty(t.PID, t.TID, t.Name) }

// Rank says how likely a wait is to be a problem.
type Rank uint8

// The ranks, the most serious first.
const (
	Deadlocked     Rank = iota // on a cycle of the wait-for graph
	BehindDeadlock             // waits, directly or not, for a deadlocked thread
	Blocked                    // work is held up
	Unsure                     // a thread with nothing to do would wait like this too
	Idle                       // waits for a timer, or for work to come
)

// Wait is an open wait, and what is known of its holder.
type Wait struct {
	Thread *Thread
	Record record.Wait
	Finding
	// Cycle is the deadlock that the wait is part of, or leads to.
	Cycle []*Wait
}

// Finding is what the evidence says of a wait.
type Finding struct {
	Cause    cause.Cause
	Rank     Rank
	Resource string
	// Age is how long the thread has waited for Resource. It can exceed the duration of the wait,
	// since an event loop wakes for other things meanwhile.
	Age time.Duration
	// Holder is the other party, or zero. Its TID is 0 if only the process is known.
	Holder record.Party
	// Role is the holder's relation to the wait, as the words before its name, such as "held by".
	Role string
	// Note says why the chain ends here, where evidence is lacking.
	Note string
	// Next is the watched thread with which the chain goes on, or nil.
	Next *Thread

	// sole is set if nobody but Next can end the wait.
	sole bool
}

// Snapshot is the state of the watched processes at one moment.
type Snapshot struct {
	Timeline *timeline.Timeline
	Threads  map[record.TID]*Thread
	Open     []record.Wait
	// Relist lists the open waits again. A cycle counts as a deadlock only if none of its threads
	// has run while the evidence was read.
	Relist func() ([]record.Wait, error)
}

// Result is what [Examine] found.
type Result struct {
	Waits map[record.TID]*Wait
	// Cycles are the deadlocks. Each begins with its lowest thread id.
	Cycles [][]*Wait
	// Problems say what evidence could not be had, and how to get it.
	Problems []Problem
}

// Problem is something that limits what can be shown.
type Problem struct {
	Cause string `json:"problem"`
	Fix   string `json:"fix"`
}

// examiner reads each piece of evidence once for all of a snapshot's waits.
type examiner struct {
	Snapshot
	*reader
	waits     map[record.TID]*Wait
	processes map[record.PID][]*Thread // each in order of id
	pids      []record.PID

	ownTIDs     map[ownTID]*Thread
	futexes     map[futex]Finding
	pipeEnds    map[pipeEnd][]record.PID
	networks    map[string]*network
	networkOf   map[record.PID]*network
	descriptors func() *descriptors
	children    func() map[record.PID][]child
	conflicts   func() conflicts
}

// Examine finds the holder of each open wait, and the deadlocks among the waits.
func Examine(system System, s Snapshot) Result {
	e := newExaminer(system, s)
	// Futexes come first, since they cost least and the budget may run out.
	order := slices.SortedFunc(maps.Values(e.waits), func(a, b *Wait) int {
		return cmp.Or(examineOrder(a)-examineOrder(b), cmp.Compare(a.Record.Start(), b.Record.Start()), cmp.Compare(a.Thread.TID, b.Thread.TID))
	})
	for _, w := range order {
		w.Finding = e.examine(w)
		w.Age = cmp.Or(w.Age, w.Record.Duration())
	}
	cycles := e.cycles(order)
	e.promote(order)
	return Result{e.waits, cycles, e.problems}
}

func newExaminer(system System, s Snapshot) *examiner {
	e := &examiner{
		Snapshot: s, reader: &reader{system: system},
		waits: map[record.TID]*Wait{}, processes: map[record.PID][]*Thread{}, ownTIDs: map[ownTID]*Thread{},
		futexes: map[futex]Finding{}, pipeEnds: map[pipeEnd][]record.PID{},
		networks: map[string]*network{}, networkOf: map[record.PID]*network{},
	}
	e.descriptors, e.children, e.conflicts = sync.OnceValue(e.listDescriptors), sync.OnceValue(e.listChildren), sync.OnceValue(e.listConflicts)
	for _, tid := range slices.Sorted(maps.Keys(s.Threads)) {
		t := s.Threads[tid]
		e.processes[t.PID], e.ownTIDs[ownTID{t.PID, t.OwnTID}] = append(e.processes[t.PID], t), t
	}
	e.pids = slices.Sorted(maps.Keys(e.processes))
	for _, w := range s.Open {
		if t := s.Threads[w.TID()]; t != nil {
			e.waits[t.TID] = &Wait{Thread: t, Record: w}
		}
	}
	return e
}

func examineOrder(w *Wait) int {
	if w.Record.Kind() == record.Futex {
		return 0
	}
	return 1
}

func (e *examiner) examine(w *Wait) Finding {
	r, call := w.Record, e.Timeline.Syscalls.Lookup(w.Record.Syscall())
	why := account.Classify(e.Timeline, r)
	switch {
	case isRunnable(r):
		return Finding{Cause: cause.CPUContention, Rank: Blocked, Age: r.End().Sub(r.Runnable())}
	case why == cause.ProcessStopped:
		return e.stopped(w.Thread)
	case why == cause.ProcessChild:
		return e.child(w)
	case why == cause.LockFile:
		return e.fileLock(w)
	case why == cause.LockFutex && call.Class == syscalls.Futex:
		return e.futex(w)
	case why == cause.Sleep:
		return Finding{Cause: why, Rank: Idle}
	case why == cause.LockKernel:
		return Finding{Cause: why, Rank: Blocked, Note: "the holder is unknown until it lets go"}
	case why == cause.CPUThrottled || why.State() == cause.Disk || why.State() == cause.Memory:
		f := Finding{Cause: why, Rank: Blocked, Resource: e.Timeline.Name(r.Object())}
		if f.Resource == "" && r.Kind() == record.File && r.FD() >= 0 {
			f.Resource = e.target(w.Thread.TID, r.FD()) // the timeline may have evicted the name
		}
		return f
	case call.Class == syscalls.Poll || call.Class == syscalls.Select || call.Class == syscalls.Epoll:
		return e.poll(w, why)
	case call.Class == syscalls.Accept:
		return Finding{Cause: why, Rank: Idle}
	case r.Kind() == record.Socket:
		f := e.socket(w.Thread, uint64(r.Object()), call.Writes)
		if call.Class == syscalls.Connect {
			f.Cause, f.Rank = why, Blocked
		}
		return f
	case r.Kind() == record.Pipe:
		return e.pipe(w.Thread, r.FD(), call.Writes)
	case r.Is(record.Uninterruptible) || !why.MayBeIdle():
		return Finding{Cause: why, Rank: Blocked}
	case call.Class == syscalls.Path: // as in opening a FIFO
		return Finding{Cause: why, Rank: Unsure}
	}
	return Finding{Cause: why, Rank: Idle}
}

func isRunnable(w record.Wait) bool { return w.Is(record.Preempted) || w.Runnable() < w.End() }
