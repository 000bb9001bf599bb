package stacks

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/processor/causalprocessor"
	"github.com/underspan/underspan/testbed/saved"
)

// Take is a stack's run as it reached the causal processor, with its truth. Its files are STACK.json and STACK.otlp.zst.
type Take struct {
	Truth
	// Batches are the timeline's chunks and the service's spans, in the order in which the processor worked on them.
	Batches saved.Evidence
}

// newTake puts each batch of spans after the chunk that the processor would have waited for. It also gives the batch
// a process.pid, since a file does not keep the connection that identified its sender.
func newTake(truth Truth, raw []ptrace.Traces) (*Take, error) {
	t := &Take{Truth: truth}
	var waiting []ptrace.Traces
	var reached int64
	for _, batch := range raw {
		if batch.SpanCount() == 0 {
			continue
		}
		if first := batch.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0); envelope.Is(first) {
			chunk, err := envelope.Unwrap(first)
			if err != nil {
				return nil, err
			}
			t.Batches, reached = append(t.Batches, batch), int64(chunk.To)+int64(chunk.WallOffset)
		} else {
			t.nameProcess(batch)
			waiting = append(waiting, batch)
		}
		for len(waiting) > 0 && lastEnd(waiting[0])+int64(clockSlack) <= reached {
			t.Batches, waiting = append(t.Batches, waiting[0]), waiting[1:]
		}
	}
	t.Batches = append(t.Batches, waiting...)
	return t, nil
}

// clockSlack covers an SDK that cuts its times to the millisecond.
const clockSlack = 2 * ms

func lastEnd(batch ptrace.Traces) (end int64) {
	for span := range explained.Spans(batch) {
		end = max(end, int64(span.EndTimestamp()))
	}
	return end
}

func (t *Take) nameProcess(batch ptrace.Traces) {
	for _, resource := range batch.ResourceSpans().All() {
		sender := resource.Resource().Attributes()
		_, isNamed := sender.Get("process.pid")
		if service, ok := sender.Get("service.name"); ok && !isNamed {
			sender.PutInt("process.pid", int64(t.PIDs[service.AsString()]))
		}
	}
}

// Save writes the take's files into a directory.
func (t *Take) Save(dir string) error {
	truth, err := json.Marshal(t.Truth)
	if err = errors.Join(err, os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	path := filepath.Join(dir, t.Stack)
	return errors.Join(t.Batches.Save(path+".otlp.zst"), os.WriteFile(path+".json", truth, 0o644))
}

// LoadTake reads a stack's take from a directory. If there is none, the error is [os.ErrNotExist].
func LoadTake(dir, stack string) (*Take, error) {
	path, t := filepath.Join(dir, stack), new(Take)
	truth, err := os.ReadFile(path + ".json")
	if err == nil {
		err = json.Unmarshal(truth, &t.Truth)
	}
	if err == nil {
		t.Batches, err = saved.Load(path + ".otlp.zst")
	}
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Explain passes the take through a new causal processor, which has all the time it needs and is otherwise on its
// defaults. The take is left as it was.
func (t *Take) Explain(ctx context.Context) (Outcome, error) {
	factory, sink := causalprocessor.NewFactory(), new(consumertest.TracesSink)
	config := factory.CreateDefaultConfig().(*causalprocessor.Config)
	config.Timeline.TrustRemote, config.CPUBudget, config.MaxWait = true, 1, 10*time.Second
	processor, err := factory.CreateTraces(ctx, processortest.NewNopSettings(factory.Type()), config, sink)
	if err == nil {
		err = processor.Start(ctx, componenttest.NewNopHost())
	}
	if err != nil {
		return Outcome{}, err
	}
	for _, batch := range t.Batches {
		sent := ptrace.NewTraces()
		batch.CopyTo(sent)
		err = errors.Join(err, processor.ConsumeTraces(ctx, sent))
	}
	err = errors.Join(err, processor.Shutdown(ctx))
	return Outcome{t.Truth, spansOf(sink.AllTraces(), t.Truth)}, err
}
