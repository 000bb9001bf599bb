package sampler

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"strings"
	"time"
	"unsafe"

	"github.com/underspan/underspan/internal/host/symbols"
	"github.com/underspan/underspan/internal/host/unwind"
	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/internal/model/record"
)

// As in bpf/profile.
const (
	kindWaking, kindEnded = uint8(profile.Kinds), uint8(profile.Kinds + 1)
	flagGo, flagParked    = 1, 2
	woken, unseen         = 0, 2
)

const (
	// A span can claim its samples for at least one generationTime, and for at most two.
	generationTime = time.Minute
	sampleBytes    = 96
	maxOpenWaits   = 1 << 14
)

// actor is a thread, or a goroutine on whichever thread.
type actor struct {
	pid, tid  uint32
	goroutine uint64
}

// site is everything about a sample but its time.
type site struct {
	*symbols.Stack
	process *profile.Process
	thread  string
}

type sample struct {
	time record.Time
	// until is when a wait was seen to end, or 0.
	until record.Time
	// weight is how many waits it stands for.
	weight   uint64
	site     *site
	waker    *site
	wokenBy  string
	kind     profile.Kind
	isParked bool
}

// generation holds the sites of one period and, if they are kept for spans, its samples. The reader
// keeps two, and drops the older one whole.
type generation struct {
	began   time.Time
	sites   map[string]*site
	samples map[actor][]*sample
	bytes   int
}

func newGeneration() *generation {
	return &generation{began: time.Now(), sites: map[string]*site{}, samples: map[actor][]*sample{}}
}

// reader turns the programs' records into samples.
type reader struct {
	*Options
	stacks       *symbols.Library
	ensureProbed func(symbols.Image)
	young, old   *generation
	// open holds the waits that have not ended. A goroutine in a syscall is keyed by its thread.
	open   map[actor]*sample
	totals totals

	addresses []uint64
	key       []byte
	checked   time.Time
	lost      uint64
}

func newReader(o *Options, library *symbols.Library, ensureProbed func(symbols.Image)) reader {
	return reader{Options: o, stacks: library, ensureProbed: ensureProbed, young: newGeneration(), old: newGeneration(), open: map[actor]*sample{}, totals: newTotals()}
}

func text(comm [16]uint8) string {
	name, _, _ := bytes.Cut(comm[:], []byte{0})
	return strings.ToValidUTF8(string(name), "?")
}

func (r *reader) take(raw []byte) {
	const sampleSize, endingSize = int(unsafe.Sizeof(programsSample{})), int(unsafe.Sizeof(programsEnding{}))
	if len(raw) >= endingSize && raw[0] == kindEnded {
		r.end((*programsEnding)(unsafe.Pointer(&raw[0])))
	} else if len(raw) >= sampleSize && raw[0] <= kindWaking {
		r.sample((*programsSample)(unsafe.Pointer(&raw[0])), raw[sampleSize:])
	}
}

func (r *reader) sample(s *programsSample, copied []byte) {
	if s.Kind == kindWaking {
		if wait := r.open[actor{tid: uint32(s.Weight)}]; wait != nil && wait.time == record.Time(s.Time) {
			wait.waker = r.siteOf(s, copied)
		}
		return
	}
	kind := profile.Kind(s.Kind)
	if r.wants(profile.Alloc) && s.Image != 0 {
		r.ensureProbed(symbols.Image{PID: s.Pid, Started: s.Started, Stack: s.Image})
	}
	if !r.wants(kind) {
		return
	}
	taken := &sample{time: record.Time(s.Time), weight: s.Weight, site: r.siteOf(s, copied), kind: kind, isParked: s.Flags&flagParked != 0}
	switch kind {
	case profile.CPU:
		r.total(taken, int64(r.period()))
	case profile.OffCPU:
		r.beginWait(taken, s)
	case profile.Memory:
		r.total(taken, int64(s.Weight)*faultsPerSample*int64(os.Getpagesize()))
	case profile.Alloc:
		r.total(taken, int64(s.Weight))
	}
	by := actor{pid: s.Pid, tid: s.Tid}
	if s.Flags&flagGo != 0 {
		by = actor{pid: s.Pid, goroutine: s.Goroutine}
	}
	if r.ForSpans && kind.IsTime() && by != (actor{pid: s.Pid}) {
		r.young.samples[by] = append(r.young.samples[by], taken)
		r.young.bytes += 2 * sampleBytes
	}
}

