package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/work"
)

// One side after the other is too noisy to resolve a few percent. So all sides
// stay up, and take short bursts in turn.
const (
	bursts, warmUps = 40, 12
	clients         = 4
)

// The SDK exports at this interval, or sooner when it has 512 spans.
const exportDelay = time.Second

type workload struct {
	name, query string
	burst       int
}

var workloads = []workload{
	{"1 ms of CPU a request", "fault=cpu&ms=1", 100},
	{"does nothing", "fault=none", 600},
}

// watcher is a collector or tool whose overhead is measured. The third side has it, and the other two are stock.
// Probes cost every process something, so two watchers never run at the same time.
type watcher struct {
	name, keys string
	tools      func(pid int) [][]string
}

var watchers = []watcher{
	{name: "default"},
	// A side has a third of the node's time, so this is the default on a node of its own.
	{name: "budget 0.33%", keys: "overhead_budget: 0.33%"},
	{name: "default, with metrics and profiles", keys: everySignal},
	{name: "budget 0.33%, with metrics and profiles", keys: "overhead_budget: 0.33%, " + everySignal},
	{name: "nothing shed", keys: "overhead_budget: 100%"},
	{name: "default and the flight recorder", keys: "recorder: {pids: [PIDS], directory: DIRECTORY}"},
	{name: "no target", keys: fmt.Sprintf("targets: {pids: [%d]}", nobody)},
}

func overhead() error { return compare(watchers) }

func compare(watchers []watcher) error {
	fmt.Printf("CPU per request, service plus collector, and changes in percent: the median of %d rounds (least to most)\n\n", *rounds)
	fmt.Println("| Go service | Watched by | Stock, µs | Added, µs | in the service | CPU | Collector's CPU | p99 | Throughput | Joined to a thread | Stock against stock: CPU | p99 | Throughput |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|--:|")
	for _, w := range workloads {
		for _, watcher := range watchers {
			if !only.MatchString(w.name + ", " + watcher.name) {
				continue
			}
			c := columns{}
			for range *rounds {
				if err := round(w, watcher, c); err != nil {
					return fmt.Errorf("%s, %s: %w", w.name, watcher.name, err)
				}
			}
			fmt.Printf("| %s | %s | %.0f | %.1f | %.1f | %s | %+.0f | %s | %s | %.1f%% | %s | %s | %s |\n", w.name, watcher.name,
				median(c["stock"]), median(c["added"]), median(c["service"]), spread(c["cpu"]), median(c["collector"]), spread(c["p99"]), spread(c["rate"]),
				median(c["joined"]), spread(c["cpu control"]), spread(c["p99 control"]), spread(c["rate control"]))
		}
	}
	return nil
}

// served is a side of the comparison whose program is the Go service.
type served struct {
	side
	url       string
	client    *http.Client
	latencies []float64
	busy      time.Duration
}

func round(w workload, watcher watcher, c columns) (err error) {
	var sides [3]served
	for i := range sides {
		keys := stock
		if i == 2 && watcher.tools == nil {
			keys = watcher.keys
		}
		defer func() { err = errors.Join(err, sides[i].stop()) }()
		if err := sides[i].start(w.query, keys); err != nil {
			return err
		}
	}
	if watcher.tools != nil {
		if err := sides[2].attach(watcher.tools(sides[2].programs[0].Process.Pid)); err != nil {
			return err
		}
	}
	// play returns each side's CPU time once every span has been through.
	play := func(n int) (costs [3]cost, err error) {
		for i := 0; i < n*len(sides) && err == nil; i++ {
			// The order rotates, so that no side always follows the same other side.
			err = sides[(i+i/len(sides))%len(sides)].burst(w.burst)
		}
		time.Sleep(exportDelay + 400*time.Millisecond)
		for i := range sides {
			costs[i] = sides[i].cost()
		}
		return costs, err
	}
	// Metrics and profiles leave every 10 and 15 s, and first read the program's symbols. Their
	// warm-up must take in the first of each, and the measurement several more.
	warm, measured := warmUps, bursts
	if strings.Contains(watcher.keys, everySignal) {
		warm, measured = 2*bursts, 4*bursts
	}
	before, err := play(warm)
	for i := range sides {
		_, failed := sides[i].joined()
		err, sides[i].latencies, sides[i].busy = errors.Join(err, failed), nil, 0
	}
	after, playErr := play(measured)
	if measured > bursts {
		err = errors.Join(err, sides[2].sentEverySignal())
	}
	joined, joinErr := sides[2].joined()
	if err := errors.Join(err, playErr, joinErr, sides[2].toolsRun()); err != nil {
		return err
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
	c.add("joined", joined)
	return nil
}

func (s *served) start(query, keys string) error {
	address := harness.FreeAddress()
	s.url, s.client = "http://"+address+"/work?"+query, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	if err := s.launch([]string{"ADDR=" + address, "SPINS_PER_MS=" + spinsPerMS()}, harness.Path("bin", "gohttp")); err != nil {
		return err
	}
	return errors.Join(s.collect(keys), s.programs[0].AwaitPort(address))
}

func (s *served) burst(requests int) error {
	errs, latencies := make([]error, clients), make([][]float64, clients)
	var wg sync.WaitGroup
	start := time.Now()
	for c := range clients {
		wg.Go(func() {
			for i := 0; i < requests/clients && errs[c] == nil; i++ {
				sent := time.Now()
				errs[c] = s.get()
				latencies[c] = append(latencies[c], float64(time.Since(sent)))
			}
		})
	}
	wg.Wait()
	s.busy, s.latencies = s.busy+time.Since(start), append(s.latencies, slices.Concat(latencies...)...)
	return errors.Join(errs...)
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
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// spinsPerMS is measured once, so that every side does the same work.
var spinsPerMS = sync.OnceValue(func() string { return strconv.Itoa(work.Calibrate()) })
