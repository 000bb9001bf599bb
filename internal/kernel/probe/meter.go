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

// The programs time themselves, but cannot see what the kernel takes to call one.
// That is measured when the syscall probes first attach, and assumed until then.
const leastEntry, usualEntry = 10 * time.Nanosecond, 50 * time.Nanosecond

// timeSyscall returns the time of a trivial one, if it is wanted.
func timeSyscall(wanted bool) time.Duration {
	const tries, calls = 8, 256
	least := time.Hour
	for try := 0; wanted && try < tries; try++ {
		start := time.Now()
		for range calls {
			unix.Getppid()
		}
		least = min(least, time.Since(start)/calls)
	}
	return least
}

// Usage is what one group's programs did between two readings, for any process.
type Usage struct {
	// Runs is on all CPUs, and MostRuns on the one that had most.
	Runs, MostRuns uint64
	// Time is on all CPUs, and Busiest on the one that had most.
	Time, Busiest time.Duration
}

// Meter reads the probes' cost. It is not safe for concurrent use.
type Meter struct {
	probes      *Probes
	now, before []probesCpu
	means       []time.Duration // of a run, by group
	expected    []uint32
	// runs are those of each group's busiest CPU, over the time since expected was last set.
	runs []uint64
	over time.Duration
}

// Meter returns one whose first reading reaches back to Open.
func (p *Probes) Meter() *Meter {
	cpus := len(p.reader.cpus)
	return &Meter{p, make([]probesCpu, cpus), make([]probesCpu, cpus), make([]time.Duration, len(Groups)), leastExpected(), make([]uint64, len(Groups)), 0}
}

// Read returns the usage of each of Groups, and how many CPUs the node has in use.
func (m *Meter) Read() (usage []Usage, cpus int, err error) {
	m.now, m.before = m.before, m.now
	if err := m.probes.reader.cpuMap.Lookup(uint32(0), m.now); err != nil {
		return nil, 0, fmt.Errorf("reading the probes' counters: %w", err)
	}
	m.probes.mu.Lock()
	entry := cmp.Or(m.probes.entry, usualEntry)
	m.probes.mu.Unlock()
	usage = make([]Usage, len(Groups))
	for g := range usage {
		var timed, ns, most uint64
		for cpu := range m.now {
			is, was := m.now[cpu].Meters[g], m.before[cpu].Meters[g]
			usage[g].Runs, most = usage[g].Runs+is.Runs-was.Runs, max(most, is.Runs-was.Runs)
			timed, ns = timed+is.Timed-was.Timed, ns+is.Ns-was.Ns
			if g == 0 && is.Runs > 0 {
				cpus++
			}
		}
		if timed > 0 {
			m.means[g] = time.Duration(ns / timed)
		}
		each := entry + m.means[g]
		usage[g].MostRuns = most
		usage[g].Time, usage[g].Busiest = each*time.Duration(usage[g].Runs), each*time.Duration(most)
	}
	return usage, max(cpus, runtime.NumCPU()), nil
}

// alarmAfter is the fewest runs of a group on one CPU, since a drain, that set off the alarm.
const alarmAfter = 16_000

func leastExpected() []uint32 { return slices.Repeat([]uint32{alarmAfter}, len(Groups)) }

// Expect tells the probes of a load that needs no alarm until it doubles, because waking the
// collector is dear. It goes by a whole interval between drains. With no usage, any busy group sets it off again.
func (m *Meter) Expect(usage []Usage, over, interval time.Duration) error {
	for g, u := range usage {
		m.runs[g] += u.MostRuns
	}
	if m.over += over; usage == nil {
		m.expected = leastExpected()
	} else if m.over < interval {
		return nil
	}
	for g := range usage {
		// A lull between two bursts lowers it only a little.
		doubled := min(math.MaxInt32, 2*float64(m.runs[g])*interval.Seconds()/m.over.Seconds())
		m.expected[g] = max(alarmAfter, m.expected[g]-m.expected[g]/4, uint32(doubled))
	}
	clear(m.runs)
	m.over = 0
	return m.probes.core.Variables[probesVarExpectedRuns].Set(m.expected)
}
