package probe

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// group is the state of one Group. Once loaded, its programs stay loaded.
type group struct {
	programs *ebpf.Collection
	// links are those of all programs but the group's frequent ones, which have frequentLinks.
	links, frequentLinks []link.Link
	// isThin is set while the group is attached without its frequent programs.
	isThin bool
	since  record.Time // when it was last attached; 0 while it is detached
	// before is the total time that the group was attached before since.
	before time.Duration
	// wasDetached is set if the group has been detached at any time since the last call of
	// Attached.
	wasDetached bool
}

func (g Group) index() int {
	return slices.IndexFunc(Groups, func(other Group) bool { return other.Name == g.Name })
}

func (g *group) attachedFor(now record.Time) time.Duration {
	if g.since == 0 {
		return g.before
	}
	return g.before + now.Sub(g.since)
}

// Attach attaches all of a group's programs or none, and loads them first if need be. It leaves out
// the frequent programs of a group that is shed, and adds them if it no longer is. Attaching
// Scheduler also resets every target's state, which went stale while it was detached.
func (p *Probes) Attach(g Group) error {
	i := g.index()
	if p.isAttached(i) {
		return p.attachFrequent(i)
	}
	if i > 0 {
		err := p.attach(i, nil)
		if err == nil && g.Name == TCP.Name {
			p.claimSockets()
		}
		return err
	}
	p.adoption.Lock()
	defer p.adoption.Unlock()
	p.setAdopting(true)
	defer p.setAdopting(false)
	resetter, err := p.taskIterator(probesProgResetThread)
	if err != nil {
		return err
	}
	if err = errors.Join(walk(resetter, io.Discard), resetter.Close()); err == nil {
		err = p.attach(0, nil)
	}
	if err == nil {
		err = p.adoptLocked(nil)
	}
	if err != nil {
		return errors.Join(err, p.Detach(Scheduler))
	}
	return nil
}

// setAdopting marks the time during which some of the targets' threads are not yet watched.
func (p *Probes) setAdopting(is bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.adopting, p.groups[0].wasDetached = is, true
}

// forkExec lists the programs that track which processes are targets. They stay attached during a
// pause: they cost little, and without them a process whose parent exits meanwhile would be lost.
var forkExec = []string{probesProgOnFork, probesProgOnExec}

// Detach detaches groups, all at once, except for the fork and exec programs. Attach, Detach and
// Stop must not run at the same time.
func (p *Probes) Detach(groups ...Group) error { return p.detach(nil, groups) }

// Stop detaches every program, except the one that frees a thread's state on kernels without task
// storage.
func (p *Probes) Stop() error {
	links := p.forkExec
	p.forkExec = nil
	return p.detach(links, Groups)
}

func (p *Probes) detach(links []link.Link, groups []Group) error {
	p.mu.Lock()
	for _, each := range groups {
		g := &p.groups[each.index()]
		links = slices.Concat(links, g.links, g.frequentLinks)
		g.frequentLinks, g.isThin = nil, false
		g.links, g.before, g.since, g.wasDetached = nil, g.attachedFor(p.reader.now()), 0, true
	}
	err := p.publish()
	p.mu.Unlock()
	return errors.Join(err, CloseAll(links))
}

func (p *Probes) isAttached(i int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.groups[i].since != 0
}

// Attached names the groups that have been attached ever since the last call.
func (p *Probes) Attached() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var names []string
	for i := range p.groups {
		g := &p.groups[i]
		if g.since != 0 && !g.wasDetached {
			names = append(names, Groups[i].Name)
		}
		g.wasDetached = g.since == 0 || i == 0 && p.adopting
	}
	return names
}

// publish tells the programs which groups are attached. The caller holds mu.
func (p *Probes) publish() error {
	since := make([]uint64, len(p.groups))
	for i, g := range p.groups {
		since[i] = uint64(g.since)
	}
	return p.core.Variables[probesVarAttached].Set(since)
}

