package evidenceconnector

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/connector/connectortest"
	"go.opentelemetry.io/collector/consumer"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/plog"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/underspan/underspan/connector/evidenceconnector/internal/metadata"
	"github.com/underspan/underspan/internal/base/cpubudget"
	"github.com/underspan/underspan/internal/causal/follow"
	"github.com/underspan/underspan/internal/hub"
	"github.com/underspan/underspan/internal/hub/hubtest"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
)

func start(t *testing.T, next consumer.Logs) (*evidenceConnector, *observer.ObservedLogs) {
	return startWith(t, &Config{MaxEvents: minEvents}, next, hubtest.NewHost(t))
}

func startWith(t *testing.T, config *Config, next consumer.Logs, host *hubtest.Host) (*evidenceConnector, *observer.ObservedLogs) {
	core, logged := observer.New(zap.WarnLevel)
	settings := connectortest.NewNopSettings(metadata.Type)
	settings.Logger = zap.New(core)
	made, err := NewFactory().CreateTracesToLogs(t.Context(), settings, config, next)
	require.NoError(t, err)
	c := made.(*evidenceConnector)
	require.NoError(t, c.Start(t.Context(), host))
	t.Cleanup(func() { require.NoError(t, c.Shutdown(context.Background())) })
	return c, logged
}

// judged returns a span with a verdict.
func judged(t *testing.T, id byte) ptrace.Traces {
	traces := ptrace.NewTraces()
	span := traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{id})
	span.SetSpanID(pcommon.SpanID{id})
	require.NoError(t, span.Attributes().FromRaw(map[string]any{"causal.root_cause": "disk.sync", "domain.description": "settlement 4821", "card": "secret"}))
	return traces
}

// explained returns a span with a verdict, whose events are in the connector's buffer.
func explained(t *testing.T, c *evidenceConnector, id byte, events int) ptrace.Traces {
	evidence := &hub.Evidence{WallOffset: time.Second}
	for range events {
		evidence.Events = append(evidence.Events, follow.Event{
			Kind: "wait", Interval: timeline.Interval{From: 5, To: 2e6 + 5}, Time: 2 * time.Millisecond, Cause: cause.DiskSync, Depth: 1, Critical: true,
			Site: follow.Site{Party: record.NewParty(9, 9, "backup"), Syscall: "fsync", FD: 3}, Resource: "/data/wal",
		})
	}
	c.hub.Evidence.Put(hub.SpanKey{Trace: [16]byte{id}, Span: [8]byte{id}}, evidence)
	return judged(t, id)
}

func TestEventsLeaveWithTheirSpanAndItsBusinessContext(t *testing.T) {
	sink := new(consumertest.LogsSink)
	c, logged := start(t, sink)
	explained(t, c, 2, 1) // and sampled away
	require.NoError(t, c.ConsumeTraces(t.Context(), explained(t, c, 1, 1)))
	require.Equal(t, 1, sink.LogRecordCount())
	r := sink.AllLogs()[0].ResourceLogs().At(0).ScopeLogs().At(0).LogRecords().At(0)
	assert.Equal(t, []any{"kernel.wait", pcommon.TraceID{1}, pcommon.Timestamp(1e9 + 5), "wait disk.sync, 2.000 ms: settlement 4821"},
		[]any{r.EventName(), r.TraceID(), r.Timestamp(), r.Body().Str()})
	assert.Equal(t, map[string]any{
		"kernel.event.version": int64(1), "kernel.event.duration_ms": 2.0, "kernel.cause": "disk.sync",
		"causal.graph.depth": int64(1), "causal.edge.weight_ms": 2.0, "causal.edge.critical": true, "causal.resource": "/data/wal",
		"kernel.pid": int64(9), "kernel.tid": int64(9), "kernel.thread.name": "backup", "kernel.cpu": int64(0),
		"kernel.syscall.name": "fsync", "kernel.fd": int64(3), "domain.description": "settlement 4821",
	}, r.Attributes().AsRaw())
	assert.Zero(t, logged.Len())
}

