package timeline

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/underspan/underspan/internal/model/record"
)

// Process is one (pid, start time). Its fields are zero until a task record comes.
type Process struct {
	PID     record.PID
	Parent  record.PID
	OwnPID  uint32 // what getpid returns to it
	Started record.Time
	Name    string // its main thread's
	Host    string // in its UTS namespace
	// Instance is a hash of the service.instance.id that it publishes, or is 0.
	Instance uint64
	// Container is the id of its container, or "".
	Container   string
	IsGo        bool
	Credentials record.Credentials
	// Followed is when the probes began to follow its threads, or for a Go program its goroutines.
	Followed record.Time

	timeline *Timeline
	cgroups  [2]record.Object
	seen     record.Time
	threads  map[record.TID]*Thread
	// unscanned holds every time at which the probes did not read its Go queues.
	unscanned Interval
	// running counts the threads that have not exited.
	running                int
	cpus                   []*cpuRuns
	passes                 [2]index // see Passes
	readied, dials, queued index
	goroutines             map[record.Goroutine]*goroutine
	sends                  map[[16]byte]*index
	// sockets are those whose indexes may refer to the process's blocks, and usesDevices is set if a device's may.
	sockets     map[*Socket]struct{}
	usesDevices bool
	// clients has the connections by which the process calls each peer.
	clients map[peer][]*Socket

	tiers [len(grains)]tier
	// keptFrom is the latest time of a record that has been dropped.
	keptFrom record.Time
	bytes    int
}

type goroutine struct {
	id        record.Goroutine
	sightings index
	isListed  bool // by the coarsener, in its current step
}

type cpuRuns struct {
	cpu  int
	runs index
}

// Thread is one thread of a process.
type Thread struct {
	Process *Process
	TID     record.TID
	OwnTID  uint32 // what gettid returns to it
	Name    string
	// Exited is when it ended, or 0.
	Exited record.Time
	// UsesEpoll is set once any of its runs or waits has had a call of epoll. It spares most threads a search for one.
	UsesEpoll bool

	// woken has the last futexes on which it waited for long, until a task woke it. The latest is first.
	woken [4]record.Object
	// firstSeen and seen are the ends of its earliest record and its latest.
	firstSeen, seen                                        record.Time
	lastCPU                                                int        // the position in Process.cpus of the CPU of its last run
	goroutine                                              *goroutine // the last that was seen on it
	slices, transfers, blocks, sightings, contexts, stalls index
}

func (t *Thread) isEmpty() bool {
	return len(t.slices)+len(t.transfers)+len(t.blocks)+len(t.sightings)+len(t.contexts)+len(t.stalls) == 0
}

// SumAt returns the sum that stands for the thread's slices at a moment, if there is one.
func (t *Thread) SumAt(at record.Time) (record.Sum, bool) {
	if list, i := t.Slices(), t.slices.search(at); i < list.Len() && list.At(i).Type() == record.TypeSum && list.At(i).Start() <= at {
		return record.Sum{Record: list.At(i)}, true
	}
	return record.Sum{}, false
}

// Slices lists the thread's runs and waits, and the sums of those that have been coarsened.
// They adjoin, unless records were lost.
func (t *Thread) Slices() Records { return Records{t.slices, t.Process.timeline} }

// Transfers lists the thread's sends and receives.
func (t *Thread) Transfers() Records { return Records{t.transfers, t.Process.timeline} }

// Blocks lists the block requests that the thread submitted.
func (t *Thread) Blocks() Records { return Records{t.blocks, t.Process.timeline} }

// Sightings lists the goroutines or virtual threads that came to the thread and left it.
func (t *Thread) Sightings() Records { return Records{t.sightings, t.Process.timeline} }

// Contexts lists the spans that the thread's SDK said it was in.
func (t *Thread) Contexts() Records { return Records{t.contexts, t.Process.timeline} }

// Stalls lists the thread's time in reclaim, its time taken by the hypervisor, and the devices of its waits.
func (t *Thread) Stalls() Records { return Records{t.stalls, t.Process.timeline} }

// WokenFutexes returns the last few futexes on which the thread waited for a millisecond or more, until a task woke it.
func (t *Thread) WokenFutexes() [4]record.Object { return t.woken }

func (t *Thread) noteWoken(futex record.Object) {
	i := slices.Index(t.woken[:len(t.woken)-1], futex)
	if i < 0 {
		i = len(t.woken) - 1
	}
	copy(t.woken[1:], t.woken[:i])
	t.woken[0] = futex
}

