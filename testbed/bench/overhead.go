package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/work"
	"github.com/underspan/underspan/testbed/zoo"
)

// One side after the other is too noisy to resolve a few percent. So all sides
// stay up, and take short bursts in turn.
const (
	warmUps = 48
	clients = 4
)

// exportDelay is the interval at which an SDK exports by default, unless it has 512 spans sooner.
const exportDelay = 5 * time.Second

type workload struct {
	name, query string
	// framework names a service of testbed/services/start, or is "" for the Go service. protocol is the side's.
	framework, protocol string
	// firstWarmUps is the number of bursts that a framework's fresh processes take to reach their speed. They are then
	// kept for every round, and watched in turn.
	firstWarmUps int
	// burst is the number of requests in each of the bursts that are measured.
	burst, bursts int
	// One burst in slowEvery has a slow request, which suffers each of slowFaults in turn, for slowLasts. It waits,
	// and so adds no CPU time to speak of.
	slowEvery  int
	slowFaults []string
	slowLasts  time.Duration
	// maxCPU is the most that the default may add, in percent, or zero for no limit. If beatsPeer is set, it must also add less than cheapestPeer.
	maxCPU    float64
	beatsPeer bool
}

var workloads = []workload{
	{name: "1 ms of CPU a request", query: "fault=cpu&ms=1", burst: 48, bursts: 200, maxCPU: 1},
	{
		name: "does nothing", query: "fault=none", burst: 600, bursts: 120, maxCPU: 6.5, beatsPeer: true,
		slowEvery: 1, slowFaults: []string{"sleep", "peer", "flock", "pipe"}, slowLasts: 20 * time.Millisecond,
	},
}

// At least minExplained percent of the slow requests must get the right cause.
const minExplained = 95

// watcher is a collector or tool whose overhead is measured. The third side has it, and the other two are stock.
// Probes cost every process something, so two watchers never run at the same time.
type watcher struct {
	name, keys string
	tools      func(pid int) [][]string
}

var byDefault = watcher{name: "default"}

var watchers = []watcher{
	byDefault,
	cheapestPeer,
	{name: "default, with metrics and profiles", keys: everySignal},
	{name: "nothing shed", keys: "overhead_budget: 100%"},
	{name: "default and the flight recorder", keys: "recorder: {pids: [PIDS], directory: DIRECTORY}"},
	{name: "no target", keys: fmt.Sprintf("targets: {pids: [%d]}", nobody)},
}

func overhead() error { return compare(workloads, watchers) }

func compare(workloads []workload, watchers []watcher) (missed error) {
	// Two processes of a framework differ in speed for good, as their JIT and memory layout do. That cancels
	// in the mean of rounds that watch each in turn.
	service, name, middle := "Go service", "median", median
	if workloads[0].framework != "" {
		service, name, middle = "Service", "mean", mean
	}
	spread := func(values []float64) string { return spreadAround(middle, values) }
	fmt.Printf("CPU per request, service plus collector, and changes in percent: the %s of %d rounds (least to most)\n\n", name, *rounds)
	fmt.Println("|", service, "| Watched by | Stock, µs | Added, µs | in the service | CPU | Collector's CPU | p99 | Throughput | Slow requests right | Stock against stock: CPU | p99 | Throughput |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, w := range workloads {
		chosen := slices.DeleteFunc(slices.Clone(watchers), func(by watcher) bool { return !only.MatchString(w.name + ", " + by.name) })
		results, err := w.measure(chosen)
		if err != nil {
			return err
		}
		for _, by := range chosen {
			c := results[by.name]
			fmt.Printf("| %s | %s | %.0f | %.1f | %.1f | %s | %+.0f | %s | %s | %s | %s | %s | %s |\n", w.name, by.name,
				middle(c["stock"]), middle(c["added"]), middle(c["service"]), spread(c["cpu"]), middle(c["collector"]), spread(c["p99"]), spread(c["rate"]),
				share(int(sum(c["right"])), int(sum(c["slow"]))), spread(c["cpu control"]), spread(c["p99 control"]), spread(c["rate control"]))
		}
		if w.maxCPU > 0 {
			missed = errors.Join(missed, w.check(results[byDefault.name], results[cheapestPeer.name]))
		}
	}
	return missed
}

