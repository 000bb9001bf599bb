package timeline

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sort"
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
)

// Limits bound what a timeline keeps. The oldest records go first.
type Limits struct {
	Age   time.Duration
	Bytes int
}

// Timeline is the recent past of one source.
type Timeline struct {
	Source   Source
	Syscalls syscalls.Table

	limits     Limits
	chunks     []stored
	dropped    record.Time // the latest end of a record that is gone
	firstChunk uint32      // the number by which entries refer to chunks[0]
	bytes      int         // of the chunks and their entries
	// These are for Bytes, and count what the maps' lengths do not show.
	processCount, threadCount, goroutineCount, nameBytes int

	sequence                 uint64
	began, oldest, watermark record.Time
	phases                   []phase
	ended                    bool
	disordered               bool        // the chunk has a record that came far too late
	missed                   [][2]uint64 // the latest ranges of sequence numbers that did not come
	gaps                     []Interval
	clock                    clock

	processes map[record.PID][]*Process // in order of start
	byOwnPID  map[uint32][]*Process
	threads   map[record.TID]*Thread // the latest with each id
	recent    *Thread                // the entry of threads that the last record was about, or nil. The next is often about it too
	names     map[record.Object]name
	sockets   map[record.Object]*Socket
	byAddress map[netip.AddrPort][]*Socket
	byRemote  map[netip.AddrPort][]*Socket
	byPath    map[string][]*Socket
	devices   map[string]*index // their block requests
}

type stored struct {
	records      []byte
	read, latest record.Time
	cost         int
}

type name struct {
	path string
	seen record.Time
}

// New returns an empty timeline.
func New(source Source, limits Limits) *Timeline {
	return &Timeline{
		Source:    source,
		Syscalls:  syscalls.For(source.Arch),
		limits:    limits,
		processes: map[record.PID][]*Process{},
		byOwnPID:  map[uint32][]*Process{},
		threads:   map[record.TID]*Thread{},
		names:     map[record.Object]name{},
		sockets:   map[record.Object]*Socket{},
		byPath:    map[string][]*Socket{},
		byAddress: map[netip.AddrPort][]*Socket{},
		byRemote:  map[netip.AddrPort][]*Socket{},
		devices:   map[string]*index{},
	}
}

// maxMissed bounds the ranges of missing chunks that are remembered.
const maxMissed = 16

// ErrRepeated is Add's answer to a chunk that it has had before.
var ErrRepeated = errors.New("the chunk is a repeat")

// ErrOvertaken is Add's answer to a chunk that comes after a later one has left
// a gap in its place.
var ErrOvertaken = errors.New("a later chunk came first: send a timeline in order, with 'sending_queue.num_consumers: 1'")

// Add takes a chunk, and keeps its Records. A corrupt chunk gives an error and
// leaves a gap.
func (t *Timeline) Add(c Chunk) error {
	if c.Sequence <= t.sequence {
		if slices.ContainsFunc(t.missed, func(m [2]uint64) bool { return m[0] <= c.Sequence && c.Sequence <= m[1] }) {
			return ErrOvertaken
		}
		return ErrRepeated
	}
	if t.sequence == 0 {
		t.began, t.oldest, t.watermark = c.From, c.From, c.From
	}
	missed := t.sequence != 0 && c.Sequence != t.sequence+1
	if missed {
		t.missed = append(t.missed[max(0, len(t.missed)+1-maxMissed):], [2]uint64{t.sequence + 1, c.Sequence - 1})
	}
	t.chunks = append(t.chunks, stored{records: c.Records, read: c.Read})
	t.charge(cap(c.Records) + chunkCost)
	t.disordered = false
	err := t.index(c.Records)
	if err == nil && t.disordered {
		err = errors.New("its records are far out of order")
	}
	if missed || c.Lost > 0 || err != nil || DetailOf(c.Probes...)&Scheduler == 0 {
		t.addGap(Interval{t.watermark, c.Read})
	}
	t.sequence, t.ended = c.Sequence, c.Last
	t.notePhase(c)
	t.watermark = max(t.watermark, c.To)
	t.clock.observe(c.Read, c.WallOffset)
	t.expire()
	if err != nil {
		return fmt.Errorf("chunk %d: %w", c.Sequence, err)
	}
	return nil
}

func (t *Timeline) addGap(gap Interval) {
	if last := len(t.gaps) - 1; last >= 0 && t.gaps[last].To >= gap.From {
		t.gaps[last].To = max(t.gaps[last].To, gap.To)
		return
	}
	t.gaps = append(t.gaps, gap)
}

// Covered is the time for which the timeline has every record, apart from gaps.
func (t *Timeline) Covered() Interval { return Interval{t.oldest, t.watermark} }

// Began is when the first chunk began.
func (t *Timeline) Began() record.Time { return t.began }

// MaxAge is how far back the timeline reaches at best.
func (t *Timeline) MaxAge() time.Duration { return t.limits.Age }

// Ended reports whether the source has stopped.
func (t *Timeline) Ended() bool { return t.ended }

// HasGap reports whether records of an interval may be missing.
func (t *Timeline) HasGap(during Interval) bool {
	i := sort.Search(len(t.gaps), func(i int) bool { return t.gaps[i].To >= during.From })
	return i < len(t.gaps) && t.gaps[i].Overlaps(during)
}

