package rows

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
)

func spanFrom(t *testing.T, pod string, attributes map[string]any) ptrace.Traces {
	traces := ptrace.NewTraces()
	resource := traces.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutStr("host.name", pod)
	span := resource.ScopeSpans().AppendEmpty().Spans().AppendEmpty()
	span.SetTraceID(pcommon.TraceID{1})
	span.SetSpanID(pcommon.SpanID{1})
	span.SetStartTimestamp(1e9)
	span.SetEndTimestamp(1e9 + 84e6)
	require.NoError(t, span.Attributes().FromRaw(attributes))
	return traces
}

func TestASpanWithoutAHostTakesThatOfItsResourcesVerdicts(t *testing.T) {
	var hosts Hosts
	hostOf := func(pod string, attributes map[string]any) string {
		traces := spanFrom(t, pod, attributes)
		hosts.Fill(traces)
		return FromTraces(traces).Spans[0].Host
	}
	on := func(node string) map[string]any { return map[string]any{attr.RootCause: "sleep", attr.Host: node} }
	brief := map[string]any{attr.RootCause: "sleep", attr.Brief: true}
	assert.Equal(t, []string{"pod", "node-1", "node-1", "node-1", "other"},
		[]string{hostOf("pod", nil), hostOf("pod", on("node-1")), hostOf("pod", nil), hostOf("pod", brief), hostOf("other", nil)})
	assert.Equal(t, []string{"node-2", "pod", "node-1", "pod"}, []string{hostOf("pod", on("node-2")), hostOf("pod", nil), hostOf("pod", on("node-1")), hostOf("pod", brief)})
}

func TestABriefVerdictGetsASentence(t *testing.T) {
	for want, chain := range map[string][]any{
		"waited for a file lock, because of a task that was in a sync on /data/db": {"lock.file", "disk.sync"},
		"waited for lock.future": {"lock.future"},
	} {
		s := FromTraces(spanFrom(t, "pod", map[string]any{
			attr.Brief: true, attr.RootCause: chain[len(chain)-1], attr.Chain: chain, attr.Impact: 38.2, attr.Resource: "/data/db", attr.CulpritName: "backup", attr.CulpritPID: 9,
		})).Spans[0]
		assert.Equal(t, "38 of 84 ms: "+want+"; the culprit is backup (pid 9)", s.Verdict.Summary)
	}
}
