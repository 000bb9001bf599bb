package storm

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

// Neighbour is a service on a busy node that gets a few slow requests a second.
type Neighbour struct {
	Service
	// ExportEvery lengthens the SDK's batching, so that spans arrive up to so late. Zero leaves the SDK's default.
	ExportEvery time.Duration
	// isFlatOut is set if it also gets as many quick requests as it can answer.
	isFlatOut bool
}

func (n Neighbour) String() string {
	switch {
	case n.isFlatOut:
		return n.Name + ", flat out"
	case n.ExportEvery > 0:
		return fmt.Sprintf("%s, exports every %s", n.Name, n.ExportEvery)
	}
	return n.Name
}

// faults are the waits that the service can suffer. An event loop has no thread to block.
func (n Neighbour) faults() []string {
	if n.Service == Node || n.Service == FastAPI {
		return []string{"sleep", "peer"}
	}
	return []string{"sleep", "peer", "flock", "pipe"}
}

// SlowRequest is the length of the slow requests that are no stalls.
const SlowRequest = 400 * time.Millisecond

// caller sends a running neighbour its slow requests.
type caller struct {
	Neighbour
	client  *zoo.Client
	process *harness.Process

	mu   sync.Mutex
	sent map[pcommon.TraceID]zoo.Request
	err  error
}

func (n Neighbour) start(to receiver, dir string) (*caller, error) {
	client, err := zoo.NewClient(zoo.Service{}, dir)
	if err != nil {
		return nil, err
	}
	env := client.Env()
	if n.ExportEvery > 0 {
		env = append(env, fmt.Sprint("OTEL_BSP_SCHEDULE_DELAY=", n.ExportEvery.Milliseconds())) // this case is about lateness
	}
	process, err := n.Service.start(env, to, zoo.Concurrency)
	if err != nil {
		client.Close()
		return nil, err
	}
	return &caller{Neighbour: n, client: client, process: process, sent: map[pcommon.TraceID]zoo.Request{}}, nil
}

// call sends requests of one length, with every fault at once. It repeats them as often as fits in a time.
func (c *caller) call(wg *sync.WaitGroup, lasts, within time.Duration) {
	for i, fault := range c.faults() {
		wg.Go(func() {
			time.Sleep(time.Duration(i) * SlowRequest / 4)
			for range within / lasts {
				c.send(zoo.Request{Fault: fault, Lasts: lasts})
			}
		})
	}
}

func (c *caller) send(request zoo.Request) {
	ctx, cancel := context.WithTimeout(context.Background(), request.Lasts+harness.MaxWait)
	defer cancel()
	trace, err := c.client.Send(ctx, request)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sent[trace] = request
	if c.err == nil && err != nil {
		c.err = fmt.Errorf("%s: %w", c, err)
	}
}

func (c *caller) stop() error {
	err := c.process.Stop()
	c.client.Close()
	return errors.Join(c.err, err)
}

// Tally counts the verdicts on a neighbour's slow spans, for requests of one length.
type Tally struct {
	Neighbour Neighbour
	Lasts     time.Duration
	// Right counts the spans that got their fault's cause, and Missing the requests whose server span never arrived.
	Right, Missing int
	// Others are the verdicts on the other spans, which Misses describes.
	Others Verdicts
	Misses []string
	// Latest is the longest time from a span's end to its arrival.
	Latest time.Duration
}

// Total is the number of slow spans that there should be.
func (t Tally) Total() int { return t.Right + t.Missing + t.Others.Total() }

// MinRight is the percentage that must be right: every stall, and nearly every other slow span.
func (t Tally) MinRight() int {
	switch {
	case t.Lasts > SlowRequest:
		return 100
	case t.Neighbour.isFlatOut:
		return 95
	}
	return 99
}

// tally must not run at the same time as call.
func (c *caller) tally(back *backEnd, lasts time.Duration) Tally {
	back.mu.Lock()
	defer back.mu.Unlock()
	t := Tally{Neighbour: c.Neighbour, Lasts: lasts, Others: Verdicts{}}
	for trace, request := range c.sent {
		if request.Lasts != lasts {
			continue
		}
		t.Missing++
		for _, span := range back.kept[trace] {
			if span.Kind() == ptrace.SpanKindServer {
				t.Missing--
			}
			t.Latest = max(t.Latest, span.late)
			if verdict := verdictOn(span.Span); verdict.RootCause == zoo.Answers[request.Fault].String() {
				t.Right++
			} else {
				t.Others[verdict]++
				t.Misses = append(t.Misses, request.Fault+": "+harness.Describe(span.Span))
			}
		}
	}
	return t
}
