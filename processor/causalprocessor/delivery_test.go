package causalprocessor

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/processor"
	"go.opentelemetry.io/collector/processor/processortest"

	"github.com/underspan/underspan/internal/causal/delivery"
	"github.com/underspan/underspan/internal/model/attr"
)

// explainedBatch has ten spans of a kilobyte that an earlier collector has joined, in each scope.
func explainedBatch(scopes ...string) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	for _, name := range scopes {
		scope := resource.ScopeSpans().AppendEmpty()
		scope.Scope().SetName(name)
		for range 10 {
			span := scope.Spans().AppendEmpty()
			span.Attributes().PutStr(attr.Join, "thread")
			span.Attributes().PutStr(attr.Summary, strings.Repeat("x", 1000))
		}
	}
	return traces
}

func createInRole(t *testing.T, factory processor.Factory, name string, change func(*Delivery)) (processor.Traces, *consumertest.TracesSink) {
	settings, config, sink := processortest.NewNopSettings(factory.Type()), factory.CreateDefaultConfig().(*Config), new(consumertest.TracesSink)
	settings.ID = component.NewIDWithName(factory.Type(), name)
	change(&config.Delivery)
	require.NoError(t, config.Delivery.Validate())
	p, err := factory.CreateTraces(t.Context(), settings, config, sink)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Shutdown(t.Context())) })
	return p, sink
}

func TestWhichRolesSplit(t *testing.T) {
	for role, requests := range map[delivery.Role]int{delivery.Both: 2, delivery.Explain: 1, delivery.Deliver: 2, delivery.Branch: 0} {
		p, sink := createInRole(t, NewFactory(), "", func(d *Delivery) { d.Role, d.RequestBytes = role, 8000 })
		require.NoError(t, p.Start(t.Context(), componenttest.NewNopHost()))
		require.NoError(t, p.ConsumeTraces(t.Context(), explainedBatch("sdk")))
		assert.Len(t, sink.AllTraces(), requests, role)
	}
}

func TestChildSpansGoRoundTheCounters(t *testing.T) {
	factory := NewFactory()
	last, all := createInRole(t, factory, "last", func(d *Delivery) {
		d.Role, d.Counters, d.Exporters = delivery.Deliver, component.MustNewIDWithName("causal", "a"), component.MustNewIDWithName("causal", "b")
	})
	_, counters := createInRole(t, factory, "a", func(d *Delivery) { d.Role = delivery.Branch })
	require.ErrorContains(t, last.Start(t.Context(), componenttest.NewNopHost()), "names causal/b, which no pipeline has")
	_, exporters := createInRole(t, factory, "b", func(d *Delivery) { d.Role = delivery.Branch })
	require.NoError(t, last.Start(t.Context(), componenttest.NewNopHost()))

	require.NoError(t, last.ConsumeTraces(t.Context(), explainedBatch("sdk", attr.Scope, attr.ProbeScope)))
	assert.Equal(t, []int{0, 10, 30}, []int{all.SpanCount(), counters.SpanCount(), exporters.SpanCount()})
	require.NoError(t, last.ConsumeTraces(t.Context(), explainedBatch("sdk")))
	assert.Equal(t, []int{10, 10, 30}, []int{all.SpanCount(), counters.SpanCount(), exporters.SpanCount()})
}

func TestWrongDeliveryKeysAreNamed(t *testing.T) {
	err := (&Delivery{RequestBytes: 4, Measure: "json", Role: "split", Counters: component.MustNewID("causal")}).Validate()
	for _, key := range []string{"'request_bytes' must be from 1024", "'measure'", "'role'", "'counters'"} {
		assert.ErrorContains(t, err, key)
	}
}
