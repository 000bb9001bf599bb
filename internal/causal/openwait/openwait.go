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
	// OwnTID is what gettid returns to it, and so what its mutexes store.
	OwnTID uint32
	IsGo   bool
}

// Party is the thread as a wait names it.
func (t *Thread) Party() record.Party { return record.NewParty(t.PID, t.TID, t.Name) }

// Rank says how telling a wait is.
type Rank uint8

// The ranks, from the most telling.
const (
	Deadlocked Rank = iota // it is on a ring
	Doomed                 // its chain runs into a ring
	Blocked                // work is held up
	Unsure                 // a thread with nothing to do would wait like this too
	Idle                   // for a timer, or for work to come
)

// Wait is an open wait, and what is known of its far end.
type Wait struct {
	Thread *Thread
	Record record.Wait
	Finding
	// Ring is the deadlock that the wait is on, or runs into.
	Ring []*Wait
}

// Finding is what the evidence says of a wait.
type Finding struct {
	Cause    cause.Cause
	Rank     Rank
	Resource string
	// Age can exceed the wait's own: an event loop wakes for other things meanwhile.
	Age time.Duration
	// Holder is the other party, or zero. Its TID is 0 if only the process is known.
	Holder record.Party
	// Role says what Holder is to the wait, as words that lead up to its name.
	Role string
	// Note says why the chain ends here, where evidence is lacking.
	Note string
	// Next is the watched thread with which the chain goes on, or nil.
	Next *Thread

	// sole is set if nobody but Next can end the wait.
	sole bool
}

// Snapshot is the targets at one moment.
type Snapshot struct {
	Timeline *timeline.Timeline
	Threads  map[record.TID]*Thread
	Open     []record.Wait
	// Relist lists the open waits anew. A ring counts only if none of its threads has
	// moved while the evidence was read.
	Relist func() ([]record.Wait, error)
}

// Result is what [Examine] found.
type Result struct {
	Waits map[record.TID]*Wait
	// Rings are the deadlocks. Each begins with its lowest thread id.
	Rings [][]*Wait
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
	ends        map[end][]record.PID
	networks    map[string]*network
	networkOf   map[record.PID]*network
	descriptors func() *descriptors
	children    func() map[record.PID][]child
	conflicts   func() conflicts
}

// Examine finds the far end of each open wait, and the deadlocks among them.
func Examine(system System, s Snapshot) Result {
	e := newExaminer(system, s)
	// Futexes come first, since they cost least and the budget may run out.
	order := slices.SortedFunc(maps.Values(e.waits), func(a, b *Wait) int {
		return cmp.Or(cost(a)-cost(b), cmp.Compare(a.Record.Start(), b.Record.Start()), cmp.Compare(a.Thread.TID, b.Thread.TID))
	})
	for _, w := range order {
		w.Finding = e.examine(w)
		w.Age = cmp.Or(w.Age, w.Record.Duration())
	}
	rings := e.rings(order)
	e.promote(order)
	return Result{e.waits, rings, e.problems}
}

func newExaminer(system System, s Snapshot) *examiner {
	e := &examiner{
		Snapshot: s, reader: &reader{system: system},
		waits: map[record.TID]*Wait{}, processes: map[record.PID][]*Thread{}, ownTIDs: map[ownTID]*Thread{},
		futexes: map[futex]Finding{}, ends: map[end][]record.PID{},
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

func cost(w *Wait) int {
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
			f.Resource = e.target(w.Thread.TID, r.FD()) // the timeline forgets names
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
	case r.Is(record.Uninterruptible):
		return Finding{Cause: why, Rank: Blocked}
	case call.Class == syscalls.Path: // as in opening a FIFO
		return Finding{Cause: why, Rank: Unsure}
	}
	return Finding{Cause: why, Rank: Idle}
}

func isRunnable(w record.Wait) bool { return w.Is(record.Preempted) || w.Runnable() < w.End() }
