package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/work"
)

// One side after the other is too noisy to resolve a few percent. So all sides
// stay up, and take short bursts in turn.
const (
	bursts  = 40
	clients = 4
)

var workloads = []struct {
	name, query string
	burst       int
}{
	{"1 ms of CPU a request", "fault=cpu&ms=1", 100},
	{"does nothing", "fault=none", 600},
}

// variants are the receiver's settings. Probes tax every process, so two variants
// never run at the same time.
var variants = []struct{ name, probes string }{
	{"default", "{}"},
	{"syscall probes off", "{syscalls: {enabled: false}}"},
}

func overhead() error {
	fmt.Printf("CPU per request in µs, service plus collector: the median of %d rounds (least to most)\n\n", *rounds)
	fmt.Println("| Go service | Probes | Stock collector | Added | Added, % | of which in the service | Stock against stock, % |\n|---|---|--:|--:|--:|--:|--:|")
	for _, w := range workloads {
		for _, v := range variants {
			var stock, added, percent, inService, control []float64
			for range *rounds {
				costs, err := round(w.query, w.burst, v.probes)
				if err != nil {
					return err
				}
				a, b, ours := costs[0], costs[1], costs[2]
				base := (a.total() + b.total()) / 2
				stock, added = append(stock, base), append(added, ours.total()-base)
				percent, control = append(percent, 100*(ours.total()/base-1)), append(control, 100*(b.total()/a.total()-1))
				inService = append(inService, ours.service-(a.service+b.service)/2)
			}
			fmt.Printf("| %s | %s | %.0f | %s | %s | %.1f | %s |\n", w.name, v.name, median(stock), spread(added), spread(percent), median(inService), spread(control))
		}
	}
	return tax()
}

// cost is CPU time per request, in microseconds.
type cost struct{ service, collector float64 }

func (c cost) total() float64 { return c.service + c.collector }

type side struct {
	service, collector *harness.Process
	url                string
	client             *http.Client
}

// round returns the costs of two stock sides and of ours.
func round(query string, burst int, probes string) (costs [3]cost, err error) {
	var sides [3]*side
	for i, probes := range []string{"", "", probes} {
		sides[i] = &side{}
		defer func() { err = errors.Join(err, sides[i].stop()) }()
		if err := errors.Join(sides[i].start(query, probes), sides[i].burst(burst)); err != nil {
			return costs, err
		}
	}
	read := func(sign float64) {
		time.Sleep(3 * exportDelay) // until every span has been through
		for i, s := range sides {
			costs[i].service += sign * cpuOf(s.service) / float64(bursts*burst)
			costs[i].collector += sign * cpuOf(s.collector) / float64(bursts*burst)
		}
	}
	read(-1)
	for i := range bursts * len(sides) {
		// The order turns, so that no side always follows the same other.
		if err := sides[(i+i/len(sides))%len(sides)].burst(burst); err != nil {
			return costs, err
		}
	}
	read(+1)
	return costs, nil
}

// The SDK exports at this interval, or sooner when it has 512 spans.
const exportDelay = time.Second

// start takes the probes of the ebpf receiver, or "" for a collector without it.
func (s *side) start(query, probes string) (err error) {
	address, otlp := harness.FreeAddress(), harness.FreeAddress()
	s.url, s.client = "http://"+address+"/work?"+query, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	s.service, err = harness.Start([]string{
		"ADDR=" + address, "OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp, fmt.Sprint("OTEL_BSP_SCHEDULE_DELAY=", exportDelay.Milliseconds()),
		"SPINS_PER_MS=" + spinsPerMS(),
	}, harness.Path("bin", "gohttp"))
	if err != nil {
		return err
	}
	pipeline := "receivers: [otlp], processors: [batch]"
	if probes != "" {
		pipeline = "receivers: [otlp, ebpf], processors: [causal, batch]"
	}
	// Spans leave by OTLP, as in production, so that the attributes we add are paid for.
	s.collector, err = harness.StartCollector(fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf: {targets: {pids: [%d]}, probes: %s}
processors: {causal: {}, batch: {}}
exporters: {otlp_http: {endpoint: %q}}
service: {pipelines: {traces: {%s, exporters: [otlp_http]}}}`, otlp, s.service.Process.Pid, probes, backEnd(), pipeline), harness.Underspan())
	return errors.Join(err, s.service.AwaitPort(address))
}

func (s *side) stop() (err error) {
	for _, p := range []*harness.Process{s.service, s.collector} {
		if p != nil {
			err = errors.Join(err, p.Stop())
		}
	}
	return err
}

func (s *side) burst(requests int) error {
	errs := make([]error, clients)
	var wg sync.WaitGroup
	for c := range clients {
		wg.Go(func() {
			for i := 0; i < requests/clients && errs[c] == nil; i++ {
				errs[c] = s.get()
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (s *side) get() error {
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

// backEnd takes OTLP and drops it, in this process.
var backEnd = sync.OnceValue(func() string {
	return httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })).URL
})

// spinsPerMS is measured once, so that every side does the same work.
var spinsPerMS = sync.OnceValue(func() string { return strconv.Itoa(work.Calibrate()) })

// cpuOf is the CPU time of a process's threads, in microseconds.
func cpuOf(p *harness.Process) (sum float64) {
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.Process.Pid))
	for _, file := range files {
		var ns float64
		text, _ := os.ReadFile(file) // a thread may have ended
		_, _ = fmt.Sscan(string(text), &ns)
		sum += ns / 1000
	}
	return sum
}

// tax measures what the probes cost a process that is no target: this one. The
// stock sides above pay it too, so it comes on top of what they show.
func tax() error {
	fmt.Println("\n| Probes | A syscall of an unwatched process, ns | Added |\n|---|--:|--:|")
	for _, v := range variants {
		var bare, added []float64
		for range *rounds {
			before := syscallCost()
			s := &side{}
			err := s.start("", v.probes)
			during := syscallCost()
			if err := errors.Join(err, s.stop()); err != nil {
				return err
			}
			base := (before + syscallCost()) / 2
			bare, added = append(bare, base), append(added, during-base)
		}
		fmt.Printf("| %s | %.0f | %s |\n", v.name, median(bare), spread(added))
	}
	return nil
}

func syscallCost() float64 {
	const calls = 20_000
	var tries []float64
	for range 25 {
		start := time.Now()
		for range calls {
			unix.Getppid()
		}
		tries = append(tries, float64(time.Since(start))/calls)
	}
	return median(tries)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func spread(values []float64) string {
	return fmt.Sprintf("%+.1f (%+.1f to %+.1f)", median(values), slices.Min(values), slices.Max(values))
}