func (p *Probes) attach(i int, types *btf.Cache) (err error) {
	if !p.tested {
		if err := p.selfTest(types); err != nil {
			return err
		}
		p.tested = true
	}
	programs, names := p.groups[i].programs, p.spec.Named(Groups[i].programs...)
	if programs == nil {
		if programs, err = p.load(types, names...); err != nil {
			return err
		}
		p.groups[i].programs = programs
	}
	measure := Groups[i].Name == Syscalls.Name && p.entry == 0
	bare := timeSyscall(measure)
	var links, lasting []link.Link
	frequent := p.spec.Named(Groups[i].frequent...)
	for _, name := range names {
		if program := p.spec.Programs[name]; program.Type != ebpf.Tracing || program.AttachType == ebpf.AttachTraceIter {
			continue // an iterator or a test program, which runs on demand
		}
		kept := slices.Contains(forkExec, name)
		if kept && p.forkExec != nil || slices.Contains(frequent, name) {
			continue
		}
		l, err := p.link(i, name)
		if err != nil {
			return errors.Join(err, CloseAll(append(links, lasting...)))
		}
		if kept {
			lasting = append(lasting, l)
		} else {
			links = append(links, l)
		}
	}
	p.groups[i].isThin = len(frequent) > 0
	if err := p.attachFrequent(i); err != nil {
		return errors.Join(err, CloseAll(append(links, lasting...)))
	}
	p.forkExec = append(p.forkExec, lasting...)
	probed := timeSyscall(measure)
	p.mu.Lock()
	defer p.mu.Unlock()
	if measure {
		p.entry = max(minEntryCost, (probed-bare)/2)
	}
	p.groups[i].links, p.groups[i].since = links, p.reader.now()
	return p.publish()
}

func (p *Probes) link(i int, program string) (link.Link, error) {
	l, err := link.AttachTracing(link.TracingOptions{Program: p.groups[i].programs.Programs[program]})
	if err != nil {
		return nil, fmt.Errorf("attaching to %s: %w", p.spec.Programs[program].AttachTo, err)
	}
	return l, nil
}

// ShedsInPart reports whether a group stays attached while it is shed, without its frequent programs.
// Any other group is shed by Detach.
func (p *Probes) ShedsInPart(g Group) bool {
	return !p.options.NoTimeline && g.frequent != nil
}

// attachFrequent attaches a group's frequent programs, unless they are attached or the group is shed.
func (p *Probes) attachFrequent(i int) error {
	g := &p.groups[i]
	if !g.isThin || p.shed&timeline.DetailOf(Groups[i].Name) != 0 {
		return nil
	}
	var links []link.Link
	for _, name := range p.spec.Named(Groups[i].frequent...) {
		l, err := p.link(i, name)
		if err != nil {
			return errors.Join(err, CloseAll(links))
		}
		links = append(links, l)
	}
	g.frequentLinks, g.isThin = links, false
	return nil
}

// Shed tells the programs which details to leave out, and detaches the frequent programs of the groups
// among them. It must not run at the same time as Attach, Detach or Stop.
func (p *Probes) Shed(details timeline.Detail) error {
	p.shed = details
	set := func(variable string, d timeline.Detail) error { return p.core.Variables[variable].Set(details&d != 0) }
	err := errors.Join(set(probesVarShedsUntraced, timeline.Untraced), set(probesVarShedsGoQueues, timeline.GoQueues),
		set(probesVarShedsBusyThreads, timeline.BusyThreads), set(probesVarShedsTcp, timeline.TCP), set(probesVarShedsShortSpans, timeline.ShortSpans))
	var links []link.Link
	for i := range p.groups {
		if g := &p.groups[i]; g.frequentLinks != nil && details&timeline.DetailOf(Groups[i].Name) != 0 {
			links = append(links, g.frequentLinks...)
			g.frequentLinks, g.isThin = nil, true
		}
	}
	if links == nil {
		return err
	}
	return errors.Join(err, CloseAll(links))
}

// Traced notes that a process sends spans.
func (p *Probes) Traced(pid record.PID, started record.Time) error {
	key, traced := probesProcessKey{Pid: uint64(pid), Started: uint64(started)}, p.core.Maps[probesMapTraced]
	var known uint8
	if traced.Lookup(key, &known) == nil {
		return nil
	}
	return p.inspector.answer(traced, key, uint8(1))
}
