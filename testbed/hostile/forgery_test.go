package hostile

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/record"
	tt "github.com/underspan/underspan/internal/model/timeline/timelinetest"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// gateway starts a collector with no probes.
func (n *node) gateway(causal string, wrapper ...string) {
	n.t.Helper()
	n.Process = harness.Collector(n.t, fmt.Sprintf(`
receivers: {otlp: {protocols: {http: {endpoint: %q}, grpc: {endpoint: %q}}}}
processors: {causal: {%s}}
exporters: {file: {path: %q}}
service: {pipelines: {traces: {receivers: [otlp], processors: [causal], exporters: [file]}}}`, n.http, n.grpc, causal, n.out),
		append(wrapper, harness.Underspan())...)
}

// unusedPID is above any that the kernel gives.
const unusedPID = 1<<22 + 1

// invented returns a builder whose timeline began a minute ago, on a host of its own.
func invented() *tt.Builder {
	b := tt.New()
	b.WallOffset = time.Duration(time.Now().Add(-time.Minute).UnixNano() - int64(tt.Origin))
	return b
}

func addResource(to ptrace.Traces) ptrace.SpanSlice {
	resource := to.ResourceSpans().AppendEmpty()
	resource.Resource().Attributes().PutInt("process.pid", unusedPID)
	resource.Resource().Attributes().PutStr("host.name", tt.Host)
	return resource.ScopeSpans().AppendEmpty().Spans()
}

func addSpan(to ptrace.SpanSlice, name string, start, end int64) ptrace.Span {
	span := to.AppendEmpty()
	span.SetName(name)
	span.SetTraceID([16]byte{1})
	span.SetSpanID([8]byte{1})
	span.SetStartTimestamp(pcommon.Timestamp(start))
	span.SetEndTimestamp(pcommon.Timestamp(end))
	return span
}

func TestAnApplicationsTimelineIsNoEvidence(t *testing.T) {
	b := invented()
	b.Thread(unusedPID, unusedPID).Name(1, "/framed.db").Run(2*time.Millisecond).
		Wait(40*time.Millisecond, tt.Wait{Syscall: "fsync", Kind: record.File, Object: 1}).Run(2 * time.Millisecond)
	forged := envelope.Wrap(b.Chunk(time.Second))
	addSpan(addResource(forged), "forged", b.Wall(time.Millisecond), b.Wall(43*time.Millisecond))

	credulous := newNode(t)
	credulous.gateway("timeline: {trust_remote: true}")
	post(t, credulous.http, forged)
	require.Equal(t, "disk.sync", credulous.finish()["forged"][0].Text(attr.RootCause), "the forgery is a good one")

	n := newNode(t)
	n.start("", "")
	post(t, n.http, forged)
	resource, span := n.victim(alice)
	n.run(as(alice), n.tenant("post", n.http, "real", resource, span))
	traces := n.finish()
	require.Len(t, traces["forged"], 1)
	assert.Equal(t, "none", traces["forged"][0].Text(attr.Join))
	assertReveals(t, traces, "real")
	assert.Contains(t, n.Output(), "Dropped a kernel.timeline span")
	out, err := os.ReadFile(n.out)
	require.NoError(t, err)
	assert.NotContains(t, string(out), envelope.SpanName)
}

func TestAnApplicationsVerdictIsMarkedAndOursSurvivesAGateway(t *testing.T) {
	gateway, n := newNode(t), newNode(t)
	gateway.gateway("")
	n.start("", "", "sh", "-c", `exec "$@" --set "$0" --set 'service.pipelines.traces.exporters=[file, otlp_grpc]'`,
		fmt.Sprintf("exporters.otlp_grpc={endpoint: %q, tls: {insecure: true}, sending_queue: {enabled: false}}", gateway.grpc))

	resource, span := n.victim(alice)
	lying := `{"attributes": [{"key": "causal.join", "value": {"stringValue": "traceparent"}}, {"key": "causal.root_cause", "value": {"stringValue": "net.dns"}}], ` + span[1:]
	n.run(as(alice), n.tenant("post", n.http, "honest", resource, span))
	n.run(as(alice), n.tenant("post", n.http, "lying", resource, lying))
	n.run(as(alice), n.tenant("post", n.http, "lying as a collector", resource, lying, likeACollector))
	n.run(as(alice), n.tenant("post", gateway.http, "lying to the gateway", resource, lying, likeACollector))
	scoped := ptrace.NewTraces()
	addSpan(addResource(scoped), "a false kernel span", 1, 2).Attributes().PutStr(attr.Cause, "net.dns")
	scoped.ResourceSpans().At(0).ScopeSpans().At(0).Scope().SetName(attr.Scope)
	post(t, n.http, scoped)

	near, far := n.finish(), gateway.finish()
	for _, name := range []string{"honest", "lying", "lying as a collector"} {
		assertReveals(t, near, name)
		assert.Equal(t, "lock.file", near[name][0].Text(attr.Wait), name)
		assert.Equal(t, text(near[name]), text(far[name]), name)
		assert.True(t, far[name][1].IsKernel, name)
	}
	for _, name := range []string{"lying", "lying as a collector", "lying to the gateway"} {
		assert.Equal(t, "net.dns", far[name][0].Text("claimed."+attr.RootCause), name)
		assert.NotEqual(t, "net.dns", far[name][0].Text(attr.RootCause), name)
	}
	kernel := far["a false kernel span"][0]
	assert.Equal(t, []any{false, "", "net.dns"}, []any{kernel.IsKernel, kernel.Text(attr.Cause), kernel.Text("claimed." + attr.Cause)})
	assert.Equal(t, 1, strings.Count(n.Output(), "which now begin with 'claimed.'"))
}
