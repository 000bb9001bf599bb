package probe

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// The entry cost is the time that the kernel takes to call a program, which the programs cannot
// time themselves. It is measured when the syscall probes first attach, and assumed until then.
const minEntryCost, defaultEntryCost = 10 * time.Nanosecond, 50 * time.Nanosecond

// timeSyscall measures a trivial syscall. If wanted is false it does nothing, and its result is
// meaningless.
func timeSyscall(wanted bool) time.Duration {
	const tries, calls = 8, 256
	fastest := time.Hour
	for try := 0; wanted && try < tries; try++ {
		start := time.Now()
		for range calls {
			unix.Getppid()
		}
		fastest = min(fastest, time.Since(start)/calls)
	}
	return fastest
}

// Usage is what one group's programs did between two readings, for any process.
type Usage struct {
	// Runs is the sum over all CPUs, and MaxRuns that of the CPU with the most runs.
	Runs, MaxRuns uint64
	// Time is the sum over all CPUs, and Busiest that of the CPU with the most runs.
	Time, Busiest time.Duration
}

// Meter reads the probes' cost. It is not safe for concurrent use.
type Meter struct {
	probes      *Probes
	now, before []probesCpu
	means       []time.Duration // the mean time of a run, by group
	expected    []uint32
	// runs counts the runs on each group's busiest CPU since expected was last set, and over is the
	// time since then.
	runs []uint64
	over time.Duration
}

// Meter returns a Meter whose first reading covers the time since Open.
func (p *Probes) Meter() *Meter {
	cpus := len(p.reader.cpus)
	return &Meter{p, make([]probesCpu, cpus), make([]probesCpu, cpus), make([]time.Duration, len(Groups)), minExpectedRuns(), make([]uint64, len(Groups)), 0}
}

// Read returns the usage of each of Groups, and how many CPUs the node has in use.
func (m *Meter) Read() (usage []Usage, cpus int, err error) {
	m.now, m.before = m.before, m.now
	if err := m.probes.reader.cpuMap.Lookup(uint32(0), m.now); err != nil {
		return nil, 0, fmt.Errorf("reading the probes' counters: %w", err)
	}
	m.probes.mu.Lock()
	entry := cmp.Or(m.probes.entry, defaultEntryCost)
	m.probes.mu.Unlock()
	usage = make([]Usage, len(Groups))
	for g := range usage {
		var timed, ns, maxRuns uint64
		for cpu := range m.now {
			is, was := m.now[cpu].Meters[g], m.before[cpu].Meters[g]
			usage[g].Runs, maxRuns = usage[g].Runs+is.Runs-was.Runs, max(maxRuns, is.Runs-was.Runs)
			timed, ns = timed+is.Timed-was.Timed, ns+is.Ns-was.Ns
			if g == 0 && is.Runs > 0 {
				cpus++
			}
		}
		if timed > 0 {
			m.means[g] = time.Duration(ns / timed)
		}
		each := entry + m.means[g]
		usage[g].MaxRuns = maxRuns
		usage[g].Time, usage[g].Busiest = each*time.Duration(usage[g].Runs), each*time.Duration(maxRuns)
	}
	return usage, max(cpus, runtime.NumCPU()), nil
}

// minAlarmRuns is the fewest runs of a group on one CPU, since the last drain, that raise the
// alarm.
const minAlarmRuns = 16_000

func minExpectedRuns() []uint32 { return slices.Repeat([]uint32{minAlarmRuns}, len(Groups)) }

// Expect tells the probes the current load, so that they raise the alarm only if it doubles: waking
// the collector is costly. usage covers the time over, and the thresholds change once a whole
// interval between drains has been measured. A nil usage resets the thresholds to their minimum.
func (m *Meter) Expect(usage []Usage, over, interval time.Duration) error {
	for g, u := range usage {
		m.runs[g] += u.MaxRuns
	}
	m.over += over
	if usage == nil {
		m.expected = minExpectedRuns()
	} else if m.over < interval {
		return nil
	}
	for g := range usage {
		// The threshold falls by at most a quarter, so a lull between two bursts lowers it only a
		// little.
		doubled := min(math.MaxInt32, 2*float64(m.runs[g])*interval.Seconds()/m.over.Seconds())
		m.expected[g] = max(minAlarmRuns, m.expected[g]-m.expected[g]/4, uint32(doubled))
	}
	clear(m.runs)
	m.over = 0
	return m.probes.core.Variables[probesVarExpectedRuns].Set(m.expected)
}
