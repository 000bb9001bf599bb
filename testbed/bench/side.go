package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// side is one side of a comparison: some programs, and the collector that they send to.
type side struct {
	programs  []*harness.Process
	collector *harness.Process
	// tools are other agents that watch the programs.
	tools    []*harness.Process
	profiler *harness.Process
	otlp     string
	// protocol is the one in which the programs send OTLP: "grpc", or "" for HTTP.
	protocol string
	control  string // the directory of its socket
}

func (s *side) launch(env []string, command ...string) error {
	if s.otlp == "" {
		s.otlp = harness.FreeAddress()
	}
	env = append(env, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+s.otlp)
	p, err := harness.Start(env, command...)
	if err == nil {
		s.programs = append(s.programs, p)
	}
	return err
}

// stock stands for a collector without our components, where the receiver's keys go.
const stock = "stock"

// everySignal, among the receiver's keys, also adds pipelines of metrics and profiles.
const everySignal = "profiles: {enabled: true}"

// nobody is a pid that no process has.
const nobody = 1 << 22

// collect starts the collector. Its targets are the programs, unless keys name others.
func (s *side) collect(keys string) (err error) {
	pipeline := "receivers: [otlp, ebpf], processors: [causal, batch]"
	if keys == stock {
		keys, pipeline = "", "receivers: [otlp], processors: [batch]"
	}
	command, others := []string{cmp.Or(*binary, harness.Underspan())}, ""
	if strings.Contains(keys, everySignal) {
		command = append(command, "--feature-gates=service.profilesSupport")
		others = ", metrics: {receivers: [ebpf], exporters: [otlp_http]}, profiles: {receivers: [ebpf], exporters: [otlp_http]}"
	}
	pids := fmt.Sprint(nobody)
	for _, p := range s.programs {
		pids += fmt.Sprint(", ", p.Process.Pid)
	}
	if !strings.Contains(keys, "targets") {
		keys = "targets: {pids: [" + pids + "]}, " + keys
	}
	if s.otlp == "" {
		s.otlp = harness.FreeAddress()
	}
	s.control, err = os.MkdirTemp("", "underspan-")
	if err != nil {
		return err
	}
	keys = strings.NewReplacer("PIDS", pids, "DIRECTORY", s.control).Replace(keys)
	// Spans leave by OTLP, as in production, so that the attributes we add are paid for.
	s.collector, err = harness.StartCollector(fmt.Sprintf(`
receivers:
  otlp: {protocols: {%s: {endpoint: %q}}}
  ebpf: {control: {directory: %q}, %s}
processors: {causal: {}, batch: {}}
exporters: {otlp_http: {endpoint: %q}}
service: {pipelines: {traces: {%s, exporters: [otlp_http]}%s}}`, cmp.Or(s.protocol, "http"), s.otlp, s.control, keys, backEnd().URL+"/"+s.otlp, pipeline, others), command...)
	return err
}

// worker is the process of the side's first program that does its work: the last that it forked, or else its own.
func (s *side) worker() int {
	pids := s.programs[0].PIDs()
	return pids[len(pids)-1]
}

// record samples the stacks of the side's first program and its collector into a file, until the side stops.
func (s *side) record(file string) error {
	pids := fmt.Sprintf("%d,%d", s.worker(), s.collector.Process.Pid)
	p, err := harness.Start(nil, "perf", "record", "-q", "-g", "-F", "2000", "-o", file, "-p", pids)
	if err == nil {
		s.profiler = p
	}
	return err
}

func (s *side) stop() (err error) {
	s.stopTools()
	for _, p := range s.programs {
		err = errors.Join(err, p.Stop())
	}
	return errors.Join(err, s.stopCollector())
}

func (s *side) stopTools() {
	for _, p := range append(s.tools, s.profiler) {
		if p != nil {
			_ = p.Process.Signal(os.Interrupt) // on which they print what they have, and end
			_ = p.Wait()
		}
	}
	s.tools, s.profiler = nil, nil
}

