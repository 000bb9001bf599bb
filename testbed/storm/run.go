package storm

import (
	"errors"
	"os"
	"strconv"
	"time"

	"github.com/prometheus/procfs"

	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/testbed/internal/fault"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// Storm is a load on a service, and the conditions in which its spans are collected.
type Storm struct {
	Name    string
	Service Service
	Handler Handler
	Load
	Pipeline Pipeline
	// WatchUpstream makes the upstream a target too.
	WatchUpstream bool
	// The back end answers nothing for StallFor, from StallAfter into the load.
	StallAfter, StallFor time.Duration
	// Quota is the CPU time that the collector may use in each 100 ms. Zero means any.
	Quota time.Duration
}

// Open is the number of requests that are open at a time, while the service keeps up.
func (s Storm) Open() int {
	return max(s.Burst, int(float64(s.Rate)*s.Handler.lasts.Seconds()+0.5))
}

// Spans returns the number of spans that the service makes in the storm.
func (s Storm) Spans() int { return s.Requests() * (s.Service.serverSpans + s.Handler.spans) }

// Answers are the true root causes of a slow request.
func (s Storm) Answers() []cause.Cause {
	if s.WatchUpstream {
		return []cause.Cause{s.Handler.answer, cause.Sleep} // a chain may go on into the upstream's timer
	}
	return []cause.Cause{s.Handler.answer}
}

// Result is what came of a storm.
type Result struct {
	Received
	// Took is the time from the first request to the last answer.
	Took time.Duration
	// CPU is the collector's, from the first request until the last span arrived.
	// ServiceCPU is the service's during the load, and includes the probes that ran in it.
	CPU, ServiceCPU time.Duration
	// PeakMemory is the most that the collector had resident, in bytes.
	PeakMemory int
	// Log is what the service and the collector wrote.
	Log string
}

// Run starts fresh processes, and sends the storm through a collector. It fails unless every request is answered.
func (s Storm) Run(c Collector) (result Result, err error) {
	dir, err := os.MkdirTemp("", "underspan-")
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	back, err := startBackEnd(nil)
	if err != nil {
		return result, err
	}
	defer func() { result.Received = back.stop() }()

	upstreamAddress := harness.FreeAddress()
	upstream, err := harness.Start([]string{"ADDR=" + upstreamAddress}, harness.Path("bin", "upstream"))
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, upstream.Stop()) }()
	address, otlp := harness.FreeAddress(), receiver{harness.FreeAddress(), harness.FreeAddress()}
	maxOpen := s.Open()*5/4 + 16
	service, err := s.Service.start([]string{"ADDR=" + address, "PEER_URL=http://" + upstreamAddress}, otlp, maxOpen)
	if err != nil {
		return result, err
	}
	defer func() {
		_ = service.Stop() // it fails if its last export does, which the count of spans shows
		result.Log = service.Output() + result.Log
	}()
	if err := errors.Join(upstream.AwaitPort(upstreamAddress), service.AwaitPort(address)); err != nil {
		return result, err
	}

	targets := []int{service.Process.Pid}
	if s.WatchUpstream {
		targets = append(targets, upstream.Process.Pid)
	}
	collector, err := c.start(s.Pipeline, otlp, back.address, dir, targets)
	if collector != nil {
		defer func() {
			err = errors.Join(err, collector.Stop())
			result.Log = collector.Output()
		}()
	}
	if err != nil {
		return result, err
	}
	if s.Quota > 0 {
		group, quotaErr := fault.Quota(s.Quota, 100*time.Millisecond)
		if quotaErr != nil {
			return result, quotaErr
		}
		defer func() { err = errors.Join(err, group.Close()) }()
		if err := group.Add(collector.Process.Pid); err != nil {
			return result, err
		}
	}
	if c.Perf != "" {
		perf, perfErr := harness.Start(nil, "perf", "record", "-g", "-F", "499", "-o", c.Perf, "-p", strconv.Itoa(collector.Process.Pid))
		if perfErr != nil {
			return result, perfErr
		}
		defer func() { err = errors.Join(err, perf.Stop()) }()
	}
	return s.measure(service, collector, back, func() error { return s.send(address, s.Handler.path(), maxOpen) })
}

func (s Storm) measure(service, collector *harness.Process, back *backEnd, load func() error) (result Result, err error) {
	usageOf := func(p *harness.Process) usage {
		u, readErr := readUsage(p.Process.Pid)
		err = errors.Join(err, readErr)
		return u
	}
	serviceBefore, collectorBefore, began := usageOf(service), usageOf(collector), time.Now()
	back.stall(s.StallAfter, s.StallFor)
	if err := load(); err != nil {
		return result, err
	}
	result.Took = time.Since(began)
	result.ServiceCPU = usageOf(service).cpu - serviceBefore.cpu
	time.Sleep(200 * time.Millisecond) // a server span ends after its answer has left
	_ = service.Stop()                 // on which its SDK exports what it holds
	back.await(s.Spans())
	after := usageOf(collector)
	result.CPU, result.PeakMemory = after.cpu-collectorBefore.cpu, after.peakMemory
	return result, err
}

type usage struct {
	cpu        time.Duration
	peakMemory int
}

func readUsage(pid int) (usage, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}, err
	}
	stat, statErr := process.Stat()
	status, err := process.NewStatus()
	return usage{time.Duration(stat.CPUTime() * float64(time.Second)), int(status.VmHWM)}, errors.Join(statErr, err)
}
