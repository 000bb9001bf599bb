package storm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/keepalive"
)

// BusyNode is a node on which traced processes switch as often as they can, beside quiet services with slow requests.
// It also has an untraced process, whose records reach the collector long after their time.
type BusyNode struct {
	Name string
	// PingPong runs a traced process with thousands of threads, of which two on each CPU wake each other without pause.
	PingPong bool
	// FlatOut runs a Go service that gets as many requests as it can answer, and slow ones as a neighbour does.
	FlatOut    bool
	Neighbours []Neighbour
	// Stalls are the lengths of the stalls that every service gets, each over SlowRequest. The longest sets the length of the run.
	Stalls []time.Duration
}

// BusyResult is what came of a run on a busy node.
type BusyResult struct {
	Tallies []Tally
	// Switches is the rate of context switches in the busy traced processes, a second.
	Switches float64
	// Cores is the collector's CPU time for each second, and PeakMemory the most that it had resident, in bytes.
	Cores      float64
	PeakMemory int
	Metrics
	// Gaps counts the slow spans of any process whose causal.unexplained is gap.
	Gaps int
	// Log is what the collector wrote.
	Log string
}

// Check returns an error for each requirement that was missed.
func (r BusyResult) Check() (missed error) {
	for _, t := range r.Tallies {
		if t.Right == 0 || 100*t.Right < t.MinRight()*t.Total() {
			missed = errors.Join(missed, fmt.Errorf("%s, requests of %s: %d of %d slow spans got their cause, under %d%%; %d never arrived; the others: %s",
				t.Neighbour, t.Lasts, t.Right, t.Total(), t.MinRight(), t.Missing, t.Others))
		}
	}
	if r.RefusedChunks > 0 || r.Gaps > 0 {
		missed = errors.Join(missed, fmt.Errorf("%d chunks were refused, %d records were lost, and %d slow spans met a gap", r.RefusedChunks, r.LostRecords, r.Gaps))
	}
	return missed
}

// busyRun has the processes of one run.
type busyRun struct {
	BusyNode
	back      *backEnd
	collector *harness.Process
	callers   []*caller
	// paced are the processes that need no requests, and busy those whose switches are counted.
	paced, busy []*harness.Process
}

// Run starts fresh processes, and keeps the node busy until the last slow span has arrived.
func (n BusyNode) Run(c Collector) (result BusyResult, err error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return result, err
	}
	r := &busyRun{BusyNode: n}
	defer func() { err = errors.Join(err, r.stop(), os.RemoveAll(dir)) }()
	c.metrics = harness.FreeAddress()
	if err := r.start(c, dir); err != nil {
		return result, err
	}
	result, err = r.measure()
	if err == nil {
		result.Metrics, err = readMetrics(c.metrics)
	}
	result.Log = r.collector.Output()
	return result, err
}

func (r *busyRun) start(c Collector, dir string) (err error) {
	r.back, err = startBackEnd(map[pcommon.TraceID][]arrival{})
	if err != nil {
		return err
	}
	otlp, neighbours := receiver{harness.FreeAddress(), harness.FreeAddress()}, slices.Clone(r.Neighbours)
	if r.FlatOut {
		neighbours = append(neighbours, Neighbour{Service: Go, isFlatOut: true})
	}
	var targets []int
	for _, neighbour := range neighbours {
		started, err := neighbour.start(otlp, dir)
		if err != nil {
			return err
		}
		r.callers, targets = append(r.callers, started), append(targets, started.process.Process.Pid)
	}
	// A first request loads code, which would be a cause of its own.
	var wg sync.WaitGroup
	for _, started := range r.callers {
		if err := started.process.AwaitPort(started.client.Address); err != nil {
			wg.Wait()
			return err
		}
		started.call(&wg, time.Millisecond, 4*time.Millisecond)
	}
	wg.Wait()

	commands := [][]string{{"-spans", "0", "-bursts", "128"}}
	if r.PingPong {
		commands = append(commands, []string{"-spans", "200", "-threads", strconv.Itoa(manyThreads), "-flat-out"})
	}
	for _, flags := range commands {
		p, err := harness.Start([]string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp.http}, append([]string{harness.Path("bin", "paced")}, flags...)...)
		if err != nil {
			return err
		}
		r.paced, targets = append(r.paced, p), append(targets, p.Process.Pid)
	}
	r.busy = slices.Clone(r.paced[1:])
	r.collector, err = c.start(Plain, otlp, r.back.address, dir, targets)
	return err
}

const (
	manyThreads = 2000
	// With more than flatOutClients, a service answers several requests in each of its runs, and switches less.
	flatOutClients = 4
	// governorSettles is the time that the governor gets to find its level.
	governorSettles = 2 * time.Second
	// maxExportDelay is how long past its SDK's batching a span is awaited.
	maxExportDelay = 10 * time.Second
)

func (r *busyRun) measure() (result BusyResult, err error) {
	ctx, cancel := context.WithCancel(context.Background())
	var load sync.WaitGroup
	failures := make([]error, flatOutClients)
	defer func() {
		cancel()
		load.Wait()
		err = errors.Join(err, errors.Join(failures...))
	}()
	if r.FlatOut {
		service := r.callers[len(r.callers)-1]
		r.busy = append(r.busy, service.process)
		for i := range failures {
			load.Go(func() { failures[i] = callFlatOut(ctx, service.client.Address) })
		}
	}
	time.Sleep(governorSettles)

	before, beforeErr := readUsage(r.collector.Process.Pid)
	began, switched := time.Now(), r.switches()
	lengths := append([]time.Duration{SlowRequest}, r.Stalls...)
	var wg sync.WaitGroup
	for _, c := range r.callers {
		for _, lasts := range lengths {
			c.call(&wg, lasts, slices.Max(lengths))
		}
	}
	wg.Wait()
	ended := time.Now()
	for _, c := range r.callers {
		for _, lasts := range lengths {
			t := c.tally(r.back, lasts)
			for t.Missing > 0 && time.Since(ended) < max(c.ExportEvery, 5*time.Second)+maxExportDelay {
				time.Sleep(100 * time.Millisecond)
				t = c.tally(r.back, lasts)
			}
			result.Tallies = append(result.Tallies, t)
		}
	}
	after, afterErr := readUsage(r.collector.Process.Pid)
	seconds := time.Since(began).Seconds()
	result.Switches, result.Cores, result.PeakMemory = (r.switches()-switched)/seconds, (after.cpu-before.cpu).Seconds()/seconds, after.peakMemory
	result.Gaps = r.back.unexplained(string(cause.Gap))
	return result, errors.Join(beforeErr, afterErr)
}

func callFlatOut(ctx context.Context, address string) (err error) {
	client := &keepalive.Client{Address: address, UserAgent: "storm/1.0"}
	defer client.Close()
	for path := Nothing().path(); err == nil && ctx.Err() == nil; {
		err = client.Get(path)
	}
	return err
}

func (r *busyRun) switches() (sum float64) {
	for _, p := range r.busy {
		sum += p.Switches()
	}
	return sum
}

func (r *busyRun) stop() (err error) {
	for _, p := range r.paced {
		err = errors.Join(err, p.Stop())
	}
	errs := make([]error, len(r.callers))
	var wg sync.WaitGroup
	for i, c := range r.callers {
		wg.Go(func() { errs[i] = c.stop() })
	}
	wg.Wait()
	if r.collector != nil {
		err = errors.Join(err, r.collector.Stop())
	}
	if r.back != nil {
		r.back.stop()
	}
	return errors.Join(append(errs, err)...)
}
