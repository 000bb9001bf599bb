package timeline

import (
	"cmp"
	"fmt"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

func (t *Timeline) index(records []byte) error {
	defer t.mergeLate()
	for rest := records; len(rest) > 0; {
		r, after, err := record.Next(rest)
		if err != nil {
			return fmt.Errorf("at byte %d: %w", len(records)-len(rest), err)
		}
		t.indexRecord(r)
		rest = after
	}
	return nil
}

func (t *Timeline) mergeLate() {
	for x, late := range t.late {
		x.merge(late)
	}
	clear(t.late)
}

func (t *Timeline) indexRecord(r record.Record) {
	switch r.Type() {
	case record.TypeRun:
		thread := t.threadOf(r)
		e := t.addRecord(thread, &thread.slices, r)
		t.addEntry(thread.runsOn(r.CPU()), e)
		if _, polled := (record.Run{Record: r}).Polled(); polled {
			thread.UsesEpoll = true
		}
	case record.TypeWait:
		thread := t.threadOf(r)
		t.addRecord(thread, &thread.slices, r)
		if w := (record.Wait{Record: r}); w.Kind() == record.Futex && w.Is(record.HasWaker) && w.Duration() >= time.Millisecond {
			thread.noteWoken(w.Object())
		}
		if !thread.UsesEpoll && t.Syscalls.Class(record.Wait{Record: r}.Syscall()) == syscalls.Epoll {
			thread.UsesEpoll = true
		}
	case record.TypeTransfer:
		thread := t.threadOf(r)
		e := t.addRecord(thread, &thread.transfers, r)
		t.addTransfer(thread, record.Transfer{Record: r}, e)
		t.addSend(thread.Process, record.Transfer{Record: r}, e)
	case record.TypeBlock:
		t.addBlock(record.Block{Record: r})
	case record.TypeStall:
		thread := t.threadOf(r)
		t.addRecord(thread, &thread.stalls, r)
	case record.TypeConnection:
		t.addConnection(record.Connection{Record: r})
	case record.TypeGoroutine:
		t.addSighting(record.Sighting{Record: r})
	case record.TypeContext:
		thread := t.threadOf(r)
		t.addRecord(thread, &thread.contexts, r)
	case record.TypeTask:
		t.addTask(record.Task{Record: r})
	case record.TypeExit:
		if thread := t.threads[r.TID()]; thread != nil {
			thread.Exited = r.End()
		}
		t.releaseTID(r.TID())
	case record.TypeName:
		t.addName(record.Name{Record: r})
	case record.TypeEndpoints:
		t.addEndpoints(record.Endpoints{Record: r})
	default:
	}
}

// addRecord stores a record of a thread, and lists it in an index.
func (t *Timeline) addRecord(thread *Thread, x *index, r record.Record) entry {
	e := thread.Process.store(r, 0)
	t.addEntry(x, e)
	return e
}

// addEntry takes entries in any order. A run that the probes withheld, for one, comes only after the long wait that followed it.
func (t *Timeline) addEntry(x *index, e entry) {
	t.noteEntry(e)
	if !x.add(e) {
		t.late[x] = append(t.late[x], e)
	}
}

func (t *Timeline) addName(r record.Name) {
	if old, known := t.names[r.Object()]; known {
		t.nameBytes -= old.cost()
	}
	n := name{r.Path(), r.End()}
	t.names[r.Object()], t.nameBytes = n, t.nameBytes+n.cost()
}

func (t *Timeline) addSend(p *Process, r record.Transfer, e entry) {
	if p.IsGo || !r.IsSend() {
		return
	}
	trace, _, ok := r.Traceparent()
	if !ok {
		return
	}
	if p.sends == nil {
		p.sends = map[[16]byte]*index{}
	}
	x := p.sends[trace]
	if x == nil {
		x = new(index)
		p.sends[trace] = x
		p.charge(traceCost)
	}
	t.addEntry(x, e)
}

func (t *Timeline) addSighting(s record.Sighting) {
	thread := t.threadOf(s.Record)
	p := thread.Process
	if s.Event().IsAboutWait() {
		t.addRecord(thread, &p.readied, s.Record)
		return
	}
	if p.goroutines == nil {
		p.goroutines = map[record.Goroutine]*goroutine{}
	}
	g, list := thread.goroutine, &thread.sightings
	if g == nil || g.id != s.Goroutine() || len(g.sightings) == 0 {
		g = p.goroutines[s.Goroutine()]
	}
	if s.Event() == record.Passed {
		if g != nil && repeats(s, record.Sighting{Record: t.recordOf(g.sightings[len(g.sightings)-1])}) {
			return
		}
		list = &p.passes[min(1, s.Duration()/BriefPass)]
	}
	if g == nil {
		g = &goroutine{id: s.Goroutine(), sightings: make(index, 0, 4)} // most goroutines come and leave twice
		p.goroutines[g.id] = g
		p.charge(goroutineCost)
	}
	thread.goroutine = g
	e := t.addRecord(thread, list, s.Record)
	if s.Event() == record.Left {
		e.at = s.Start()
	}
	t.addEntry(&g.sightings, e)
}

// repeats reports whether a sighting of a goroutine that came and went says the same as its last
// sighting. The probes have several ways to notice such a run.
func repeats(passed, last record.Sighting) bool {
	switch last.Event() {
	case record.Left, record.Passed:
		return last.Park() == record.ParkDead || last.Switches() == passed.Switches() && passed.Park() != record.ParkDead
	default:
		return passed.Roaming() // the thread that it is on will see it leave
	}
}

func (t *Timeline) addTask(task record.Task) {
	if p := t.Process(task.PID(), record.MaxTime); p != nil && p.OwnPID != 0 && p.Started != task.Started() {
		t.newProcess(task.PID())
		t.releaseTID(task.TID())
	}
	thread := t.threadOf(task.Record)
	thread.OwnTID, thread.Name = task.OwnTID(), task.Name()
	p := thread.Process
	if task.TID() == record.TID(task.PID()) {
		p.Name = thread.Name
	}
	if p.OwnPID == 0 {
		p.OwnPID, p.Started, p.Credentials = task.OwnPID(), task.Started(), task.Credentials()
		t.byOwnPID[p.OwnPID] = append(t.byOwnPID[p.OwnPID], p)
	}
	p.Parent = task.Parent()
	if task.IsUnscanned() {
		p.unscanned = Interval{cmp.Or(p.unscanned.From, task.End().Add(-maxScanPause)), task.End().Add(AnnounceEvery + maxScanPause)}
	}
	if task.Instance() != 0 {
		p.Instance = task.Instance()
	}
	if p.cgroups != task.Cgroups() || p.Container == "" { // the record with the cgroup's name may have come late
		p.cgroups, p.Container = task.Cgroups(), t.containerOf(task.Cgroups())
	}
	if task.IsGo() && !p.IsGo {
		p.Followed = task.End()
	}
	p.IsGo = task.IsGo() || p.IsGo && !task.IsExec()
	if host := task.Host(); host != "" { // an exiting task has no namespaces
		p.Host, p.Credentials = host, task.Credentials()
	}
}

func (t *Timeline) newProcess(pid record.PID) *Process {
	p := &Process{PID: pid, timeline: t, threads: map[record.TID]*Thread{}}
	t.processes[pid], t.all = append(t.processes[pid], p), append(t.all, p)
	p.charge(processCost)
	return p
}

// releaseTID frees a thread's id for another. The thread stays in its process.
func (t *Timeline) releaseTID(tid record.TID) {
	if thread := t.threads[tid]; thread != nil {
		thread.Process.running--
	}
	delete(t.threads, tid)
	t.recent[tid%recentThreads] = nil
}

func (p *Process) forgetThread(thread *Thread) {
	if p.timeline.threads[thread.TID] == thread {
		p.timeline.releaseTID(thread.TID)
	}
	delete(p.threads, thread.TID)
	p.charge(-threadCost)
}

// threadOf returns the thread that a record is about, which it makes if need be.
func (t *Timeline) threadOf(r record.Record) *Thread {
	thread := t.recent[r.TID()%recentThreads]
	if thread == nil || thread.TID != r.TID() || thread.Process.PID != r.PID() {
		thread = t.findThread(r)
		t.recent[r.TID()%recentThreads] = thread
	}
	thread.firstSeen, thread.seen = min(thread.firstSeen, r.End()), max(thread.seen, r.End())
	thread.Process.seen = max(thread.Process.seen, r.End())
	return thread
}

func (t *Timeline) findThread(r record.Record) *Thread {
	thread := t.threads[r.TID()]
	if thread != nil && thread.Process.PID == r.PID() {
		return thread
	}
	t.releaseTID(r.TID())
	p := t.Process(r.PID(), record.MaxTime)
	if p == nil {
		p = t.newProcess(r.PID())
	}
	if len(p.threads) == 0 {
		p.Followed = r.Start()
	}
	thread = p.threads[r.TID()]
	if thread == nil {
		thread = &Thread{Process: p, TID: r.TID(), firstSeen: r.End()}
		p.threads[r.TID()] = thread
		p.charge(threadCost)
	}
	t.threads[r.TID()] = thread
	p.running++
	return thread
}
