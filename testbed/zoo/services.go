package zoo

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Service is one of testbed/services, and how it is run.
type Service struct {
	Name    string
	program string
	// Waits are the faults that it can suffer, beside "cpu".
	Waits []string
	// Config is a file for `underspan run --config`, or "".
	Config               string
	tls, grpc, contained bool
}

var (
	threadWaits = []string{"sleep", "peer", "flock", "pipe"}
	loopWaits   = []string{"sleep", "peer"}

	// Answers gives the root cause of each fault.
	Answers = map[string]cause.Cause{
		"sleep": cause.Sleep, "peer": cause.NetPeer, "flock": cause.LockFile, "pipe": cause.PipeBackpressure, "cpu": cause.CPUUser,
	}
)

// Services are each runtime's usual stack, with its stock instrumentation.
var Services = []Service{
	{Name: "Go net/http", program: "gohttp", Waits: threadWaits},
	{Name: "Go net/http, TLS", program: "gohttp", Waits: threadWaits, tls: true},
	{Name: "Go gRPC", program: "gogrpc", Waits: threadWaits, grpc: true},
	{Name: "Java, thread pool", program: "java", Waits: threadWaits},
	{Name: "Node http", program: "node", Waits: loopWaits},
	{Name: "Flask, gunicorn", program: "flask", Waits: threadWaits},
	{Name: "Flask, gunicorn, runc", program: "flask", Waits: threadWaits, contained: true},
	{Name: "FastAPI, uvicorn", program: "fastapi", Waits: loopWaits},
}

// VirtualThreads is the Java service on virtual threads. It needs a newer Java than the others. A wait for
// a file lock or a pipe would keep its carrier, and so hold up the other requests as it would on a loop.
var VirtualThreads = Service{Name: "Java, virtual threads", program: "java-virtual", Waits: loopWaits}

// Concurrency is the number of requests in a wave.
const Concurrency = 32

// Running is a service under `underspan run`.
type Running struct {
	// Container is the id of the service's container, or "".
	Container string

	*Client
	process *harness.Process
	dir     string
}

// Start starts the service under `underspan run`, and returns when it has warmed up.
func (s Service) Start() (r *Running, err error) {
	r = &Running{}
	r.dir, err = os.MkdirTemp("", "underspan-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_, stopErr := r.Stop()
			r, err = nil, errors.Join(err, stopErr)
		}
	}()
	r.Client, err = NewClient(s, r.dir)
	if err != nil {
		return r, err
	}
	env, command := append(r.Env(), "OTEL_SERVICE_NAME="+s.program), []string{harness.Path("bin", s.program)}
	if s.program != "gohttp" && s.program != "gogrpc" {
		command = []string{harness.Path("testbed", "services", "start"), s.program, harness.Path(".tools")}
	}
	if s.contained {
		command, r.Container, err = harness.Container(filepath.Join(r.dir, "bundle"), env, command...)
		if err != nil {
			return r, err
		}
	}
	run := []string{harness.Underspan(), "run", "--out", filepath.Join(r.dir, "spans.jsonl")}
	if s.Config != "" {
		run = append(run, "--config", s.Config)
	}
	if s.grpc {
		run = append(run, "--protocol", "grpc")
	}
	r.process, err = harness.Start(env, append(append(run, "--"), command...)...)
	if err != nil {
		return r, err
	}
	if err := r.process.AwaitPort(r.Address); err != nil {
		return r, err
	}
	// Connections, threads, lazy imports and the JIT would be causes of their own.
	for range 6 {
		if _, err := r.Wave(s.mix(rand.New(rand.NewPCG(0, 0)), 30, 5)); err != nil {
			return r, err
		}
	}
	return r, nil
}

// Stop ends the service and its collector, and returns every span.
func (r *Running) Stop() (spans []explained.Span, err error) {
	if r.Client != nil {
		r.Close()
	}
	if r.process != nil {
		err = r.process.Stop()
		if err == nil {
			spans, err = harness.ReadSpans(filepath.Join(r.dir, "spans.jsonl"))
		}
	}
	return spans, errors.Join(err, os.RemoveAll(r.dir))
}

// Request is a request to a service, with the fault that it is to suffer.
type Request struct {
	Fault string
	Lasts time.Duration
	// After is how long after the wave's start it is sent.
	After time.Duration
}

// mix returns the requests of one wave. Only one of them computes, since two would be each other's cause.
func (s Service) mix(random *rand.Rand, waitMS, cpuMS int) []Request {
	wave := make([]Request, Concurrency)
	for i := range wave {
		ms := waitMS + random.IntN(3)*waitMS/4
		wave[i] = Request{Fault: s.Waits[random.IntN(len(s.Waits))], Lasts: time.Duration(ms) * time.Millisecond}
	}
	wave[random.IntN(len(wave))] = Request{Fault: "cpu", Lasts: time.Duration(cpuMS) * time.Millisecond}
	return wave
}

