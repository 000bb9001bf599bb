package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"golang.org/x/sync/errgroup"

	"github.com/underspan/underspan/internal/kernel/probe"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/testbed/internal/harness"
)

const (
	// period is the length of a recording. In its middle, two requests wait for slowFor.
	period, slowFor = time.Second, 300 * time.Millisecond
	warmUp          = 500 * time.Millisecond
	// Each client of the busy service pauses for a millisecond between its requests.
	clients = 6
)

// groups leaves out the syscall probes, which the governor would not keep on such a node.
var groups = slices.DeleteFunc(slices.Clone(probe.Groups), func(g probe.Group) bool { return g.Name == probe.Syscalls.Name })

// shed is what else the governor sheds on such a node. It leaves every slice of a traced thread.
const shed = timeline.ShortSpans | timeline.Untraced | timeline.GoQueues

// recordings are a Go HTTP service when it is quiet and when it is busy, and two threads that wake each other.
type recordings struct{ quiet, busy, pingPong *recording }

// recorder is the programs' client, peer and back end.
type recorder struct {
	service string
	mu      sync.Mutex
	// answers has the root cause of each slow request, and spans the spans of those.
	answers map[pcommon.TraceID]string
	spans   []ptrace.Span
}

func (r *recorder) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodGet {
		time.Sleep(slowFor)
		w.Header().Set("Connection", "close")
		return
	}
	body, readErr := io.ReadAll(request.Body)
	traces, err := new(ptrace.ProtoUnmarshaler).UnmarshalTraces(body)
	if errors.Join(readErr, err) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for span := range explained.Spans(traces) {
		if r.answers[span.TraceID()] != "" {
			r.spans = append(r.spans, span.Clone().Span)
		}
	}
}

func (r *recorder) get(client *http.Client, fault, answer string) error {
	var trace pcommon.TraceID
	_, _ = rand.Read(trace[:]) // never fails
	if answer != "" {
		r.mu.Lock()
		r.answers[trace] = answer
		r.mu.Unlock()
	}
	request, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/work?fault=%s&ms=%d", r.service, fault, slowFor.Milliseconds()), nil)
	if err != nil {
		return err
	}
	request.Header.Set("traceparent", "00-"+trace.String()+"-"+hex.EncodeToString(trace[8:])+"-01")
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close())
}

// slowRequests takes one period, and returns when it began.
func (r *recorder) slowRequests() (time.Time, error) {
	began, client := time.Now(), &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	time.Sleep((period - slowFor) / 2)
	var requests errgroup.Group
	requests.Go(func() error { return r.get(client, "sleep", "sleep") })
	time.Sleep(slowFor / 10)
	requests.Go(func() error { return r.get(client, "peer", "net.peer") })
	err := requests.Wait()
	time.Sleep(period - time.Since(began))
	return began, err
}

// slowRequestsUnderLoad also returns how often the service was switched out in the period.
func (r *recorder) slowRequestsUnderLoad(service *harness.Process) (began time.Time, switches float64, err error) {
	loading, stop := context.WithCancel(context.Background())
	var load errgroup.Group
	for range clients {
		load.Go(func() (err error) {
			for client := (&http.Client{Transport: &http.Transport{}}); loading.Err() == nil && err == nil; time.Sleep(time.Millisecond) {
				err = r.get(client, "none", "")
			}
			return err
		})
	}
	time.Sleep(warmUp)
	before := service.Switches()
	began, err = r.slowRequests()
	switches = service.Switches() - before
	stop()
	return began, switches, errors.Join(err, load.Wait())
}

func recordPrograms() (_ recordings, err error) {
	r := &recorder{service: harness.FreeAddress(), answers: map[pcommon.TraceID]string{}}
	server := httptest.NewServer(r)
	defer server.Close()
	env := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + server.URL, "PEER_URL=" + server.URL, "ADDR=" + r.service, "SPINS_PER_MS=1"}
	service, err := harness.Start(env, harness.Path("bin", "gohttp"))
	if err != nil {
		return recordings{}, err
	}
	stopService := sync.OnceValue(service.Stop)
	defer func() { err = errors.Join(err, stopService()) }()
	paced, err := harness.Start(env, harness.Path("bin", "paced"), "-switches", "20000")
	if err != nil {
		return recordings{}, err
	}
	defer func() { err = errors.Join(err, paced.Stop()) }()
	if err := service.AwaitPort(r.service); err != nil {
		return recordings{}, err
	}
	servicePID, pacedPID := record.PID(service.Process.Pid), record.PID(paced.Process.Pid)
	probes, err := probe.Open(probe.Options{
		Targets: probe.Targets{PIDs: []uint32{uint32(servicePID), uint32(pacedPID)}}, Groups: groups[1:], ReadHeaders: true,
		BufferBytes: 256 << 20, // for the whole recording
	})
	if err != nil {
		return recordings{}, err
	}
	defer func() { err = errors.Join(err, probes.Close()) }()

	var all trace
	time.Sleep(warmUp)
	if err := errors.Join(markTraced(probes, &all), probes.Shed(shed)); err != nil {
		return recordings{}, err
	}
	quiet, quietErr := r.slowRequests()
	busy, switches, busyErr := r.slowRequestsUnderLoad(service)
	err = all.drain(probes)
	if err := errors.Join(quietErr, busyErr, err, stopService()); err != nil { // which sends its last spans
		return recordings{}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	all.answers, all.spans = r.answers, r.spans
	recorded := recordings{all.cut(servicePID, quiet, true), all.cut(servicePID, busy, true), all.cut(pacedPID, quiet, false)}
	recorded.busy.switches = int(switches) // those of sysmon, and brief preemptions, have no record of their own
	return recorded, nil
}

func (t *trace) drain(probes *probe.Probes) error {
	drained, err := probes.Drain(func(c timeline.Chunk) {
		t.wallOffset = c.WallOffset
		for each, rest, err := record.Next(bytes.Clone(c.Records)); err == nil; each, rest, err = record.Next(rest) {
			t.records = append(t.records, each)
		}
	})
	if drained.Lost > 0 {
		return errors.Join(err, fmt.Errorf("%d records were lost", drained.Lost))
	}
	return err
}

// markTraced tells the probes that all targets send spans, as the processor would.
func markTraced(probes *probe.Probes, t *trace) error {
	err := t.drain(probes)
	for _, r := range t.records {
		if r.Type() == record.TypeTask {
			err = errors.Join(err, probes.Traced(r.PID(), record.Task{Record: r}.Started()))
		}
	}
	return err
}