// Party is the thread in the form in which a wait's record names another task.
func (t *Thread) Party() record.Party { return record.NewParty(t.Process.PID, t.TID, t.Name) }

// EndedAt reports whether the thread ended just after a moment.
func (t *Thread) EndedAt(at record.Time) bool {
	return t != nil && Interval{at.Add(-time.Millisecond), at.Add(10 * time.Millisecond)}.Contains(t.Exited)
}

// OnlyChildToEnd returns the main thread of the process's one child that ended in an
// interval, or nil.
func (p *Process) OnlyChildToEnd(during Interval) (child *Thread) {
	for other := range p.timeline.Processes() {
		if main := other.MainThread(); other.Parent == p.PID && main != nil && during.Contains(main.Exited) {
			if child != nil {
				return nil
			}
			child = main
		}
	}
	return child
}

// Dials lists the connections that the process took a millisecond or more to open.
func (p *Process) Dials() Records { return Records{p.dials, p.timeline} }

// Sends lists the requests that the process sent with a trace's id, unless it is a Go program.
func (p *Process) Sends(trace [16]byte) Records {
	if x := p.sends[trace]; x != nil {
		return Records{*x, p.timeline}
	}
	return Records{}
}

// MinQueued is the shortest time in a socket or an accept queue that [Process.Queued] lists.
const MinQueued = time.Millisecond

// Queued lists the process's receives on sockets that serve, and its accepts, whose bytes or connection had waited for MinQueued or more.
func (p *Process) Queued() Records { return Records{p.queued, p.timeline} }

// maxScanPause is how long the probes pause their scans of a process's Go queues at a time.
const maxScanPause = time.Second

// Missing returns the details that the probes left out of this process alone, in any part of an interval.
func (p *Process) Missing(during Interval) Detail {
	if p.unscanned.To != 0 && p.unscanned.Overlaps(during) {
		return GoQueues
	}
	return 0
}

// Timeline returns the timeline that holds the process.
func (p *Process) Timeline() *Timeline { return p.timeline }

// Thread returns a thread of the process, or nil.
func (p *Process) Thread(tid record.TID) *Thread { return p.threads[tid] }

// MainThread returns the thread whose id is the process's, or nil.
func (p *Process) MainThread() *Thread { return p.threads[record.TID(p.PID)] }

// Sightings lists where a goroutine was seen. A departure is ordered by the start
// of its stretch, when the goroutine was last there: it may be noticed only after
// the goroutine has turned up on another thread.
func (p *Process) Sightings(g record.Goroutine) Records {
	if seen := p.goroutines[g]; seen != nil {
		return Records{seen.sightings, p.timeline}
	}
	return Records{}
}

// BriefPass is longer than most stretches between two looks at a thread. Indexing the
// few longer ones apart keeps a search by time short.
const BriefPass = 200 * time.Microsecond

// Goroutines yields those that have been seen, in no order.
func (p *Process) Goroutines() iter.Seq[record.Goroutine] { return maps.Keys(p.goroutines) }

// Passes lists the goroutines that came and went between two looks, on any thread, in two lists: those
// whose stretch is under BriefPass, and the others.
func (p *Process) Passes() [2]Records {
	return [2]Records{{p.passes[0], p.timeline}, {p.passes[1], p.timeline}}
}

// Readied lists the sightings that tell of a wait: who ended it, its deadline, or when what it wanted was freed.
func (p *Process) Readied() Records { return Records{p.readied, p.timeline} }

// Summed yields the threads whose slices at a moment have been summed, with their sums. Each may have been running.
func (p *Process) Summed(at record.Time) iter.Seq2[*Thread, record.Sum] {
	return func(yield func(*Thread, record.Sum) bool) {
		if p.Grain(at) == 0 {
			return
		}
		for _, thread := range p.threads {
			if sum, ok := thread.SumAt(at); ok && !yield(thread, sum) {
				return
			}
		}
	}
}

// Runs yields the runs of the process's threads that touch an interval, except those that have been summed.
func (p *Process) Runs(during Interval) iter.Seq[record.Run] {
	return func(yield func(record.Run) bool) {
		for _, c := range p.cpus {
			runs := Records{c.runs, p.timeline}
			for i := c.runs.searchCold(during.From); i < runs.Len(); i++ {
				run := record.Run{Record: runs.At(i)}
				if run.Start() > during.To {
					break
				}
				if !yield(run) {
					return
				}
			}
		}
	}
}

