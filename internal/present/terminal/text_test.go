package terminal

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
)

func newSpan(name string, id, parent byte, d time.Duration) explained.Span {
	s := explained.Span{Span: ptrace.NewSpan()}
	s.SetName(name)
	s.SetSpanID(pcommon.SpanID{id})
	s.SetParentSpanID(pcommon.SpanID{parent})
	s.SetStartTimestamp(1)
	s.SetEndTimestamp(1 + pcommon.Timestamp(d))
	return s
}

func TestTrace(t *testing.T) {
	t.Setenv("LC_ALL", "C")
	parent, wait := newSpan("pay\x1b[2J\n\u202e", 1, 0, 40*time.Millisecond), newSpan("disk.sync fsync", 2, 1, 30*time.Millisecond)
	parent.Service, wait.IsKernel = "shop\a", true
	require.NoError(t, parent.Attributes().FromRaw(map[string]any{
		"causal.join": "timing", "kernel.pid": 10, "causal.root_cause": "disk.sync", "causal.confidence": 0.99,
		"causal.resource": "/data/\rwal", "kernel.time.user_ms": 10, "kernel.time.disk_ms": 30.0, "kernel.time.unattributed_ms": 0.0,
	}))
	wait.Attributes().PutDouble("causal.edge.weight_ms", 30)
	deeper := newSpan("sleep", 4, 2, 20*time.Millisecond)
	deeper.IsKernel = true
	require.NoError(t, deeper.Attributes().FromRaw(map[string]any{"causal.edge.weight_ms": 20.0, "kernel.thread.name": "backup\a", "kernel.pid": 9}))
	var out strings.Builder
	NewText(&out).Trace(pcommon.TraceID{1}, []explained.Span{deeper, wait, newSpan("query", 3, 1, time.Millisecond), parent})
	assert.Equal(t, `trace 01000000000000000000000000000000

pay\x1b[2J\n\u202e  40.0 ms  [shop\a]
  root cause   disk.sync (confidence 0.99)
  resource     /data/\rwal
  user         #########...........................     10.0 ms  25%
  disk         ###########################.........     30.0 ms  75%
  joined by    timing, pid 10
  waits           30.0 ms at +0.0     disk.sync fsync
                  20.0 ms at +0.0     `+"`"+`- backup\a (pid 9): sleep

  query  1.0 ms
    no verdict   it was healthy, or did not pass through the causal processor
`, out.String())
}

func TestBriefAndSampledSpansSayWhatTheyLack(t *testing.T) {
	brief, sampled := newSpan("pay", 1, 0, 140*time.Millisecond), newSpan("query", 2, 1, 10*time.Millisecond)
	require.NoError(t, brief.Attributes().FromRaw(map[string]any{"causal.join": "timing", "causal.brief": true, "causal.root_cause": "net.peer", "causal.impact_ms": 120.0, "causal.resource": "db:1"}))
	require.NoError(t, sampled.Attributes().FromRaw(map[string]any{"causal.join": "timing", "causal.sample": 64, "kernel.time.user_ms": 10.0}))
	var out strings.Builder
	NewText(&out).Trace(pcommon.TraceID{1}, []explained.Span{brief, sampled})
	assert.Regexp(t, `(?s)summary +120 of 140 ms: waited for an answer from db:1\n.*brief +its waits.*no verdict +it was healthy, and has states.*user`, out.String())
}

