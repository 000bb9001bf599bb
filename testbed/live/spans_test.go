package live

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/underspan/underspan/api/underspan/v1"
	"github.com/underspan/underspan/api/underspan/v1/underspanv1connect"
	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func TestCallsBecomeSpansUnderTheRequestThatMadeThem(t *testing.T) {
	harness.Need(t, harness.Underspan())
	program := filepath.Join(built, "traced")
	require.NoError(t, shell(`go build -ldflags=-s -o "$1" ./testdata/traced`, program))
	// The calls are only as right as the join, and these requests give it nothing but their timing.
	for range 3 {
		whole, wrong := nestCalls(t, program)
		t.Logf("%d requests have all their calls, and %d have not", whole, wrong)
		if whole > 30 && 10*wrong <= whole {
			return
		}
	}
	t.Error("too few requests have their calls")
}

// nestCalls counts the requests that have as many calls within each other as they made, and the others.
func nestCalls(t *testing.T, program string) (whole, wrong int) {
	gate, out, otlp := filepath.Join(t.TempDir(), "gate"), filepath.Join(t.TempDir(), "spans"), harness.FreeAddress()
	service := harness.Background(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + otlp}, program, gate)
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  otlp: {protocols: {http: {endpoint: %q}}}
  ebpf:
    targets: {pids: [%d]}
    overhead_budget: 100%%
    control: {enabled: false}
    live_probes: [{probe: "uprobe:main.descend", spans_above: 1ms}]
processors: {causal: {explain_all: true}} # only a span with a verdict gets its calls, and these requests are healthy
exporters: {file: {path: %q}}
service:
  pipelines:
    traces: {receivers: [otlp, ebpf], processors: [causal], exporters: [file]}`, otlp, service.Process.Pid, out))
	require.NoError(t, collector.AwaitOutput("A live probe is attached"))
	attached := pcommon.NewTimestampFromTime(time.Now())
	require.NoError(t, collector.Await(func() bool {
		spans, _ := harness.ReadSpans(out) // its last line may be half written
		return len(callsBelow(spans)) > 300
	}))
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	require.NoError(t, service.Wait())
	require.NoError(t, collector.Stop())

	spans := harness.Spans(t, out)
	below := callsBelow(spans)
	for _, span := range spans {
		depth, err := strconv.Atoi(span.Name())
		if err != nil || span.StartTimestamp() < attached || below[span.SpanID()] == nil {
			continue
		}
		for outer := span; len(below[outer.SpanID()]) == 1; depth-- {
			call := below[outer.SpanID()][0]
			assert.True(t, call.TraceID() == span.TraceID() && call.StartTimestamp() >= outer.StartTimestamp() && call.EndTimestamp() <= outer.EndTimestamp())
			assert.Equal(t, []string{"main.descend", "uprobe:" + program + ":main.descend"}, []string{call.Name(), call.Text(attr.Probe)})
			outer = call
		}
		if depth == 0 {
			whole++
		} else {
			wrong++
		}
	}
	return whole, wrong
}

// callsBelow lists the probed calls by their parent.
func callsBelow(spans []explained.Span) map[pcommon.SpanID][]explained.Span {
	below := map[pcommon.SpanID][]explained.Span{}
	for _, span := range spans {
		if span.Text(attr.Probe) != "" {
			below[span.ParentSpanID()] = append(below[span.ParentSpanID()], span)
		}
	}
	return below
}

func TestTheGovernorShedsAProbeThatIsWithinItsOwnBudget(t *testing.T) {
	harness.Need(t, harness.Underspan(), "/usr/bin/perl")
	busy, address := harness.Background(t, nil, "perl", "-e", "while (1) { getppid for 1..500; select undef, undef, undef, 0.002 }"), harness.FreeAddress()
	collector := harness.Collector(t, fmt.Sprintf(`
receivers:
  ebpf: {targets: {pids: [%d]}, overhead_budget: %f%%, control: {directory: %q}, probes: {syscalls: {enabled: false}}}
processors: {causal: {}}
exporters: {nop: {}}
extensions: {api: {endpoint: %q, allow_control: true}}
service:
  extensions: [api]
  pipelines:
    traces: {receivers: [ebpf], processors: [causal], exporters: [nop]}`, busy.Process.Pid, 0.4/float64(runtime.NumCPU()), t.TempDir(), address))
	client := underspanv1connect.NewLiveProbeServiceClient(http.DefaultClient, "http://"+address)
	require.NoError(t, collector.Await(func() bool {
		_, err := client.StartLiveProbe(t.Context(), &pb.StartLiveProbeRequest{Pid: uint32(busy.Process.Pid), Probe: "tracepoint:syscalls:sys_enter_getppid", Budget: 1, Duration: durationpb.New(time.Hour)})
		return err == nil
	}))
	require.NoError(t, collector.AwaitOutput("A live probe was detached"))
	assert.Contains(t, collector.Output(), "live probes are shed to keep within 'overhead_budget'")
}