func TestEventsThatWaitTooLongAreMissedAloud(t *testing.T) {
	sink := new(consumertest.LogsSink)
	c, logged := start(t, sink)
	oldest, newest := explained(t, c, 1, hub.MaxEventsPerSpan), explained(t, c, 2, hub.MaxEventsPerSpan)
	require.NoError(t, errors.Join(c.ConsumeTraces(t.Context(), oldest), c.ConsumeTraces(t.Context(), newest)))
	assert.Equal(t, hub.MaxEventsPerSpan, sink.LogRecordCount())
	assert.Equal(t, 1, logged.FilterMessageSnippet("max_events").Len())
}

func TestAFailingLogsPipelineFailsNoSpan(t *testing.T) {
	c, logged := start(t, consumertest.NewErr(errors.New("disk full")))
	assert.NoError(t, c.ConsumeTraces(t.Context(), explained(t, c, 1, 1)))
	assert.Equal(t, 1, logged.FilterMessageSnippet("refused").Len())
}

func TestNothingIsKeptOnceTheConnectorHasStopped(t *testing.T) {
	host := hubtest.NewHost(t)
	t.Run("running", func(t *testing.T) {
		startWith(t, &Config{MaxEvents: minEvents}, consumertest.NewNop(), host)
		assert.True(t, host.Evidence.Wanted())
	})
	assert.False(t, host.Evidence.Wanted())
	assert.ErrorContains(t, (&Config{MaxEvents: 1}).Validate(), "'max_events'")
}

func TestSpanlessLeaveByStreamWithTheirNode(t *testing.T) {
	host, sink, config := hubtest.NewHost(t), new(consumertest.LogsSink), createDefaultConfig().(*Config)
	config.AllEvents.Cgroups = []string{"/sys/fs/cgroup/"}
	c, err := NewFactory().CreateTracesToLogs(t.Context(), connectortest.NewNopSettings(metadata.Type), config, sink)
	require.NoError(t, err)
	require.NoError(t, c.Start(t.Context(), host))
	b := tt.New()
	b.Thread(10, 10).Run(time.Millisecond).Sleep(time.Millisecond).Transfer(tt.Transfer{Socket: 1}).Wait(time.Millisecond, tt.Wait{Flags: record.IOWait})
	chunk := b.Chunk(time.Second)
	line := timeline.New(chunk.Source, timeline.Limits{Age: time.Hour, Bytes: 1 << 20})
	require.NoError(t, line.Add(chunk))
	host.Evidence.Survey(line, chunk)
	require.NoError(t, c.Shutdown(t.Context()))

	var got []string
	for _, resource := range sink.AllLogs()[0].ResourceLogs().All() {
		about := resource.Resource().Attributes().AsRaw()
		got = append(got, fmt.Sprint(about["kernel.host"], " ", about["kernel.stream"], " ", resource.ScopeLogs().At(0).LogRecords().At(0).EventName()))
	}
	assert.Equal(t, []string{
		"node-1 kernel.sched kernel.run", "node-1 kernel.syscall kernel.wait", "node-1 kernel.tcp kernel.transfer", "node-1 kernel.fault kernel.wait",
	}, got)
}

func TestOnlySpansWorthKeepingGoOnAndTheirFailureFailsNone(t *testing.T) {
	sink, traces := new(consumertest.TracesSink), judged(t, 1)
	traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().AppendEmpty().SetName("short")
	for _, next := range []consumer.Traces{sink, consumertest.NewErr(errors.New("the queue is full"))} {
		c, err := NewFactory().CreateTracesToTraces(t.Context(), connectortest.NewNopSettings(metadata.Type), createDefaultConfig(), next)
		require.NoError(t, err)
		require.NoError(t, c.ConsumeTraces(t.Context(), traces))
	}
	assert.Equal(t, []int{1, 2}, []int{sink.SpanCount(), traces.SpanCount()})
}

