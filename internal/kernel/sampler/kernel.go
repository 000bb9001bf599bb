package sampler

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math/bits"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/kernel/fallback"
	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/profile"
)

// faultsPerSample is a prime, so that the samples do not fall in step with a loop in the program.
const faultsPerSample = 31

// The programs time their own work. These estimate the cost of entering a program, by each kind of
// hook.
const hookCost, interruptCost, breakpointCost = 70 * time.Nanosecond, 4 * time.Microsecond, 3 * time.Microsecond

// kernel holds the loaded programs and their links.
type kernel struct {
	*ebpf.Collection
	cookies *fallback.Cookies
	options *Options
	cpus    int
	online  string
	looked  time.Time

	mu         sync.Mutex
	links      []io.Closer
	attached   bool
	allocators allocators
	lastFull   time.Time     // when allocators last had no room
	cost       time.Duration // up to the last reading
}

func load(probes *probe.Probes, o *Options) (*kernel, error) {
	types := btf.NewCache()
	spec, err := fallback.Fit("sampler", loadPrograms, types)
	if err != nil {
		return nil, err
	}
	k := &kernel{options: o, allocators: allocators{}}
	if k.cpus, err = ebpf.PossibleCPU(); err != nil {
		return nil, err
	}
	// The ring buffer holds a quarter of a second of whole stacks.
	ring := uint32(1) << min(25, max(21, bits.Len(uint((o.Frequency+o.StacksPerSecond)*k.cpus*o.StackBytes/4))))
	spec.Maps[programsMapSamples].MaxEntries = ring
	for name, value := range map[string]any{
		programsVarRingBytes: ring, programsVarStacksPerSecond: uint32(o.StacksPerSecond), programsVarMaxCopied: uint32(o.StackBytes),
		programsVarSamplesWaits: o.wants(profile.OffCPU), programsVarSamplesIdle: o.Idle, programsVarDense: o.isDense(), programsVarReadMemoryAtTicks: probe.InterruptReads().Safe,
	} {
		if err := spec.Variables[name].Set(value); err != nil {
			return nil, fmt.Errorf("setting %s: %w", name, err)
		}
	}
	for _, unused := range []string{programsMapCpus, programsMapQuestions, programsMapRecords} {
		delete(spec.Maps, unused)
	}
	wanted := k.programs()
	maps.DeleteFunc(spec.Programs, func(name string, _ *ebpf.ProgramSpec) bool { return !slices.Contains(wanted, name) })
	threads := map[string]*ebpf.Map{programsMapThreads: probes.Shared()[programsMapThreads]}
	k.cookies = fallback.TakeCookies(spec.CollectionSpec)
	if k.Collection, err = ebpf.NewCollectionWithOptions(spec.CollectionSpec, ebpf.CollectionOptions{MapReplacements: threads, Cache: types}); err != nil {
		return nil, fmt.Errorf("loading the profiler's programs: %w", err)
	}
	return k, nil
}

func (k *kernel) programs() (names []string) {
	o := k.options
	// The clock also finds the goroutines that park on a busy thread, and the processes that allocate.
	if o.wants(profile.CPU) || o.wants(profile.Alloc) || o.wants(profile.OffCPU) && o.isDense() {
		names = append(names, programsProgOnClock)
	}
	if o.wants(profile.OffCPU) {
		names = append(names, programsProgOnWaking, programsProgOnSwitch)
		if o.isDense() {
			names = append(names, programsProgOnSyscall)
		}
	}
	if o.wants(profile.Memory) {
		names = append(names, programsProgOnFault)
	}
	if o.wants(profile.Alloc) {
		names = append(names, programsProgOnAllocation)
	}
	return names
}

func (k *kernel) attach() error {
	// A perf event is opened only on a CPU that is online, and is lost if the CPU goes offline.
	if k.cpusChanged() && k.detach() != nil {
		k.options.Warn(errors.New("the programs could not be detached after the CPUs changed"))
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.attached {
		return nil
	}
	k.attached = true
	var errs []error
	for _, name := range k.programs() {
		switch program := k.Programs[name]; name {
		case programsProgOnClock:
			errs = append(errs, k.count(program, "time on the CPU", unix.PERF_COUNT_SW_CPU_CLOCK, uint64(k.options.period())))
		case programsProgOnFault:
			errs = append(errs, k.count(program, "page faults", unix.PERF_COUNT_SW_PAGE_FAULTS, faultsPerSample))
		case programsProgOnAllocation: // ensureProbed attaches it to each process
		default:
			if l, err := link.AttachTracing(link.TracingOptions{Program: program}); err != nil {
				errs = append(errs, fmt.Errorf("waits cannot be sampled: %w", err))
			} else {
				k.links = append(k.links, l)
			}
		}
	}
	err := errors.Join(errs...)
	if err != nil && len(k.links) > 0 {
		k.options.Warn(err)
		return nil
	}
	k.attached = err == nil
	return err
}

// cpusChanged reports whether the set of online CPUs has changed. It looks at most every few
// seconds.
func (k *kernel) cpusChanged() bool {
	if time.Since(k.looked) < 3*time.Second {
		return false
	}
	was := k.online
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	k.online, k.looked = string(online), time.Now()
	return k.online != was
}

func (o *Options) period() time.Duration { return time.Second / time.Duration(o.Frequency) }

type event int

func (e event) Close() error { return unix.Close(int(e)) }

// count runs a program after each period of a software counter, on every CPU that is online.
func (k *kernel) count(program *ebpf.Program, what string, counter, period uint64) error {
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Size: unix.PERF_ATTR_SIZE_VER0, Config: counter, Sample: period, Bits: unix.PerfBitExcludeIdle,
	}
	for cpu := range k.cpus {
		fd, err := unix.PerfEventOpen(&attributes, -1, cpu, -1, unix.PERF_FLAG_FD_CLOEXEC)
		if errors.Is(err, unix.ENODEV) {
			continue
		} else if err == nil {
			k.links = append(k.links, event(fd))
			err = unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program.FD())
		}
		if err != nil {
			return fmt.Errorf("%s cannot be sampled: perf_event_open: %w (it takes CAP_PERFMON, a seccomp profile that allows it, "+
				"and CAP_SYS_ADMIN where kernel.perf_event_paranoid is over 2)", what, err)
		}
	}
	return nil
}

func (k *kernel) detach() error {
	k.mu.Lock()
	links := k.links
	for _, probed := range k.allocators {
		links = append(links, probed.links...)
	}
	k.links, k.attached, k.allocators = nil, false, allocators{}
	k.mu.Unlock()
	return probe.CloseAll(links)
}

func (k *kernel) close() error {
	err := k.detach()
	k.Close()
	return err
}

func (k *kernel) tally() (cost time.Duration, lost uint64) {
	tallies := make([]programsTally, k.cpus)
	_ = k.Maps[programsMapTallies].Lookup(uint32(0), tallies) // an array's entry is always there
	for _, t := range tallies {
		cost += time.Duration(t.Ns) + time.Duration(t.Hooks)*hookCost + time.Duration(t.Interrupts)*interruptCost + time.Duration(t.Breakpoints)*breakpointCost
		lost += t.Lost
	}
	return cost, lost
}

func (k *kernel) lost() uint64 {
	_, lost := k.tally()
	return lost
}

func (k *kernel) spent() (since time.Duration) {
	k.mu.Lock()
	defer k.mu.Unlock()
	cost, _ := k.tally()
	since, k.cost = max(0, cost-k.cost), max(cost, k.cost)
	return since
}