func TestAShortSpanThatWasQueuedComesFirstAndSaysSo(t *testing.T) {
	queued, longer, wait := newSpan("health", 1, 0, time.Millisecond), newSpan("list", 2, 0, 60*time.Millisecond), newSpan("net.accept_queue", 3, 1, 300*time.Millisecond)
	queued.SetStartTimestamp(wait.EndTimestamp())
	queued.SetEndTimestamp(wait.EndTimestamp() + 1e6)
	wait.IsKernel = true
	wait.Attributes().PutDouble(attr.EdgeWeight, 300)
	require.NoError(t, queued.Attributes().FromRaw(map[string]any{
		attr.Join: "timing", attr.Brief: true, attr.RootCause: "net.accept_queue", attr.Impact: 300.0, attr.Queued: 300.0, "kernel.time.user_ms": 1.0,
	}))
	require.NoError(t, longer.Attributes().FromRaw(map[string]any{attr.Join: "timing", attr.RootCause: "net.round_trips", attr.Calls: 60, attr.TimedOut: true}))
	assert.True(t, queued.Outranks(longer))
	var out strings.Builder
	NewText(&out).Trace(pcommon.TraceID{1}, []explained.Span{queued, longer, wait})
	assert.Regexp(t, `(?s)health  1.0 ms, after 300.0 ms in a queue\n.*summary +300 of 301 ms.* 100%.*300.0 ms at -300.0 +net.accept_queue`, out.String())
	assert.Regexp(t, `(?s)list  60.0 ms\n.*timed out +a wait.*calls +60 round trips`, out.String())
}

func TestArrangeShowsEachSpanOnce(t *testing.T) {
	var got []string
	for _, n := range arrange([]explained.Span{
		newSpan("ring", 1, 2, 1), newSpan("ring too", 2, 1, 1), newSpan("orphan", 3, 9, 1), newSpan("orphan", 3, 9, 1), newSpan("own parent", 4, 4, 1),
	}) {
		got = append(got, fmt.Sprint(n.depth, " ", n.Name()))
	}
	assert.Equal(t, []string{"0 orphan", "0 ring", "1 ring too", "0 own parent"}, got)
}

func TestSlowest(t *testing.T) {
	var slowest Slowest
	written := func() string {
		var out strings.Builder
		slowest.Write(NewText(&out), 2)
		return out.String()
	}
	add := func(name string, d time.Duration) {
		traces := ptrace.NewTraces()
		newSpan(name, 1, 0, d).CopyTo(traces.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty())
		slowest.Add(traces)
	}
	assert.Contains(t, written(), "no spans arrived")
	add("refund", 20*time.Millisecond)
	add("pay", 10*time.Millisecond)
	add("pay", 30*time.Millisecond)
	for n := range 2 * maxOperations {
		add(fmt.Sprint("GET /item/", n), time.Millisecond)
	}
	assert.Regexp(t, `(?s)0 of 2051 spans.*pay  30.0 ms  slowest of 2.*refund  20.0 ms.*faster operations are not shown`, written())
	assert.LessOrEqual(t, len(slowest.operations), maxOperations)
}

func TestAVerdictShowsItsInnermostFrames(t *testing.T) {
	span := explained.Span{Span: ptrace.NewSpan()}
	require.NoError(t, span.Attributes().FromRaw(map[string]any{
		attr.RootCause: "disk.sync", attr.StackTime: 12, attr.Stack: []any{"start", "main", "serve", "pay\n", "commit", "vfs_fsync_[k]"},
	}))
	var b strings.Builder
	NewText(&b).Span("", span, "")
	assert.Contains(t, b.String(), `12.0 ms in commit <- pay\n <- serve <- main`+"\n")
}

func TestAVerdictSaysWhatItLacked(t *testing.T) {
	span := explained.Span{Span: ptrace.NewSpan()}
	require.NoError(t, span.Attributes().FromRaw(map[string]any{attr.Join: "thread", attr.RootCause: "cpu.user", attr.Missing: "syscalls,tcp"}))
	var b strings.Builder
	NewText(&b).Span("", span, "")
	assert.Contains(t, b.String(), "missing      syscalls,tcp: ")
}

func TestEachReasonIsPutInWords(t *testing.T) {
	for _, reason := range []string{"no_probes", "not_watched", "remote", "refused", "expired", "gap", "shed", "ambiguous"} {
		span := explained.Span{Span: ptrace.NewSpan()}
		require.NoError(t, span.Attributes().FromRaw(map[string]any{attr.Join: "none", attr.Unexplained: reason}))
		var b strings.Builder
		NewText(&b).Span("", span, "")
		assert.Contains(t, b.String(), reason+": ")
	}
}