func (r *reader) siteOf(s *programsSample, copied []byte) *site {
	kernel, chain := s.Kernel[:min(int(s.KernelDepth), len(s.Kernel))], s.Chain[:min(int(s.ChainDepth), len(s.Chain))]
	process := r.stacks.Process(symbols.Image{PID: s.Pid, Started: s.Started, Stack: s.Image}, text(s.Comm), s.Flags&flagGo != 0)
	snapshot := unwind.Snapshot{
		PC: s.Pc, SP: s.Sp, FP: s.Fp, LR: s.Lr, Stack: copied[:min(int(s.Copied), len(copied))], Chain: chain, Cut: len(chain) == len(s.Chain),
	}
	user, whole := unwind.Walk(r.addresses[:0], &snapshot, process)
	r.addresses = user
	r.key = append(r.key[:0], s.Comm[:]...)
	for _, words := range [][]uint64{{uint64(s.Pid), s.Image}, kernel, user} {
		for _, word := range words {
			r.key = binary.LittleEndian.AppendUint64(r.key, word)
		}
	}
	found := r.young.sites[string(r.key)]
	if found == nil {
		found = &site{process.Stack(kernel, user, whole), process.About, text(s.Comm)}
		r.young.sites[string(r.key)] = found
		r.young.bytes += found.Bytes() + len(r.key) + sampleBytes
	}
	return found
}

func (r *reader) beginWait(wait *sample, s *programsSample) {
	// A killed process, or a goroutine that is never seen again, leaves its wait open. At the
	// limit, drop half of the waits.
	if len(r.open) >= maxOpenWaits {
		before, n := len(r.open), 0
		maps.DeleteFunc(r.open, func(actor, *sample) bool { n++; return n%2 == 0 })
		r.totals.unsure += uint64(before - len(r.open))
	}
	if wait.isParked {
		r.open[actor{pid: s.Pid, goroutine: s.Goroutine}] = wait
	} else {
		r.open[actor{tid: s.Tid}] = wait
	}
}

func (r *reader) end(e *programsEnding) {
	by := actor{tid: e.Tid}
	if e.Goroutine != 0 {
		by = actor{pid: e.Pid, goroutine: e.Goroutine}
	}
	wait := r.open[by]
	if wait == nil || wait.time != record.Time(e.Since) {
		return
	}
	delete(r.open, by)
	wait.wokenBy = text(e.Waker)
	switch e.Outcome {
	case unseen:
		r.totals.unsure++
	case woken:
		wait.until = record.Time(max(e.Until, e.Since))
		if e.Until > e.Since {
			r.total(wait, int64((e.Until-e.Since)*wait.weight))
		}
	}
}

func (r *reader) total(s *sample, value int64) {
	if r.Report != nil {
		r.totals.add(s, value)
	}
}

// endRound starts a new generation and makes a report, each if it is due, and warns of lost
// samples.
func (r *reader) endRound(readLost func() uint64, last bool) {
	if r.young.bytes > r.MemoryBytes/6 || time.Since(r.young.began) > generationTime {
		r.old, r.young = r.young, newGeneration()
	}
	due := r.Report != nil && (last || time.Since(r.totals.began) >= r.Interval || r.totals.bytes > r.MemoryBytes/6)
	if due || last || time.Since(r.checked) > 5*time.Second {
		lost := readLost()
		if lost > r.lost {
			r.Warn(fmt.Errorf("%d samples were lost, because the profiler did not keep up", lost-r.lost))
		}
		r.totals.lost, r.lost, r.checked = r.totals.lost+lost-r.lost, lost, time.Now()
	}
	if due {
		r.Report(r.totals.profile(r.Options))
		r.totals = newTotals()
	}
}
