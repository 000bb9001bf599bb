package follow

import (
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/account"
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/runtimes/registry"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Group is the steps that have the same causes from the span down: a node of the
// causal graph. Many small waits add up in one.
type Group struct {
	// Parent is the position of the group above, or -1.
	Parent, Depth int
	Cause         cause.Cause
	// Time is the sum of its steps, and Self is the part of that which no group below explains.
	Time, Self time.Duration
	// Idle is the part of Self in which a helper awaited its next job.
	Idle time.Duration

	doubted float64 // the sum of each step's doubt times its time
}

// Doubt is the chance that the group's time is not as it seems.
func (g *Group) Doubt() float64 { return g.doubted / float64(max(1, g.Time)) }

// Group sorts into groups the span's own steps that are wanted, and all steps that lie in those.
// The groups have their parents before them, and are good until the next call.
func (p *Path) Group(wanted func(*Step) bool) []Group {
	p.groups = p.groups[:0]
	for i := range p.Steps {
		s, above := &p.Steps[i], -1
		if s.Parent >= 0 {
			above = p.Steps[s.Parent].group
		}
		if s.Parent >= 0 && above < 0 || s.Parent < 0 && !wanted(s) {
			s.group = -1
			continue
		}
		s.group = above
		if !s.spliced {
			s.group = slices.IndexFunc(p.groups, func(g Group) bool { return g.Parent == above && g.Cause == s.Cause })
			if s.group < 0 {
				s.group, p.groups = len(p.groups), append(p.groups, Group{Parent: above, Depth: s.Depth, Cause: s.Cause})
			}
			p.groups[s.group].Time += s.Time
			p.groups[s.group].doubted += s.Doubt * float64(s.Time)
		}
		p.groups[s.group].Self += s.Time - s.below
		if s.ForWork {
			p.groups[s.group].Idle += s.Time - s.below
		}
	}
	return p.groups
}

// Link describes a group. It has no references to the timeline, and so can outlive it.
type Link struct {
	Cause cause.Cause
	Edge  Edge
	// Interval reaches from its first step to its last, which sum to Time. Count is
	// the number of waits among them.
	timeline.Interval
	Time  time.Duration
	Count int
	// Site is where the longest step took place.
	Site     Site
	Resource string
	// Socket is the connection that Resource names the peer of, or 0.
	Socket record.Object
	// Peer names the local process at its other end, where that is no culprit.
	Peer string
	// Calls counts the span's round trips to that peer. Only a verdict's first link has it.
	Calls int
	// TimedOut is set if one of its waits was ended by its own timeout.
	TimedOut bool
	Block    Block
	// Culprit is the other thread that caused most of the time.
	Culprit Culprit
}

// Site is where a step took place. Its TID is 0 for a wait in user space.
type Site struct {
	record.Party
	CPU int
	// Syscall is the one that the thread was blocked in, or "". Known is set if package
	// syscalls has a class for it.
	Syscall string
	Known   bool
	FD      int32
}

// Culprit is a thread that a link blames, with the trace that it worked for. Its zero value is nobody.
type Culprit struct {
	record.Party
	// Task is the task on the thread, or 0. TaskNoun is what its runtime calls one.
	Task      lane.Task
	TaskNoun  string
	Container string
	Trace     [16]byte
}

// Block sums the block requests that a thread had in flight during its waits.
type Block struct {
	Device          string
	Requests, Bytes int
}

type object struct {
	kind record.ObjectKind
	id   record.Object
}

// Describe returns the link of a group from the last call of [Path.Group].
func (p *Path) Describe(group int) Link {
	link := Link{Cause: p.groups[group].Cause, Time: p.groups[group].Time}
	var (
		objects tally[object]
		parties tally[record.Party]
		traces  tally[[16]byte]
		longest *Step
		waited  time.Duration
	)
	for s := range p.stepsOf(group) {
		parties.add(s.Culprit, s.Time-s.passed)
		if s.spliced {
			continue
		}
		if longest == nil {
			link.Interval = s.Interval
		}
		if longest == nil || s.IsWait && !longest.IsWait || s.IsWait == longest.IsWait && s.Time > longest.Time {
			longest = s
		}
		link.From, link.To = min(link.From, s.From), max(link.To, s.To)
		if s.IsWait {
			link.Count, waited = link.Count+1, waited+s.Time
		}
		if s.Object != 0 && (s.Cause != cause.MemoryReclaim || s.Kind == record.Cgroup) {
			objects.add(object{s.Kind, s.Object}, s.Time)
		}
		traces.add(s.Behind, s.Time)
		link.TimedOut = link.TimedOut || s.TimedOut
	}
	link.Edge = longest.Edge
	if longest.inherited != nil {
		inherited := *longest.inherited
		inherited.Edge, inherited.Interval, inherited.Time = link.Edge, link.Interval, link.Time
		inherited.TimedOut = inherited.TimedOut || link.TimedOut
		return inherited
	}
	a := p.Account
	if link.Cause == cause.MemoryReclaim {
		waited = 0 // the cgroup is on record only for the time on the CPU
	}
	top := objects.top(waited, func(x, y object) bool {
		return x == y || x.kind == record.Socket && a.Resource(x.kind, x.id) == a.Resource(y.kind, y.id)
	})
	link.Site, link.Resource = siteOf(a, longest), a.Resource(top.kind, top.id)
	if top.kind == record.Socket {
		link.Socket = top.id
	}
	same := sameProcess
	if link.Cause.State() == cause.RunQueue {
		same = sameProgram
	}
	link.Culprit = p.culpritOf(group, parties.top(waited, same))
	if trace := traces.top(waited, equal); link.Cause.Follow() == cause.ToEventLoop || trace != [16]byte{} {
		link.Culprit.Trace = trace
	} else if link.Cause.Follow() == cause.ToHolders && longest.holder.Task == 0 && longest.holder.Thread != nil && longest.holder.Thread.UsesEpoll {
		link.Culprit.Trace = trace // a loop works for many traces at once
	}
	if state := link.Cause.State(); longest.IsWait && longest.Thread != nil && (state == cause.Disk || state == cause.Memory) {
		link.Block = blocks(longest.Thread, link.Interval)
		if link.Resource == "" && link.Block.Device != "" {
			link.Resource = "/dev/" + link.Block.Device
		}
	}
	return link
}

func (p *Path) stepsOf(group int) func(yield func(*Step) bool) {
	return func(yield func(*Step) bool) {
		for i := range p.Steps {
			if p.Steps[i].group == group && !yield(&p.Steps[i]) {
				return
			}
		}
	}
}

func siteOf(a *account.Account, s *Step) Site {
	site := Site{FD: -1}
	if s.Thread != nil {
		site.Party = s.Thread.Party()
	} else if s.Actor.Thread != nil {
		site.Party = record.NewParty(s.Actor.Thread.Process.PID, 0, s.Actor.Thread.Name)
	}
	if w := s.Wait; w.Record != nil {
		site.CPU = w.CPU()
		if s.Cause.State() != cause.RunQueue && w.Syscall() != record.NoSyscall {
			table := a.Timeline.Syscalls
			site.Syscall, site.Known, site.FD = table.Name(w.Syscall()), table.Class(w.Syscall()) != syscalls.Other, w.FD()
		}
	} else {
		site.CPU = -1
	}
	return site
}

// culpritOf adds what is known of a group's culprit, if it is watched.
func (p *Path) culpritOf(group int, party record.Party) Culprit {
	culprit := Culprit{Party: party}
	var longest *Step
	for s := range p.stepsOf(group) {
		if s.Culprit == party && (longest == nil || s.Time-s.passed > longest.Time-longest.passed) {
			longest = s
		}
	}
	if party.PID == 0 || longest == nil {
		return culprit
	}
	thread := p.Account.Timeline.Thread(party.PID, party.TID, longest.To)
	if thread == nil || !thread.Process.ActiveIn(longest.Interval) {
		return culprit
	}
	culprit.Container = thread.Process.Container
	// A holder has the lock at the end of the wait.
	held := timeline.Interval{From: longest.From.Add(longest.passed), To: longest.To}
	actor := longest.holder
	if tasks := registry.TasksOf(thread.Process); tasks != nil {
		if actor.Task == 0 {
			return culprit // the thread ran many tasks, and it is not known which one is to blame
		}
		culprit.Task, culprit.TaskNoun = actor.Task, tasks.Noun()
	}
	if actor.Thread == nil {
		actor.Thread = thread
	}
	culprit.Trace = p.traceOf(actor, held)
	return culprit
}

func blocks(thread *timeline.Thread, during timeline.Interval) (sum Block) {
	list := thread.Blocks()
	var longest record.Block
	for i := list.Search(during.From); i < list.Len() && list.Time(i) <= during.To; i++ {
		b := record.Block{Record: list.At(i)}
		sum.Requests, sum.Bytes = sum.Requests+1, sum.Bytes+b.Bytes()
		if longest.Record == nil || b.Duration() > longest.Duration() {
			longest = b
		}
	}
	if longest.Record != nil {
		sum.Device = longest.Device()
	}
	return sum
}