func (s *side) stopCollector() (err error) {
	if s.collector != nil {
		err = s.collector.Stop()
	}
	s.collector = nil
	return errors.Join(err, os.RemoveAll(s.control))
}

// cost is CPU time, in microseconds.
type cost struct{ programs, collector, tools float64 }

func (c cost) total() float64 { return c.programs + c.collector + c.tools }

func (s *side) cost() cost { return cost{cpuOf(s.programs...), cpuOf(s.collector), cpuOf(s.tools...)} }

// since returns the cost since an earlier reading, divided by n.
func (c cost) since(before cost, n float64) cost {
	return cost{(c.programs - before.programs) / n, (c.collector - before.collector) / n, (c.tools - before.tools) / n}
}

func cpuOf(processes ...*harness.Process) (sum float64) {
	for _, p := range processes {
		sum += float64(p.CPU()) / float64(time.Microsecond)
	}
	return sum
}

// sink takes OTLP. It keeps the latest bodies of each side unread, so that reading
// them disturbs no measurement.
type sink struct {
	*httptest.Server
	mu     sync.Mutex
	bodies map[string][][]byte
}

const keptBodies = 400

var backEnd = sync.OnceValue(func() *sink {
	s := &sink{bodies: map[string][][]byte{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		kept := s.bodies[r.URL.Path]
		s.bodies[r.URL.Path] = append(kept[max(0, len(kept)-keptBodies):], body)
	}))
	return s
})

// sentEverySignal fails unless metrics and profiles have left three times, which a
// profiler that the governor keeps shed would not do.
func (s *side) sentEverySignal() error {
	b := backEnd()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, signal := range []string{"v1/metrics", "v1development/profiles"} {
		if sent := len(b.bodies["/"+s.otlp+"/"+signal]); sent < 3 {
			return fmt.Errorf("%s got %d requests", signal, sent)
		}
	}
	return nil
}

// spans returns those that the side has exported since the last call: the latest keptBodies requests' worth.
func (s *side) spans() (spans []explained.Span, err error) {
	b, path := backEnd(), "/"+s.otlp+"/v1/traces"
	b.mu.Lock()
	bodies := b.bodies[path]
	delete(b.bodies, path)
	b.mu.Unlock()
	for _, body := range bodies {
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		plain, readErr := io.ReadAll(unzipped)
		traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(plain)
		if err := errors.Join(readErr, err); err != nil {
			return nil, err
		}
		spans = slices.AppendSeq(spans, explained.Spans(traces))
	}
	return spans, nil
}

// joined returns the percentage of spans that were joined to a thread. It goes by the smallest sample that any
// span was in, since no other healthy span says so.
func joined(spans []explained.Span) float64 {
	every := uint16(attr.SampleEvery)
	for _, span := range spans {
		for every < attr.MaxSampleEvery && float64(every) < span.Number(attr.Sample) {
			every *= 2
		}
	}
	var all, joined float64
	for _, span := range spans {
		if span.IsKernel || !attr.IsOneIn(every, span.TraceID()) {
			continue
		}
		all++
		if method := span.Text(attr.Join); method != "" && method != "none" && method != "process" {
			joined++
		}
	}
	return 100 * joined / max(1, all)
}

func sum(values []float64) (total float64) {
	for _, v := range values {
		total += v
	}
	return total
}

func mean(values []float64) float64 { return sum(values) / float64(len(values)) }

func median(values []float64) float64 { return quantile(values, 0.5) }

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

func spread(values []float64) string { return spreadAround(median, values) }

func spreadAround(middle func([]float64) float64, values []float64) string {
	return fmt.Sprintf("%+.1f (%+.1f to %+.1f)", middle(values), slices.Min(values), slices.Max(values))
}

// change returns the change from a base, in percent.
func change(value, base float64) float64 { return 100 * (value/base - 1) }

// columns collects each figure's value in every round.
type columns map[string][]float64

func (c columns) add(name string, value float64) { c[name] = append(c[name], value) }
