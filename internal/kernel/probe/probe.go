// Package probe loads the programs of bpf/ into the kernel and reads what they record. The files
// named probes_* are built from there by `make generate`.
//
// The programs are in groups that share their maps, but load, attach and fail separately, so that
// the governor can shed a group and an old kernel can lack one. Records never wake the reader. It
// drains the ring buffers on a timer, and gives each chunk a watermark: the time up to which the
// records are complete.
package probe

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/fallback"
	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/internal/model/syscalls"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Group is a set of probes that loads, and fails, on its own.
type Group struct {
	Name string
	// Gives says what is lost without the group.
	Gives    string
	programs []string // in the order of attachment
	// frequent, unless it is nil, lists those of the programs that fire in ordinary work. The others fire
	// seldom, in the very events that explain a slow span, and so stay attached while the group is shed.
	frequent []string
}

// The groups. Without Scheduler there is no timeline.
var (
	Scheduler = Group{"scheduler", "the time on and off the CPU, wake-ups, throttling and page faults", []string{
		probesProgOnTimerDone, probesProgOnTimer, probesProgOnWaking, probesProgOnSwitch,
		probesProgOnFork, probesProgOnExec, probesProgOnRename, probesProgAdopt, probesProgResetThread, probesProgUnwatch, probesProgListOpen, probesProgReadClock,
		probesProgCountThreads,
	}, nil}
	Sockets = Group{"sockets", "the sender of each batch of spans, and joins by socket and traceparent", []string{
		probesProgOnReceive, probesProgOnSend,
	}, nil}
	Block = Group{"block", "the device and the requests behind a disk wait, and who filled its queue", []string{
		probesProgOnBlockDone, probesProgOnBlockMerge, probesProgOnBlockInsert, probesProgOnBlockIssue, probesProgOnDirty,
	}, nil}
	TCP = Group{"tcp", "retransmits, full accept queues, shut windows, Nagle's delay and the exact time at which bytes arrive", []string{
		probesProgOnReadable, probesProgOnSegment, probesProgOnRetransmit, probesProgOnTcpState, probesProgClaimSockets, probesProgCountSockets,
	}, []string{probesProgOnReadable, probesProgOnSegment}}
	Memory = Group{"memory", "the time in reclaim and compaction", []string{
		probesProgOnReclaimDone, probesProgOnCgroupReclaimDone, probesProgOnCompactionDone,
		probesProgOnReclaim, probesProgOnCgroupReclaim, probesProgOnCompaction, probesProgOnEviction, probesProgOnCaching,
	}, []string{probesProgOnEviction, probesProgOnCaching}}
	Locks = Group{"locks", "waits for the kernel's own locks and for file locks that are polled for, and their holders", []string{
		probesProgOnContentionDone, probesProgOnContention, probesProgOnPosixLock, probesProgOnFlock,
	}, nil}
	Syscalls = Group{"syscalls", "syscall counts, and system time that is measured and not sampled", []string{
		probesProgOnExit, probesProgOnEnter, probesProgOnAllocation,
	}, nil}
)

// Groups are in the order of enum group in bpf/state.h.
var Groups = []Group{Scheduler, Sockets, TCP, Block, Memory, Locks, Syscalls}

// Optional lists every group but Scheduler.
var Optional = Groups[1:]

// Options say what to load and whom to watch.
type Options struct {
	Targets Targets
	// Groups lists the groups to load beside Scheduler.
	Groups []Group
	// Stopped leaves every group detached, and all but Scheduler unloaded.
	Stopped bool
	// BufferBytes is the size of all ring buffers together, a power of two.
	BufferBytes int
	// ReadHeaders lets the socket probes look for traceparent in HTTP/1 requests.
	ReadHeaders bool
	// Counting turns on the sums that [Probes.Counter] reads.
	Counting bool
	// SlowFile is how long a read or a wait must last for the sums to name its file.
	SlowFile time.Duration
	// NoTimeline turns off the records, and the work that only they need.
	NoTimeline bool
	// Warn, if set, gets the errors that arise after Open. Any goroutine may call it.
	Warn func(error)
	// Alarm, if set, is called when the probes are busier than expected, or a ring buffer begins
	// to fill. It must not block, and is not called again before the next Drain.
	Alarm func()
}

