package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/internal/host/kube"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/kernel/capacity"
	"github.com/underspan/underspan/internal/kernel/rings"
	"github.com/underspan/underspan/internal/kernel/rings/ringstest"
	"github.com/underspan/underspan/internal/kernel/sampler"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// ramPerCPU is that of a cloud's machines for compute, in MiB.
const ramPerCPU = 2048

// tick is how far an open run holds the watermark back.
const tick = 4 * time.Millisecond

// collector is the reader and the causal processor. It stands for the ebpf receiver between them.
type collector struct {
	rings      *ringstest.Writer
	sender     *envelope.Sender
	processor  processor.Traces
	membership hub.Membership
	warnings   *observer.ObservedLogs

	chunk          timeline.Chunk
	records, bytes uint64
	out            []ptrace.Traces
	tallies        map[kind]tally
}

func startCollector() (c *collector, err error) {
	c = &collector{tallies: map[kind]tally{}}
	c.chunk.Source = timeline.Source{ID: "simulated", Host: "simulated", Arch: runtime.GOARCH}
	for _, group := range groups {
		c.chunk.Probes = append(c.chunk.Probes, group.Name)
	}
	c.chunk.Shed = (shed | timeline.Syscalls).Names()
	factory := causalprocessor.NewFactory()
	config := factory.CreateDefaultConfig().(*causalprocessor.Config)
	limit, _ := capacity.Capacity{CPUs: *cpus, RAMMiB: *cpus * ramPerCPU}.DefaultMemory()
	config.Memory.LimitMiB = cmp.Or(*memory, limit)
	next, err := consumer.NewTraces(func(_ context.Context, traces ptrace.Traces) error {
		c.out = append(c.out, traces)
		return nil
	})
	if err != nil {
		return nil, err
	}
	settings := processortest.NewNopSettings(factory.Type())
	logs, warnings := observer.New(zap.WarnLevel)
	settings.Logger, c.warnings = zap.New(logs), warnings
	if c.processor, err = factory.CreateTraces(context.Background(), settings, config, next); err != nil {
		return nil, err
	}
	host := componenttest.NewNopHost()
	c.membership = factory.(interface {
		Join(component.Host) hub.Membership
	}).Join(host)
	c.membership.Receivers.Add(c.chunk.Source.ID, c)
	c.sender = envelope.NewSender(context.Background(), c.chunk.Source.ID, c.processor.ConsumeTraces)
	if err := c.processor.Start(context.Background(), host); err != nil {
		return nil, err
	}
	c.rings, err = ringstest.Open(rings.Split(rings.DefaultBytes(*cpus), *cpus))
	return c, err
}

func (c *collector) stop() error {
	defer c.membership.Leave()
	return errors.Join(c.processor.Shutdown(context.Background()), c.rings.Close())
}

// These implement hub.Receiver. The node is drained before spans come, and nothing is ever shed.

func (*collector) Flush()                                      {}
func (*collector) Charge(time.Duration)                        {}
func (*collector) WantShortSpans()                             {}
func (*collector) MarkTraced(record.PID, record.Time)          {}
func (*collector) NameService(record.PID, record.Time, string) {}
func (*collector) Sampler() *sampler.Sampler                   { return nil }
func (*collector) Pods() *kube.Node                            { return nil }

// drain is probe.Drain on the simulated clock.
func (c *collector) drain(now record.Time, wallOffset time.Duration) (err error) {
	c.chunk.From, c.chunk.Read, c.chunk.WallOffset = c.chunk.To, now, wallOffset
	c.records += c.rings.Reader.Read(now, func(records []byte, last bool) {
		if last {
			c.chunk.To = max(c.chunk.To, now.Add(-tick))
		}
		c.chunk.Sequence++
		c.chunk.Records = records
		c.bytes += uint64(len(records))
		err = errors.Join(err, c.sender.Send(c.chunk))
	}).Records
	return err
}

// tally counts the slow requests of one kind. others has those without their verdict, by what they got.
type tally struct {
	spans, right int
	others       map[string]int
}

func (t tally) describeOthers() string {
	var parts []string
	for _, got := range slices.Sorted(maps.Keys(t.others)) {
		parts = append(parts, fmt.Sprintf("%d %s", t.others[got], got))
	}
	return strings.Join(parts, ", ")
}

// explain passes a batch through the processor, and grades its server spans.
func (c *collector) explain(b batch) error {
	c.out = nil
	if err := c.processor.ConsumeTraces(context.Background(), b.traces); err != nil {
		return err
	}
	t := c.tallies[b.kind]
	if t.others == nil {
		t.others = map[string]int{}
	}
	t.spans += len(b.answers)
	for _, traces := range c.out {
		for span := range explained.Spans(traces) {
			if span.IsKernel || span.Kind() != ptrace.SpanKindServer {
				continue
			}
			want, got := b.answers[span.TraceID()], cmp.Or(span.Text(attr.RootCause), span.Text(attr.Unexplained), "nothing")
			if got == want {
				t.right++
				continue
			}
			got += " for " + want
			if t.others[got] < *misses {
				fmt.Println(b.kind.process, got, harness.Describe(span))
			}
			t.others[got]++
		}
	}
	c.tallies[b.kind] = t
	return nil
}
