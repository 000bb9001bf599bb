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
	// Instance stands for the service.instance.id that it publishes, or is 0.
	Instance uint64
	// Container is the id of its container, or "".
	Container string
	IsGo      bool
	Standing  record.Standing
	// Followed is when its threads came into view, or a Go program's goroutines.
	Followed record.Time

	timeline       *Timeline
	cgroups        [2]record.Object
	seen           record.Time
	threads        map[record.TID]*Thread
	cpus           []cpuRuns
	passers        [2]index // in a brief stretch, and in a longer
	readied, dials index
	goroutines     map[record.Goroutine]index
	sends          map[[16]byte]index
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

	seen                                                   record.Time
	slices, transfers, blocks, sightings, contexts, stalls index
}

// Slices lists the thread's runs and waits. They adjoin, unless records were lost.
func (t *Thread) Slices() Records { return Records{t.slices, t.Process.timeline} }

// Transfers lists the thread's sends and receives.
func (t *Thread) Transfers() Records { return Records{t.transfers, t.Process.timeline} }

// Blocks lists the block requests that the thread submitted.
func (t *Thread) Blocks() Records { return Records{t.blocks, t.Process.timeline} }

// Sightings lists the goroutines that came to the thread and left it.
func (t *Thread) Sightings() Records { return Records{t.sightings, t.Process.timeline} }

// Contexts lists the spans that the thread's SDK said it was in.
func (t *Thread) Contexts() Records { return Records{t.contexts, t.Process.timeline} }

// Stalls lists what held the thread up, beside its slices.
func (t *Thread) Stalls() Records { return Records{t.stalls, t.Process.timeline} }

// Party is the thread as a wait would name it.
func (t *Thread) Party() record.Party { return record.NewParty(t.Process.PID, t.TID, t.Name) }

// EndedAt reports whether the thread ended just after a moment.
func (t *Thread) EndedAt(at record.Time) bool {
	return t != nil && Interval{at.Add(-time.Millisecond), at.Add(10 * time.Millisecond)}.Contains(t.Exited)
}

// OnlyChildToEnd returns the main thread of the process's one child that ended in an
// interval, or nil.
func (p *Process) OnlyChildToEnd(during Interval) (child *Thread) {
	for other := range p.timeline.Processes() {
		if main := other.threads[record.TID(other.PID)]; other.Parent == p.PID && main != nil && during.Contains(main.Exited) {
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
func (p *Process) Sends(trace [16]byte) Records { return Records{p.sends[trace], p.timeline} }

// Timeline is the one that holds the process.
func (p *Process) Timeline() *Timeline { return p.timeline }

// Thread returns a thread of the process, or nil.
func (p *Process) Thread(tid record.TID) *Thread { return p.threads[tid] }

// Sightings lists where a goroutine was seen. A departure is ordered by the start
// of its stretch, when the goroutine was last there: it may be noticed only after
// the goroutine has turned up on another thread.
func (p *Process) Sightings(g record.Goroutine) Records {
	return Records{p.goroutines[g], p.timeline}
}

// BriefPassing is the length under which most stretches between two looks lie.
const BriefPassing = 200 * time.Microsecond

// Passers lists the goroutines that ran between two looks, on whichever thread: those
// whose stretch is under BriefPassing, and the others.
func (p *Process) Passers() [2]Records {
	return [2]Records{{p.passers[0], p.timeline}, {p.passers[1], p.timeline}}
}

// Readied lists the goroutines that another was seen to have woken.
func (p *Process) Readied() Records { return Records{p.readied, p.timeline} }

// Runs yields the runs of the process's threads that touch an interval.
func (p *Process) Runs(during Interval) iter.Seq[record.Run] {
	return func(yield func(record.Run) bool) {
		for _, c := range p.cpus {
			runs := Records{c.runs, p.timeline}
			for i := runs.Search(during.From); i < runs.Len(); i++ {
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

// Busiest returns the thread that ran longest in an interval, and for how long. It
// is nil if none ran.
func (p *Process) Busiest(during Interval) (busiest *Thread, most time.Duration) {
	ran := map[record.TID]time.Duration{}
	for run := range p.Runs(during) {
		ran[run.TID()] += Of(run.Record).Clip(during).Duration()
		if thread := p.threads[run.TID()]; thread != nil && ran[run.TID()] > most {
			busiest, most = thread, ran[run.TID()]
		}
	}
	return busiest, most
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

func (p *Process) runsOn(cpu int) *index {
	for i := range p.cpus {
		if p.cpus[i].cpu == cpu {
			return &p.cpus[i].runs
		}
	}
	p.cpus = append(p.cpus, cpuRuns{cpu: cpu})
	return &p.cpus[len(p.cpus)-1].runs
}

// trim forgets the records of dropped chunks, and threads not seen since idle.
func (p *Process) trim(dropped cut, idle record.Time) {
	maps.DeleteFunc(p.threads, func(_ record.TID, t *Thread) bool {
		for _, x := range []*index{&t.slices, &t.transfers, &t.blocks, &t.sightings, &t.contexts, &t.stalls} {
			x.trim(dropped)
		}
		return t.seen < idle && len(t.slices) == 0
	})
	p.passers[0].trim(dropped)
	p.passers[1].trim(dropped)
	p.readied.trim(dropped)
	p.dials.trim(dropped)
	for i := range p.cpus {
		p.cpus[i].runs.trim(dropped)
	}
	p.cpus = slices.DeleteFunc(p.cpus, func(c cpuRuns) bool { return len(c.runs) == 0 })
	trimEach(p.goroutines, dropped)
	trimEach(p.sends, dropped)
}

func trimEach[K comparable](lists map[K]index, dropped cut) {
	for key, x := range lists {
		before := len(x)
		if x.trim(dropped); len(x) == 0 {
			delete(lists, key)
		} else if len(x) != before {
			lists[key] = x
		}
	}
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
func (t *Timeline) Processes() iter.Seq[*Process] {
	return func(yield func(*Process) bool) {
		for _, list := range t.processes {
			for _, p := range list {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// ActiveIn reports whether the process existed, and was heard of, from a time on.
func (p *Process) ActiveIn(during Interval) bool {
	return p.Started <= during.To && p.seen >= during.From
}