// Name is the path of a file or cgroup, or "".
func (t *Timeline) Name(object record.Object) string { return t.names[object].path }

func (t *Timeline) index(records []byte) error {
	chunk, stored := t.firstChunk+uint32(len(t.chunks)-1), &t.chunks[len(t.chunks)-1]
	for rest := records; len(rest) > 0; {
		offset := uint32(len(records) - len(rest))
		r, after, err := record.Next(rest)
		if err != nil {
			return fmt.Errorf("at byte %d: %w", offset, err)
		}
		rest, stored.latest = after, max(stored.latest, r.End())
		t.indexRecord(r, entry{r.End(), chunk, offset})
	}
	return nil
}

func (t *Timeline) indexRecord(r record.Record, e entry) {
	switch r.Type() {
	case record.TypeRun:
		thread := t.threadOf(r)
		t.addEntry(&thread.slices, e)
		t.addEntry(thread.Process.runsOn(r.CPU()), e)
		if _, polled := (record.Run{Record: r}).Polled(); polled {
			thread.UsesEpoll = true
		}
	case record.TypeWait:
		thread := t.threadOf(r)
		t.addEntry(&thread.slices, e)
		if t.Syscalls.Class(record.Wait{Record: r}.Syscall()) == syscalls.Epoll {
			thread.UsesEpoll = true
		}
	case record.TypeTransfer:
		thread := t.threadOf(r)
		t.addEntry(&thread.transfers, e)
		t.addTransfer(thread, record.Transfer{Record: r}, e)
		t.addSend(thread.Process, record.Transfer{Record: r}, e)
	case record.TypeBlock:
		t.addBlock(record.Block{Record: r}, e)
	case record.TypeStall:
		t.addEntry(&t.threadOf(r).stalls, e)
	case record.TypeConnection:
		t.addConnection(record.Connection{Record: r}, e)
	case record.TypeGoroutine:
		t.addSighting(record.Sighting{Record: r}, e)
	case record.TypeContext:
		t.addEntry(&t.threadOf(r).contexts, e)
	case record.TypeTask:
		t.addTask(record.Task{Record: r})
	case record.TypeExit:
		if thread := t.threads[r.TID()]; thread != nil {
			thread.Exited = r.End()
		}
		t.forgetThread(r.TID())
	case record.TypeName:
		n := record.Name{Record: r}
		path := n.Path()
		t.nameBytes += len(path) - len(t.names[n.Object()].path)
		t.names[n.Object()] = name{path, r.End()}
	case record.TypeEndpoints:
		t.addEndpoints(record.Endpoints{Record: r})
	}
}

func (t *Timeline) addEntry(x *index, e entry) {
	if !x.add(e) {
		t.disordered = true
		return
	}
	t.charge(entryCost)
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
		p.sends = map[[16]byte]index{}
	}
	x := p.sends[trace]
	if len(x) == 0 {
		t.charge(traceCost)
	}
	t.addEntry(&x, e)
	p.sends[trace] = x
}

func (t *Timeline) addSighting(s record.Sighting, e entry) {
	thread := t.threadOf(s.Record)
	p := thread.Process
	if s.Event() == record.Readied {
		t.addEntry(&p.readied, e)
		return
	}
	if p.goroutines == nil {
		p.goroutines = map[record.Goroutine]index{}
	}
	x := p.goroutines[s.Goroutine()]
	if s.Event() != record.Passed {
		t.addEntry(&thread.sightings, e)
	} else if len(x) > 0 && repeats(s, record.Sighting{Record: Records{x, t}.At(len(x) - 1)}) {
		return
	} else {
		t.addEntry(&p.passes[min(1, s.Duration()/BriefPass)], e)
	}
	if s.Event() == record.Left {
		e.at = s.Start()
	}
	if len(x) == 0 {
		x = make(index, 0, 4) // most goroutines come and leave twice
		t.goroutineCount++
	}
	t.addEntry(&x, e)
	p.goroutines[s.Goroutine()] = x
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
		t.forgetThread(task.TID())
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
	t.processes[pid] = append(t.processes[pid], p)
	t.processCount++
	return p
}

// forgetThread frees a thread's id for another. The thread stays in its process.
func (t *Timeline) forgetThread(tid record.TID) {
	delete(t.threads, tid)
	t.recent = nil
}

// threadOf returns the thread that a record is about, which it makes if need be.
func (t *Timeline) threadOf(r record.Record) *Thread {
	thread := t.recent
	if thread == nil || thread.TID != r.TID() {
		thread = t.threads[r.TID()]
	}
	if thread == nil || thread.Process.PID != r.PID() {
		p := t.Process(r.PID(), record.MaxTime)
		if p == nil {
			p = t.newProcess(r.PID())
		}
		if len(p.threads) == 0 {
			p.Followed = r.Start()
		}
		thread = p.threads[r.TID()]
		if thread == nil {
			thread = &Thread{Process: p, TID: r.TID()}
			p.threads[r.TID()] = thread
			t.threadCount++
		}
		t.threads[r.TID()] = thread
	}
	t.recent = thread
	thread.seen = max(thread.seen, r.End())
	thread.Process.seen = max(thread.Process.seen, r.End())
	return thread
}