// Status is the outcome of attaching one group. Err is nil if the group is attached.
type Status struct {
	Group Group
	Err   error
	// Note names the fallback, if any, for a hook that this kernel lacks.
	Note string
}

// Probes are the attached programs. Nothing is pinned, so the kernel frees all of
// them however the process ends.
type Probes struct {
	Statuses []Status

	options Options
	layout  rings.Layout
	spec    *fallback.Object
	core    *ebpf.Collection
	// mu guards groups, which is in the order of Groups.
	mu       sync.Mutex
	groups   []group
	forkExec []link.Link
	reapers  []link.Link
	tested   bool
	shed     timeline.Detail // as Shed last set it
	// adoption serializes the walks over all tasks that add or remove targets.
	adoption sync.Mutex
	// listing serializes OpenWaits, whose program has scratch space.
	listing   sync.Mutex
	adopting  bool
	adopted   func(pids []uint32)
	entry     time.Duration // the entry cost of a program; 0 until it is measured
	adopter   *link.Iter
	reader    *reader
	inspector *inspector
	cgroups   *cgroups
}

// Open attaches the probes and starts watching the targets that are already running. It fails, with
// an [Unavailable], only if Scheduler or the self-test fails. Statuses reports on the other groups.
func Open(options Options) (*Probes, error) {
	if options.Warn == nil {
		options.Warn = func(error) {}
	}
	p := &Probes{options: options, layout: options.layout(), groups: make([]group, len(Groups))}
	if err := p.open(); err != nil {
		return nil, diagnose(errors.Join(err, p.Close()))
	}
	return p, nil
}

func (p *Probes) open() error {
	// Kernels before 5.11 charge maps to this limit. Later ones do not, and may
	// refuse to raise it; if it matters, making the maps fails.
	_ = rlimit.RemoveMemlock()
	types := btf.NewCache()
	spec, err := p.configuredSpec(types)
	if err != nil {
		return err
	}
	p.spec = spec
	if p.core, err = p.load(types, append(spec.Named(Scheduler.programs...), spec.Reapers()...)...); err != nil {
		return err
	}
	if p.reapers, err = spec.Reap(p.core); err != nil {
		return err
	}
	if p.reader, err = newReader(p.core, p.layout); err != nil {
		return err
	}
	if p.inspector, err = newInspector(p.core, p.options.Warn, p.options.Alarm); err != nil {
		return err
	}
	p.groups[0].programs = p.core
	if p.options.Stopped {
		return p.watchTargets()
	}
	if err := p.attach(0, types); err != nil {
		return err
	}
	p.Statuses = []Status{{Group: Scheduler}}
	for _, group := range p.options.Groups {
		p.Statuses = append(p.Statuses, Status{group, p.attach(group.index(), types), spec.Note(group.programs...)})
	}
	return p.watchTargets()
}

func (p *Probes) configuredSpec(types *btf.Cache) (*fallback.Object, error) {
	spec, err := fallback.Fit("probe", loadProbes, types)
	if err != nil {
		return nil, err
	}
	namespace, err := PIDNamespace()
	if err != nil {
		return nil, err
	}
	spec.Maps[probesMapRecords] = p.layout.Spec()
	fitLRUMaps(spec.Maps, rings.OnlineCPUs())
	p.options.trim(spec)
	var tick unix.Timespec
	if err := unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &tick); err != nil {
		return nil, fmt.Errorf("reading the length of the kernel's tick: %w", err)
	}
	for name, value := range map[string]any{
		probesVarCollectorPidNs:    namespace,
		probesVarCollectorPid:      uint32(os.Getpid()),
		probesVarRingBytes:         uint32(p.layout.Bytes),
		probesVarRingMask:          uint32(p.layout.Count - 1),
		probesVarExpectedRuns:      minExpectedRuns(),
		probesVarWatchNode:         p.options.Targets.Node,
		probesVarWatchExecutables:  len(p.options.Targets.Executables) > 0,
		probesVarReadHeaders:       p.options.ReadHeaders,
		probesVarReadMemoryAtTicks: InterruptReads().Safe,
		probesVarCounting:          p.options.Counting,
		probesVarNoTimeline:        p.options.NoTimeline,
		probesVarSlowFile:          uint64(p.options.SlowFile),
		probesVarMmapNumber:        int16(unix.SYS_MMAP),
		probesVarTickNs:            uint32(tick.Nano()),
		probesVarShapes:            shapes(syscalls.For(runtime.GOARCH)),
	} {
		if err := spec.Variables[name].Set(value); err != nil {
			return nil, fmt.Errorf("setting %s: %w", name, err)
		}
	}
	return spec, nil
}