// measure gives the watchers their rounds in turn, so that a change in the machine's speed falls on all of them.
func (w workload) measure(watchers []watcher) (results map[string]columns, err error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return nil, err
	}
	var sides trio
	defer func() { err = errors.Join(err, sides.stop(), os.RemoveAll(dir)) }()
	results = map[string]columns{}
	for _, by := range watchers {
		results[by.name] = columns{}
	}
	for range *rounds {
		for _, by := range watchers {
			if sides[0] == nil {
				err = sides.start(w, dir)
			}
			if err == nil {
				err = sides.round(w, by, results[by.name])
			}
			if err == nil && w.framework == "" {
				err = sides.stop()
			}
			if err != nil {
				return nil, fmt.Errorf("%s, %s: %w", w.name, by.name, err)
			}
		}
		sides = trio{sides[1], sides[2], sides[0]}
	}
	return results, nil
}

// check holds the default to what is required of it. Either set of results may be nil, if it was not measured.
func (w workload) check(ours, peers columns) (missed error) {
	if ours == nil {
		return nil
	}
	cpu := median(ours["cpu"])
	if cpu > w.maxCPU {
		missed = fmt.Errorf("%s: the default adds %.1f%% CPU, over the %.1f%% that is allowed", w.name, cpu, w.maxCPU)
	}
	if w.beatsPeer && peers != nil && cpu >= median(peers["cpu"]) {
		missed = errors.Join(missed, fmt.Errorf("%s: the default adds no less than %s", w.name, cheapestPeer.name))
	}
	if 100*sum(ours["right"]) < minExplained*sum(ours["slow"]) {
		missed = errors.Join(missed, fmt.Errorf("%s: under %d%% of the slow requests got their cause", w.name, minExplained))
	}
	return missed
}

// served is a side of the comparison whose program is an HTTP service.
type served struct {
	side
	url       string
	client    *http.Client
	latencies []float64
	busy      time.Duration
	// bursts counts those that its service has had.
	bursts int
	// slow makes the slow requests, and faults has the fault of each by its trace.
	slow   *zoo.Client
	faults map[pcommon.TraceID]string
}

// trio is the sides of a comparison, of which the last is watched.
type trio [3]*served

// start leaves each side with its service, and no collector.
func (sides *trio) start(w workload, dir string) error {
	for i := range sides {
		sides[i] = &served{side: side{protocol: w.protocol}}
		if err := sides[i].start(w, dir); err != nil {
			return err
		}
	}
	return nil
}

// stop may be called again.
func (sides *trio) stop() (err error) {
	for _, s := range sides {
		if s != nil {
			err = errors.Join(err, s.stop())
		}
	}
	*sides = trio{}
	return err
}

// round gives each side a fresh collector.
func (sides *trio) round(w workload, watcher watcher, c columns) error {
	for i, s := range sides {
		keys := stock
		if i == 2 && watcher.tools == nil {
			keys = watcher.keys
		}
		s.stopTools()
		if err := s.stopCollector(); err != nil {
			return err
		}
		if err := s.collect(keys); err != nil {
			return err
		}
		// A server may listen before it has forked its worker, which the tools must find.
		if err := s.get(); err != nil {
			return err
		}
	}
	if watcher.tools != nil {
		if err := sides[2].attach(watcher.tools(sides[2].worker())); err != nil {
			return err
		}
	}
	// play returns each side's CPU time once every span has been through.
	play := func(n int) (costs [3]cost, err error) {
		for i := 0; i < n*len(sides) && err == nil; i++ {
			// The order rotates, so that no side always follows the same other side.
			err = sides[(i+i/len(sides))%len(sides)].burst(w)
		}
		time.Sleep(exportDelay + 400*time.Millisecond)
		for i := range sides {
			costs[i] = sides[i].cost()
		}
		return costs, err
	}
	// Metrics and profiles leave every 10 and 15 s, and first read the program's symbols. Their
	// warm-up must take in the first of each, and the measurement several more.
	warm, measured, hasEverySignal := warmUps, w.bursts, strings.Contains(watcher.keys, everySignal)
	if hasEverySignal {
		warm, measured = w.bursts, 2*w.bursts
	}
	before, err := play(max(warm, w.firstWarmUps-sides[0].bursts))
	for i := range sides {
		_, failed := sides[i].spans()
		err, sides[i].latencies, sides[i].busy = errors.Join(err, failed), nil, 0
		clear(sides[i].faults)
	}
	if *profile != "" && err == nil {
		err = sides[2].record(*profile)
	}
	after, playErr := play(measured)
	if hasEverySignal {
		err = errors.Join(err, sides[2].sentEverySignal())
	}
	spans, spansErr := sides[2].spans()
	if err := errors.Join(err, playErr, spansErr, sides[2].toolsRun()); err != nil {
		return err
	}
	if watcher.tools == nil {
		c.add("slow", float64(len(sides[2].faults)))
		c.add("right", float64(sides[2].countRight(spans)))
	}
	paired := func(name string, of func(i int) float64) (added float64) {
		base := (of(0) + of(1)) / 2
		c.add(name, change(of(2), base))
		c.add(name+" control", change(of(1), of(0)))
		return of(2) - base
	}
	each := func(i int) cost { return after[i].since(before[i], float64(measured*w.burst)) }
	c.add("stock", each(0).total())
	c.add("added", paired("cpu", func(i int) float64 { return each(i).total() }))
	c.add("service", paired("programs", func(i int) float64 { return each(i).programs }))
	paired("collector", func(i int) float64 { return each(i).collector })
	paired("p99", func(i int) float64 { return quantile(sides[i].latencies, 0.99) })
	paired("rate", func(i int) float64 { return 1 / sides[i].busy.Seconds() })
	return nil
}

