// Command cpus simulates a large, busy node, and fails unless the collector keeps up with it.
//
// It records a second of real programs, and plays many copies of that, with new ids, into real ring
// buffers. From there on the records take the collector's own path: the reader, the envelope and the
// causal processor. Simulated time runs as fast as this machine allows.
package main

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/base/cpubudget"
)

var (
	cpus     = flag.Int("cpus", 64, "the node's CPUs")
	switches = flag.Int("switches", 1_000_000, "its context switches a second, at least")
	memory   = flag.Int("memory", 0, "the processor's memory.limit_mib, to scale it down with -switches; 0 is the node's default")
	stall    = flag.Duration("stall", 5*time.Minute, "how long the longest spans last")
	maxDelay = flag.Duration("late", 30*time.Second, "how late half of the spans come; the others come as an SDK sends them")
	misses   = flag.Int("misses", 0, "show this many spans with each wrong answer, in each row")
	profile  = flag.String("profile", "", "write a CPU profile to this `file`, and a heap profile beside it")
)

// The requirements.
const (
	maxCores       = 1.0
	maxResidentMiB = 512
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "cpus:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	recorded, err := recordPrograms()
	if err != nil {
		return fmt.Errorf("recording: %w", err)
	}
	c, err := startCollector()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, c.stop()) }()
	n := newNode(recorded, c.rings)
	c.chunk.To = n.began

	// The peak of resident memory starts again, without what the recording took.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		return err
	}
	var spent time.Duration
	if err := profiled(func() (err error) { spent, err = simulate(n, c); return err }); err != nil {
		return err
	}
	return report(n, c, spent)
}

// simulate returns the CPU time of the whole process, less that of making the records and the spans.
func simulate(n *node, c *collector) (spent time.Duration, err error) {
	spent = -processTime()
	for n.now < n.end {
		var due []batch
		spent -= cpubudget.CPUTime(func() { due, err = n.runUntilDrain() })
		if err != nil {
			return 0, err
		}
		if err := c.drain(n.now, n.wallOffset); err != nil {
			return 0, err
		}
		for _, b := range due {
			if err := c.explain(b); err != nil {
				return 0, err
			}
		}
	}
	return spent + processTime(), nil
}

func processTime() time.Duration {
	var ts unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &ts) // cannot fail for this clock
	return time.Duration(ts.Nano())
}

func profiled(work func() error) error {
	if *profile == "" {
		return work()
	}
	var cpu, heap bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		return err
	}
	err := work()
	pprof.StopCPUProfile()
	err = errors.Join(err, pprof.WriteHeapProfile(&heap))
	return errors.Join(err, os.WriteFile(*profile, cpu.Bytes(), 0o600), os.WriteFile(*profile+".heap", heap.Bytes(), 0o600))
}

func report(n *node, c *collector, spent time.Duration) error {
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	status, err := self.NewStatus()
	if err != nil {
		return err
	}
	seconds := n.now.Sub(n.began).Seconds()
	cores, resident, rate := spent.Seconds()/seconds, status.VmHWM>>20, float64(n.switches)/seconds
	fmt.Println("| CPUs | Processes | Seconds | Switches a second | Records a second | MB a second | Lost | Cores | ns a record | Most resident, MiB |\n|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	fmt.Printf("| %d | %d | %.0f | %.0f | %.0f | %.0f | %d | %.2f | %.0f | %d |\n\n", *cpus, n.processes, seconds, rate, float64(c.records)/seconds,
		float64(c.bytes)/seconds/1e6, c.rings.Lost, cores, float64(spent)/float64(c.records), resident)

	var missed []error
	require := func(holds bool, format string, args ...any) {
		if !holds {
			missed = append(missed, fmt.Errorf(format, args...))
		}
	}
	require(rate >= float64(*switches), "only %.0f switches a second were simulated", rate)
	require(c.rings.Lost == 0, "%d records were lost", c.rings.Lost)
	require(c.warnings.Len() == 0, "the processor warned: %v", c.warnings.All())
	require(cores <= maxCores, "%.2f cores are over the limit of %g", cores, maxCores)
	require(resident <= maxResidentMiB, "%d MiB are over the limit of %d", resident, maxResidentMiB)

	fmt.Println("| Process | Lasts | Late by | Spans | Right | Others |\n|---|--:|--:|--:|--:|---|")
	for _, kind := range kinds() {
		t := c.tallies[kind]
		fmt.Printf("| %s | %s | %s | %d | %d | %s |\n", kind.process, kind.lasts, kind.late, t.spans, t.right, t.describeOthers())
		require(t.spans > 0 && t.right == t.spans, "of %d spans of a %s process that last %s and come %s late, %d got their verdict",
			t.spans, kind.process, kind.lasts, kind.late, t.right)
	}
	return errors.Join(missed...)
}
