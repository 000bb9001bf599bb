package causalprocessor

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processorhelper"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"

	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/base/ratelog"
	"github.com/underspan/underspan/internal/causal/join"
	"github.com/underspan/underspan/internal/causal/sender"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/processor/causalprocessor/internal/metadata"
)

type causalProcessor struct {
	factory   *factory
	hub       hub.Membership
	config    *Config
	logger    *zap.Logger // logs each message once a minute at most
	telemetry *metadata.TelemetryBuilder

	trustPolicy trustPolicy
	owners      sender.Owners
	sources     *sources
	explainers  sync.Pool
	outcomes    outcomes
}

func newProcessor(f *factory, settings processor.Settings, config *Config) (*causalProcessor, error) {
	telemetry, err := metadata.NewTelemetryBuilder(settings.TelemetrySettings)
	if err != nil {
		return nil, err
	}
	p := &causalProcessor{factory: f, config: config, telemetry: telemetry, owners: sender.NewOwners()}
	if p.trustPolicy, err = config.Senders.read(); err != nil {
		return nil, err
	}
	p.logger = ratelog.Logger(settings.Logger)
	p.explainers.New = func() any { return newExplainer(config, p.hub.Hub) }
	return p, nil
}

func (p *causalProcessor) start(_ context.Context, host component.Host) error {
	p.hub = p.factory.Join(host)
	p.sources = p.factory.shared.acquire(p.config, p.hub.Hub, p.logger)
	return reportHistory(p.telemetry, p.hub.Hub)
}

func (p *causalProcessor) shutdown(context.Context) error {
	p.telemetry.Shutdown()
	if p.sources != nil {
		p.factory.shared.release(p.sources)
	}
	p.hub.Leave()
	return nil
}

func (p *causalProcessor) process(ctx context.Context, traces ptrace.Traces) (ptrace.Traces, error) {
	arrived := time.Now()
	seen := glanceAt(traces, arrived, p.config.ExplainAbove)
	if seen.hasChunks {
		if p.takeChunks(ctx, traces); traces.ResourceSpans().Len() == 0 {
			return traces, processorhelper.ErrSkipProcessingData
		}
		arrived = time.Now()
		seen = glanceAt(traces, arrived, p.config.ExplainAbove)
	}
	client := p.clientOf(ctx, arrived)
	// Of the time that the client may be held, two thirds may go to waiting for the timeline.
	hold, isHurried := p.holdFor(ctx, seen, arrived)
	until := deadlinesFor(ctx, seen.spans, arrived, hold)
	waitUntil := arrived.Add(min(p.config.MaxWait, hold*2/3))
	e := p.explainers.Get().(*explainer)
	defer p.explainers.Put(e)
	e.isHurried = isHurried
	for _, resource := range traces.ResourceSpans().All() {
		from := senderOf(resource.Resource(), client)
		newest := e.read(resource, arrived)
		if e.claimed && !isVetted(ctx) && !p.trustsVerdicts(ctx, waitUntil, client) {
			p.warnAboutSender(&from, "A sender brought attributes or spans like ours, which now begin with 'claimed.'")
			renameClaimed(resource)
			e.release()
			newest = e.read(resource, arrived)
		}
		if newest > 0 {
			// The timeline must also show who sent the request, unless it has lately seen the client send and the client is in a hurry.
			delivered := newest
			if (from.Address.Port() != 0 || from.Path != "") && (!isHurried || !p.sources.knows(ctx, waitUntil, &from, newest)) {
				delivered = max(newest, arrived.UnixNano())
			}
			p.sources.await(ctx, waitUntil, &from, newest, delivered)
		}
		var receiver hub.Receiver
		spent := cpubudget.CPUTime(func() { receiver = p.explain(e, resource, from, until) })
		if receiver != nil {
			receiver.Charge(spent)
		}
		if e.batch.Refused() {
			p.warnAboutSender(&from, "A sender named a process that it may not speak for, so its spans go unexplained")
		}
		if !e.stacks.put(ctx, until.usual, &p.hub.Evidence) {
			p.logger.Warn("Some slow spans go without their stacks, because the profiler is busy")
		}
		p.factory.unchanged.Note(resource, e.hasGained())
		p.count(ctx, e.tally(), len(e.batch.Examined()))
		e.release()
	}
	return traces, nil
}