// Transfers yields the socket calls of the process's threads in an interval, but not at its end. They come in no order.
func (p *Process) Transfers(during Interval) iter.Seq[record.Transfer] {
	return func(yield func(record.Transfer) bool) {
		each := func(thread *Thread, part Interval) bool {
			list := thread.Transfers()
			for i := list.Search(part.From); i < list.Len() && list.Time(i) < part.To; i++ {
				if !yield(record.Transfer{Record: list.At(i)}) {
					return false
				}
			}
			return true
		}
		if p.Grain(during.From) > 0 { // the runs, which say what threads to look at, may have been summed
			for _, thread := range p.threads {
				if !each(thread, during) {
					return
				}
			}
			return
		}
		for run := range p.Runs(during) {
			if thread := p.threads[run.TID()]; thread != nil && !each(thread, Of(run.Record).Clip(during)) {
				return
			}
		}
	}
}

// TimesOnCPU returns how long each of the process's threads ran in an interval. Summed slices count in proportion.
func (p *Process) TimesOnCPU(during Interval) map[record.TID]time.Duration {
	ran := map[record.TID]time.Duration{}
	for run := range p.Runs(during) {
		ran[run.TID()] += Of(run.Record).Clip(during).Duration()
	}
	if p.Grain(during.From) == 0 {
		return ran
	}
	for tid, thread := range p.threads {
		list := thread.Slices()
		for i := list.Search(during.From); i < list.Len() && list.At(i).Start() < during.To; i++ {
			if sum := list.At(i); sum.Type() == record.TypeSum {
				ran[tid] += time.Duration(float64(sum.TimeOnCPU()) * float64(Of(sum).Clip(during).Duration()) / float64(max(1, sum.Duration())))
			}
		}
	}
	return ran
}

// Busiest returns the thread with the longest of some [Process.TimesOnCPU], and that time. It is nil if none ran.
func (p *Process) Busiest(ran map[record.TID]time.Duration) (busiest *Thread, longest time.Duration) {
	for tid, d := range ran {
		if thread := p.threads[tid]; thread != nil && (d > longest || d == longest && busiest != nil && tid < busiest.TID) {
			busiest, longest = thread, d
		}
	}
	return busiest, longest
}

// Cgroup is the path of the process's group: the CPU controller's, where that is
// mounted apart (cgroup v1) and is the deeper. It is "" for the root.
func (p *Process) Cgroup() string {
	unified, cpu := p.timeline.Name(p.cgroups[0]), p.timeline.Name(p.cgroups[1])
	if len(cpu) > len(unified) {
		return strings.TrimSuffix(cpu, "/")
	}
	return strings.TrimSuffix(unified, "/")
}

func (t *Timeline) containerOf(cgroups [2]record.Object) string {
	for _, cgroup := range cgroups {
		if id := record.ContainerIn(t.Name(cgroup)); id != "" {
			return id
		}
	}
	return ""
}

// runsOn returns the index of the process's runs on a CPU.
func (t *Thread) runsOn(cpu int) *index {
	p := t.Process
	if t.lastCPU >= len(p.cpus) || p.cpus[t.lastCPU].cpu != cpu {
		t.lastCPU = slices.IndexFunc(p.cpus, func(c *cpuRuns) bool { return c.cpu == cpu })
		if t.lastCPU < 0 {
			t.lastCPU, p.cpus = len(p.cpus), append(p.cpus, &cpuRuns{cpu: cpu})
		}
	}
	return &p.cpus[t.lastCPU].runs
}

// Process returns the process that had a pid at a time, or nil.
func (t *Timeline) Process(pid record.PID, at record.Time) *Process {
	for _, p := range slices.Backward(t.processes[pid]) {
		if p.Started <= at {
			return p
		}
	}
	return nil
}

// Thread returns the thread that had an id at a time, or nil if it is not watched.
func (t *Timeline) Thread(pid record.PID, tid record.TID, at record.Time) *Thread {
	if p := t.Process(pid, at); p != nil && pid != 0 {
		return p.threads[tid]
	}
	return nil
}

// ProcessesCalling returns the processes to which getpid returns a number: one in
// each PID namespace at most, unless the number was reused.
func (t *Timeline) ProcessesCalling(ownPID uint32) []*Process { return t.byOwnPID[ownPID] }

// Processes yields every process, in no order.
func (t *Timeline) Processes() iter.Seq[*Process] { return slices.Values(t.all) }

// ActiveIn reports whether the process had started by an interval's end, and has a record from its start on.
func (p *Process) ActiveIn(during Interval) bool {
	return p.Started <= during.To && p.seen >= during.From
}