func TestABriefVerdictMissesNoEvents(t *testing.T) {
	traces := judged(t, 1)
	c, logged := start(t, consumertest.NewNop())
	attributes := traces.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0).Attributes()
	attributes.PutBool(attr.Brief, true)
	require.NoError(t, c.ConsumeTraces(t.Context(), traces))
	assert.Zero(t, logged.Len())
	attributes.Remove(attr.Brief)
	require.NoError(t, c.ConsumeTraces(t.Context(), traces))
	assert.Equal(t, 1, logged.Len())
}

// startShedding returns a connector whose budget is never refilled.
func startShedding(t *testing.T, maxEvents int, next consumer.ConsumeLogsFunc) (*evidenceConnector, *observer.ObservedLogs) {
	logs, err := consumer.NewLogs(next)
	require.NoError(t, err)
	host, now := hubtest.NewHost(t), time.Now()
	host.ExportBudget = cpubudget.NewBudget(0.1, func() time.Time { return now }, func() float64 { return 10 })
	return startWith(t, &Config{MaxEvents: maxEvents, Shed: true}, logs, host)
}

func TestASlowLogsPipelineHoldsNoClient(t *testing.T) {
	open, sent := make(chan struct{}), 0
	c, logged := startShedding(t, minEvents, func(ctx context.Context, logs plog.Logs) error {
		<-open
		sent += logs.LogRecordCount()
		return ctx.Err()
	})
	ctx, answered := context.WithCancel(t.Context())
	for id := range byte(3) {
		require.NoError(t, c.ConsumeTraces(ctx, explained(t, c, id, hub.MaxEventsPerSpan)))
	}
	answered()
	close(open)
	require.NoError(t, c.Shutdown(t.Context()))
	assert.Equal(t, []int{minEvents, 1, 1}, []int{sent, logged.Len(), logged.FilterMessageSnippet("is slow").Len()})
}

func TestWhenCPUTimeIsShortTheSlowestSpansKeepTheirEvents(t *testing.T) {
	const fit = sendEvents / hub.MaxEventsPerSpan
	var c *evidenceConnector
	kept := map[byte]int{}
	c, logged := startShedding(t, 4*sendEvents, func(_ context.Context, logs plog.Logs) error {
		c.hub.ExportBudget.Charge(time.Hour)
		for _, r := range logs.ResourceLogs().All() {
			for _, record := range r.ScopeLogs().At(0).LogRecords().All() {
				kept[record.TraceID()[0]]++
			}
		}
		return nil
	})
	all := ptrace.NewTraces()
	for id := range byte(2 * fit) {
		one := explained(t, c, id, hub.MaxEventsPerSpan).ResourceSpans()
		one.At(0).ScopeSpans().At(0).Spans().At(0).SetEndTimestamp(pcommon.Timestamp(id) * 1e9)
		one.MoveAndAppendTo(all.ResourceSpans())
	}
	require.NoError(t, errors.Join(c.ConsumeTraces(t.Context(), all), c.Shutdown(t.Context())))
	require.Len(t, kept, fit)
	for id := range byte(fit) {
		assert.Equal(t, hub.MaxEventsPerSpan, kept[fit+id])
	}
	require.Equal(t, 1, logged.FilterMessageSnippet("CPUs").Len())
	assert.EqualValues(t, sendEvents, logged.All()[0].ContextMap()["events"])
}

type storageHost struct{ storage.Extension }

func (h storageHost) GetExtensions() map[component.ID]component.Component {
	return map[component.ID]component.Component{component.MustNewID("file_storage"): h}
}

func TestAQueueOnDiskHasTheEventsBeforeTheClientHasItsAnswer(t *testing.T) {
	ctx, sink := t.Context(), new(consumertest.LogsSink)
	c, err := NewFactory().CreateTracesToLogs(t.Context(), connectortest.NewNopSettings(metadata.Type), createDefaultConfig(), sink)
	require.NoError(t, err)
	require.NoError(t, c.Start(t.Context(), storageHost{}))
	require.NoError(t, c.ConsumeTraces(ctx, explained(t, c.(*evidenceConnector), 1, 1)))
	assert.Equal(t, []context.Context{ctx}, sink.Contexts())
	require.NoError(t, c.Shutdown(t.Context()))
}