// explain uses the first source that knows any of the resource's spans. It returns that
// source's receiver, or nil for a remote source.
func (p *causalProcessor) explain(e *explainer, resource ptrace.ResourceSpans, from join.Sender, until deadlines) (receiver hub.Receiver) {
	var candidates []*source
	reason := cause.Shed
	if p.sources.mu.rLockBefore(context.Background(), until.last()) {
		defer p.sources.mu.RUnlock()
		candidates, reason = p.sources.candidates(&from), cause.NoProbes
		if len(p.sources.list) > 0 {
			reason = cause.Remote
		}
	}
	e.time = p.sources.time.open(until)
	defer e.time.close()
	if len(candidates) == 0 {
		e.batch.Decline(reason)
		e.examineSlowest()
	}
	for _, s := range candidates {
		seen := from
		if s.receiver == nil {
			seen.Address, seen.Path, seen.Owner = netip.AddrPort{}, "", nil // they mean nothing on the source's node
		}
		e.others, e.backlog, e.standIns, receiver = &s.spans, &s.backlog, &s.standIns, s.receiver
		e.batch.Recent = &s.recent
		if len(candidates) == 1 {
			e.batch.Open(s.Timeline, seen)
			e.examineSlowest()
		} else if e.batch.Join(s.Timeline, seen) {
			break
		}
	}
	e.account.Language, e.baselines, e.service = from.Language, p.sources.baselines, serviceOf(resource.Resource())
	e.local, e.sampleEvery = receiver != nil, p.sources.sample.every(e.batch.Spans, e.time.began)
	e.bytes = p.sources.added.open(resource, e.choose(resource.Resource()), pressure(p.sources.memory.pressure.Load()))
	defer e.bytes.close()
	if receiver != nil {
		e.stacks.sampler = receiver.Sampler()
		// A sender's spans may all have failed to join because its records were thinned, so end the thinning.
		for _, process := range e.batch.Thinned {
			receiver.MarkTraced(process.PID, process.Started)
		}
		var last *timeline.Process
		for _, i := range e.batch.Examined() {
			if process := e.batch.Matches[i].Process; process != nil && process != last {
				last = process
				receiver.MarkTraced(process.PID, process.Started)
				receiver.NameService(process.PID, process.Started, e.service)
			}
		}
	}
	p.explainEarlier(e, resource)
	e.explainChosen(resource)
	if receiver != nil {
		e.namePods(receiver.Pods(), &from)
	}
	return receiver
}

// takeChunks removes the timeline's spans from a batch.
func (p *causalProcessor) takeChunks(ctx context.Context, traces ptrace.Traces) {
	traces.ResourceSpans().RemoveIf(func(resource ptrace.ResourceSpans) bool {
		emptied := false
		resource.ScopeSpans().RemoveIf(func(scope ptrace.ScopeSpans) bool {
			before := scope.Spans().Len()
			scope.Spans().RemoveIf(func(span ptrace.Span) bool {
				if !envelope.Is(span) {
					return false
				}
				p.takeChunk(ctx, span)
				return true
			})
			gone := before > 0 && scope.Spans().Len() == 0
			emptied = emptied || gone
			return gone
		})
		return emptied && resource.ScopeSpans().Len() == 0
	})
}

func (p *causalProcessor) takeChunk(ctx context.Context, span ptrace.Span) {
	refuse := func(fault string) {
		p.telemetry.CausalRefusedChunks.Add(ctx, 1, metric.WithAttributes(attribute.String("fault", fault)))
	}
	receiver := p.hub.Receivers.Get(envelope.OriginOf(ctx))
	if receiver == nil && !p.config.Timeline.TrustRemote {
		refuse("untrusted")
		p.logger.Warn("Dropped a kernel.timeline span that did not come straight from this collector's ebpf receiver; " +
			"put causal before batching and sampling, or on a gateway set 'timeline.trust_remote'")
		return
	}
	err := envelope.Consume(ctx, span, func(chunk timeline.Chunk) error {
		bytes, err := p.sources.add(chunk, receiver)
		p.telemetry.CausalTimelineSize.Record(ctx, int64(bytes))
		return err
	})
	if err != nil {
		if errors.Is(err, timeline.ErrOvertaken) {
			refuse("late")
		} else {
			refuse("malformed")
		}
		p.logger.Warn("Dropped a kernel.timeline span", zap.Error(err))
	}
}
