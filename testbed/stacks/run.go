package stacks

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Options say what is run, and how.
type Options struct {
	Stacks    []Stack
	Incidents []Incident
	// Collector is the collector's program. The default is the core flavour.
	Collector string
	// Save, unless it is empty, is a directory that gets a [Take] of each stack. Each stack then has a collector of its
	// own, since a timeline can be read only from its start.
	Save string
	// Progress gets a line for each life of a service. It may be nil.
	Progress io.Writer
}

// Truth is what the harness knows of a stack's run, with no help from the collector.
type Truth struct {
	Stack string
	// Generator is the comm of the process that sent the requests.
	Generator string
	// PIDs gives the process that served requests, by service.name.
	PIDs map[string]int
	// Workers are the children of a pre-fork server.
	Workers []int
	// Busy has each incident that applied, with the share of the machine's CPUs that was in use meanwhile.
	Busy     map[string]float64
	Requests []Request
}

// Outcome is a stack's truth, with its spans as the collector left them.
type Outcome struct {
	Truth
	Spans []explained.Span
}

// Run puts the stacks through the incidents, one at a time. It needs root. If a stack fails, the others still run.
func Run(o Options) (outcomes []Outcome, err error) {
	if o.Save == "" {
		return runBesideCollector(o)
	}
	for _, s := range o.Stacks {
		one := o
		one.Stacks = []Stack{s}
		outcome, failure := runBesideCollector(one)
		outcomes, err = append(outcomes, outcome...), errors.Join(err, failure)
	}
	return outcomes, err
}

func runBesideCollector(o Options) (outcomes []Outcome, err error) {
	f, err := startFixtures()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.close()) }()
	otlp, targets := harness.FreeAddress(), slices.Clone(f.processes)
	lives := make([][]*life, len(o.Stacks))
	for i, s := range o.Stacks {
		lives[i] = livesOf(s, o.Incidents)
		for _, l := range lives[i] {
			if err := l.prepare(f, otlp); err != nil {
				return nil, err
			}
			defer func() { _ = l.process.Stop() }() // ends a life that never began
			targets = append(targets, l.process)
		}
	}
	collector, err := harness.StartCollector(collectorConfig(f, otlp, targets, o.Save != ""), cmp.Or(o.Collector, harness.Underspan()))
	if err != nil {
		if collector != nil {
			_ = collector.Stop() // its failure is already in err
		}
		return nil, err
	}
	var failures error
	for i, s := range o.Stacks {
		truth, err := observe(s, lives[i], f, cmp.Or(o.Progress, io.Discard))
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", s.Name, err))
		} else if len(lives[i]) > 0 {
			outcomes = append(outcomes, Outcome{Truth: truth})
		}
	}
	if err := collector.Stop(); err != nil {
		return nil, errors.Join(failures, err)
	}
	return outcomes, errors.Join(failures, collect(outcomes, f, o.Save))
}

const explainedFile, rawFile = "explained.otlp", "raw.otlp"

// collectorConfig leaves the receiver and the processor on their defaults, but for the targets.
func collectorConfig(f *fixtures, otlp string, targets []*harness.Process, keepsRaw bool) string {
	var pids []string
	for _, p := range targets {
		pids = append(pids, fmt.Sprint(p.Process.Pid))
	}
	config := `
receivers:
  otlp: {protocols: {http: {endpoint: "` + otlp + `"}}}
  ebpf: {targets: {pids: [` + strings.Join(pids, ", ") + `]}}
processors: {causal: {}}
exporters:
  file: {format: proto, path: "` + f.path(explainedFile) + `"}
  file/raw: {format: proto, path: "` + f.path(rawFile) + `"}
service:
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [file]}
`
	if keepsRaw {
		config += "    traces/raw: {receivers: [otlp, ebpf], exporters: [file/raw]}\n"
	}
	return config
}

// observe takes a stack through its lives.
func observe(s Stack, lives []*life, f *fixtures, progress io.Writer) (Truth, error) {
	comm, err := os.ReadFile("/proc/self/comm")
	truth := Truth{Stack: s.Name, Generator: strings.TrimSpace(string(comm)), PIDs: map[string]int{}, Busy: map[string]float64{}}
	for i := 0; i < len(lives) && err == nil; i++ {
		l, began := lives[i], time.Now()
		ld := newLoad(l, f)
		err = live(ld, &truth)
		ld.close()
		err = errors.Join(err, l.process.Stop())
		truth.Requests = append(truth.Requests, ld.requests...)
		fmt.Fprintf(progress, "%s: %d incidents, %d requests, %s\n", l.service, len(l.incidents), len(ld.requests), time.Since(began).Round(time.Second))
	}
	return truth, err
}

func live(ld *load, truth *Truth) (err error) {
	l := ld.life
	if err := l.begin(ld.isReady); err != nil {
		return err
	}
	ld.warmUp()
	for _, in := range l.incidents {
		before, errBefore := readTicks()
		applies := ld.suffer(in)
		after, errAfter := readTicks()
		if err := errors.Join(errBefore, errAfter); err != nil {
			return err
		}
		if applies {
			truth.Busy[in.Name] = after.busySince(before)
		}
	}
	var workers []int
	truth.PIDs[l.service], workers, err = l.servingPIDs()
	truth.Workers = append(truth.Workers, workers...)
	return err
}

// collect gives each outcome its spans, and saves the takes if there is a directory for them.
func collect(outcomes []Outcome, f *fixtures, takes string) error {
	batches, err := readBatches(f.path(explainedFile))
	if err != nil {
		return err
	}
	for i := range outcomes {
		outcomes[i].Spans = spansOf(batches, outcomes[i].Truth)
		if takes == "" {
			continue
		}
		raw, err := readBatches(f.path(rawFile))
		if err != nil {
			return err
		}
		take, err := newTake(outcomes[i].Truth, raw)
		if err == nil {
			err = take.Save(takes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func spansOf(batches []ptrace.Traces, truth Truth) (spans []explained.Span) {
	for _, batch := range batches {
		for span := range explained.Spans(batch) {
			if _, ours := truth.PIDs[span.Service]; ours {
				spans = append(spans, span)
			}
		}
	}
	return spans
}

// readBatches reads what a file exporter wrote in the format proto: each message after its length in four bytes.
func readBatches(path string) (batches []ptrace.Traces, err error) {
	data, err := os.ReadFile(path)
	for err == nil && len(data) > 0 {
		if len(data) < 4 || len(data)-4 < int(binary.BigEndian.Uint32(data)) {
			return nil, fmt.Errorf("%s: %w", path, io.ErrUnexpectedEOF)
		}
		end := 4 + binary.BigEndian.Uint32(data)
		var batch ptrace.Traces
		batch, err = new(ptrace.ProtoUnmarshaler).UnmarshalTraces(data[4:end])
		batches, data = append(batches, batch), data[end:]
	}
	return batches, err
}