func (s *served) start(w workload, dir string) (err error) {
	s.slow, err = zoo.NewClient(zoo.Service{}, dir)
	if err != nil {
		return err
	}
	s.url, s.client = "http://"+s.slow.Address+"/work?"+w.query, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	s.faults = map[pcommon.TraceID]string{}
	command := []string{harness.Path("bin", "gohttp")}
	if w.framework != "" {
		command = []string{harness.Path("testbed", "services", "start"), w.framework, harness.Path(".tools")}
	}
	if err := s.launch(append(s.slow.Env(), "SPINS_PER_MS="+spinsPerMS()), command...); err != nil {
		return err
	}
	return s.programs[0].AwaitPort(s.slow.Address)
}

func (s *served) stop() error {
	if s.slow != nil {
		s.slow.Close()
	}
	return s.side.stop()
}

// countRight counts the slow requests whose server spans have their fault's cause.
func (s *served) countRight(spans []explained.Span) (right int) {
	shown := 0
	for _, span := range spans {
		fault := s.faults[span.TraceID()]
		switch {
		case fault == "" || span.Kind() != ptrace.SpanKindServer:
		case span.Text(attr.RootCause) == zoo.Answers[fault].String():
			right++
		case shown < *misses:
			shown++
			fmt.Printf("%s: %s", fault, harness.Describe(span))
		}
	}
	return right
}

// sendSlow makes one slow request, once the burst around it is under way.
func (s *served) sendSlow(w workload) error {
	time.Sleep(5 * time.Millisecond)
	fault := w.slowFaults[len(s.faults)%len(w.slowFaults)]
	trace, err := s.slow.Send(context.Background(), zoo.Request{Fault: fault, Lasts: w.slowLasts})
	s.faults[trace] = fault
	return err
}

func (s *served) burst(w workload) error {
	slow := make(chan error, 1)
	s.bursts++
	if w.slowEvery > 0 && s.bursts%w.slowEvery == 0 {
		go func() { slow <- s.sendSlow(w) }()
	} else {
		slow <- nil
	}
	errs, latencies := make([]error, clients), make([][]float64, clients)
	var wg sync.WaitGroup
	start := time.Now()
	for c := range clients {
		wg.Go(func() {
			for i := 0; i < w.burst/clients && errs[c] == nil; i++ {
				sent := time.Now()
				errs[c] = s.get()
				latencies[c] = append(latencies[c], float64(time.Since(sent)))
			}
		})
	}
	wg.Wait()
	s.busy, s.latencies = s.busy+time.Since(start), append(s.latencies, slices.Concat(latencies...)...)
	return errors.Join(append(errs, <-slow)...)
}

func (s *served) get() error {
	request, err := http.NewRequest(http.MethodGet, s.url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("traceparent", fmt.Sprintf("00-%016x%016x-%016x-01", rand.Uint64(), rand.Uint64(), rand.Uint64()))
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", s.url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// spinsPerMS is measured once, so that every side does the same work.
var spinsPerMS = sync.OnceValue(func() string { return strconv.Itoa(work.Calibrate()) })