func (o Options) layout() rings.Layout {
	if o.NoTimeline {
		return rings.Layout{Count: 1, Bytes: os.Getpagesize()}
	}
	return rings.Split(o.BufferBytes, rings.OnlineCPUs())
}

// trim removes the programs, and shrinks the maps, that only the metrics or only the timeline need,
// if those are turned off.
func (o Options) trim(spec *fallback.Object) {
	var programs, maps []string
	if !o.Counting {
		programs = append(programs, probesProgOnAllocation, probesProgCountThreads, probesProgClaimSockets, probesProgCountSockets)
		maps = append(maps, probesMapEvenCells, probesMapOddCells, probesMapSpilledCells, probesMapOwners, probesMapFilePaths, probesMapCgroupPaths,
			probesMapClaims, probesMapClaimedListeners)
	}
	if o.NoTimeline {
		programs = append(programs, probesProgOnReadable, probesProgOnSegment, probesProgOnDirty, probesProgOnEviction, probesProgOnCaching,
			probesProgOnPosixLock, probesProgOnFlock)
		maps = append(maps, probesMapSockets, probesMapNamed, probesMapDirtiers, probesMapProcessors, probesMapWatchLists, probesMapTakers)
	}
	for _, name := range spec.Named(programs...) {
		delete(spec.Programs, name)
	}
	for _, name := range maps {
		spec.Maps[name].MaxEntries = 1
	}
}

// load loads some programs. The first call creates the maps, and later calls share them.
func (p *Probes) load(types *btf.Cache, programs ...string) (*ebpf.Collection, error) {
	options := ebpf.CollectionOptions{Cache: types}
	if p.core != nil {
		options.MapReplacements = p.Shared()
	}
	return ebpf.NewCollectionWithOptions(p.spec.Only(programs...), options)
}

// Close detaches everything. No other method may be running.
func (p *Probes) Close() error {
	p.cgroups.stop()
	links := slices.Concat(p.forkExec, p.reapers)
	if p.adopter != nil {
		links = append(links, p.adopter)
	}
	for _, g := range p.groups {
		links = slices.Concat(links, g.links, g.frequentLinks)
	}
	err := errors.Join(CloseAll(links), p.inspector.close(), p.reader.close())
	for _, g := range p.groups[1:] {
		if g.programs != nil {
			g.programs.Close()
		}
	}
	if p.core != nil {
		p.core.Close()
	}
	return err
}

// CloseAll closes links in parallel, because each close waits for an RCU grace period. It bounds
// the number of threads that block at once.
func CloseAll[L io.Closer](links []L) error {
	errs := make([]error, len(links))
	var closing sync.WaitGroup
	room := make(chan struct{}, max(64, 8*runtime.NumCPU()))
	for i, l := range links {
		room <- struct{}{}
		closing.Go(func() { errs[i] = l.Close(); <-room })
	}
	closing.Wait()
	return errors.Join(errs...)
}

// shapes is the array of that name in bpf/state.h.
func shapes(table syscalls.Table) (shapes [512]uint8) {
	for nr, info := range table[:min(len(table), len(shapes))] {
		shapes[nr] = info.Shape()
	}
	return shapes
}