// Wave sends requests all at once, and returns their trace ids.
func (r *Running) Wave(requests []Request) ([]pcommon.TraceID, error) {
	ctx, cancel := context.WithTimeout(context.Background(), harness.MaxWait)
	defer cancel()
	traces, errs := make([]pcommon.TraceID, len(requests)), make([]error, len(requests))
	var wg sync.WaitGroup
	for i, request := range requests {
		wg.Go(func() {
			time.Sleep(request.After)
			traces[i], errs[i] = r.Send(ctx, request)
		})
	}
	wg.Wait()
	return traces, errors.Join(errs...)
}

// Score counts the verdicts on slow spans.
type Score struct {
	Right, Unknown, Wrong int
	// Outweighed counts the spans that are not scored, because something else
	// cost them about as much as their fault.
	Outweighed int
	// Misses are the spans that did not get their cause.
	Misses []Miss
	// Confidences pairs each named cause's confidence with whether it was right.
	Confidences []Confidence
}

// Miss is a span with the fault that it had.
type Miss struct {
	Fault string
	explained.Span
}

// Confidence is a verdict's confidence, with whether the verdict was right.
type Confidence struct {
	Claimed float64
	Right   bool
}

// Total is the number of spans.
func (s Score) Total() int { return s.Right + s.Unknown + s.Wrong }

// Describe shows the first misses, for a failing test.
func (s Score) Describe() (text string) {
	for _, miss := range s.Misses[:min(10, len(s.Misses))] {
		text += miss.Fault + ": " + harness.Describe(miss.Span)
	}
	return text
}

// The shortest and longest faults of a measurement, in milliseconds. A span counts as slow from half of the
// shortest.
const waitMS, cpuMS = 240, 80

// Measure sends waves of mixed faults, and scores the slow spans of those traces.
func (s Service) Measure(waves int, seed uint64) (Score, error) {
	spans, faults, err := s.Exercise(waves, seed)
	if err != nil {
		return Score{}, err
	}
	return ScoreOf(spans, faults)
}

// Exercise sends waves of mixed faults. It returns every span, and the request of each of those traces.
func (s Service) Exercise(waves int, seed uint64) ([]explained.Span, map[pcommon.TraceID]Request, error) {
	r, err := s.Start()
	if err != nil {
		return nil, nil, err
	}
	random, faults := rand.New(rand.NewPCG(seed, 1)), map[pcommon.TraceID]Request{}
	for i := 0; i < waves && err == nil; i++ {
		wave := s.mix(random, waitMS, cpuMS)
		var traces []pcommon.TraceID
		traces, err = r.Wave(wave)
		for j, trace := range traces {
			faults[trace] = wave[j]
		}
	}
	spans, stopErr := r.Stop()
	return spans, faults, errors.Join(err, stopErr)
}

// ScoreOf scores the slow spans of the traces whose faults are given.
func ScoreOf(spans []explained.Span, faults map[pcommon.TraceID]Request) (score Score, err error) {
	for _, span := range spans {
		if request, ours := faults[span.TraceID()]; ours && !span.IsKernel && span.Duration() >= request.Lasts/2 {
			// A span that something else, such as the JIT, the GIL or a queue, delayed about as long as its fault has no known answer.
			if span.Duration()+time.Duration(span.Number(attr.Queued)*float64(time.Millisecond)) > request.Lasts*9/5 {
				score.Outweighed++
			} else {
				score.add(Miss{request.Fault, span})
			}
		}
	}
	if score.Total() < len(faults)/2 {
		err = fmt.Errorf("%d requests gave only %d slow spans", len(faults), score.Total())
	}
	return score, err
}

func (s *Score) add(m Miss) {
	got := m.Text(attr.RootCause)
	right := got == Answers[m.Fault].String()
	switch {
	case right:
		s.Right++
	case got == "" || got == cause.Unknown.String():
		s.Unknown, s.Misses = s.Unknown+1, append(s.Misses, m)
		return
	default:
		s.Wrong, s.Misses = s.Wrong+1, append(s.Misses, m)
	}
	s.Confidences = append(s.Confidences, Confidence{m.Number(attr.Confidence), right})
}

// HasVirtualThreads reports whether make has provided a Java that has virtual threads.
func HasVirtualThreads() bool {
	_, err := os.Stat(newerJava())
	return err == nil
}

func newerJava() string { return harness.Path(".tools", "newer", "java") }
