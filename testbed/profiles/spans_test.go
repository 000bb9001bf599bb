package profiles

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pprofile"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
)

func stackOf(span explained.Span) string {
	var names []string
	if list, ok := span.Attributes().Get(attr.Stack); ok {
		for _, name := range list.Slice().All() {
			names = append(names, name.Str())
		}
	}
	return strings.Join(names, ";") + ";"
}

// sent is a sample of the OTLP signal.
type sent struct {
	resource             map[string]any
	measure, stack, span string
}

func readSignal(t *testing.T, path string) (samples []sent) {
	t.Helper()
	text, _ := os.ReadFile(path) // it may not be there yet
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		batch, err := (&pprofile.JSONUnmarshaler{}).UnmarshalProfiles(line)
		require.NoError(t, err)
		d := batch.Dictionary()
		for _, resource := range batch.ResourceProfiles().All() {
			for _, p := range resource.ScopeProfiles().At(0).Profiles().All() {
				for _, s := range p.Samples().All() {
					one := sent{resource.Resource().Attributes().AsRaw(), d.StringTable().At(int(p.SampleType().TypeStrindex())), "", d.LinkTable().At(int(s.LinkIndex())).SpanID().String()}
					for _, at := range d.StackTable().At(int(s.StackIndex())).LocationIndices().All() {
						function := d.FunctionTable().At(int(d.LocationTable().At(int(at)).Lines().At(0).FunctionIndex()))
						one.stack = d.StringTable().At(int(function.NameStrindex())) + ";" + one.stack
					}
					samples = append(samples, one)
				}
			}
		}
	}
	return samples
}

// checkStacks is given, for each span name, a frame that only those spans run. Most of them must have
// that frame in their stack, and none may have the frame of another name.
func checkStacks(t *testing.T, spans []explained.Span, frames map[string]string) {
	t.Helper()
	for name, own := range frames {
		all, right := 0, 0
		for _, span := range spans {
			if span.IsKernel || span.Name() != name {
				continue
			}
			all++
			if strings.Contains(stackOf(span), own) {
				right++
			}
			for other, theirs := range frames {
				assert.False(t, other != name && strings.Contains(stackOf(span), theirs), "%s has the stack %s", name, stackOf(span))
			}
		}
		assert.Greater(t, 2*right, all, "%d of %d spans %s have their stack", right, all, name)
	}
}

func TestGoroutinesHaveTheirOwnStacksEverywhere(t *testing.T) {
	harness.Need(t, known)
	t.Parallel()
	frames := map[string]string{"/hot": "main.hot;", "/rival": "main.rival;", "/blocker": "main.blocker;"}
	store, linked := filepath.Join(t.TempDir(), "store"), filepath.Join(t.TempDir(), "linked.jsonl")
	spans := harness.Run(t, nil, "--store", store, "--config", `yaml:{connectors: {evidence: }, exporters: {file: {path: `+linked+`}}, service: {pipelines: {
			traces: {receivers: [otlp], exporters: [evidence]}, profiles: {receivers: [evidence], exporters: [file]}}}}`, "--", known, "serve")
	checkStacks(t, spans, frames)

	for _, span := range spans {
		assert.NotContains(t, stackOf(span), "main.prelude;", "the short wait has taken the long one's time")
	}

	samples, shown := readSignal(t, linked), map[string]bool{}
	for _, span := range spans {
		own := frames[span.Name()]
		if own == "" || !strings.Contains(stackOf(span), own) {
			continue
		}
		assert.True(t, slices.ContainsFunc(samples, func(s sent) bool { return s.span == span.SpanID().String() && strings.Contains(s.stack, own) }))
		if !shown[own] {
			shown[own] = true
			stored := take(t, "--store", store, "--trace", span.TraceID().String(), "--span", span.SpanID().String())
			for _, frame := range frames {
				assert.Equal(t, frame == own, stored.under(frame) > 0, "%s in the profile of %s", frame, span.Name())
			}
			assert.LessOrEqual(t, stored.under(""), float64(span.EndTimestamp()-span.StartTimestamp())+1e3)
		}
	}
}

func TestThreadsHaveTheirOwnStacks(t *testing.T) {
	harness.Need(t, python, harness.Python())
	t.Parallel()
	// The SDK is installed for the other Python, and runs under both.
	packages := strings.TrimSpace(run(t, harness.Python(), "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
	spans := harness.Run(t, []string{"PYTHONPATH=" + packages, "PYTHONPERFSUPPORT=1"}, "--", python, "-B", harness.Path("testbed", "e2e", "testdata", "traced.py"), `
def burn(): compute(0.04)
def nap(): time.sleep(0.04)
def work(what):
    for _ in range(5):
        with span(what.__name__): what()
        time.sleep(0.002)
for what in burn, nap:
    thread = Thread(target=work, args=[what])
    thread.start()
    thread.join()`)
	checkStacks(t, spans, map[string]string{"burn": "py::burn:", "nap": "py::nap:"})
}

func TestARequestThatWaitsForItsLoopGetsNoOthersStack(t *testing.T) {
	harness.Need(t, harness.Path(".tools", "node", "node_modules"))
	t.Parallel()
	address, out := harness.FreeAddress(), filepath.Join(t.TempDir(), "spans.jsonl")
	service := harness.Background(t, []string{"ADDR=" + address, "OTEL_NODE_RESOURCE_DETECTORS=env,host,process"}, "env", "-C", t.TempDir(),
		harness.Underspan(), "run", "--out", out, "--config", "yaml:processors::causal::max_wait: 4s", "--",
		"env", "NODE_OPTIONS=--perf-basic-prof --interpreted-frames-native-stack", harness.Path("testbed", "services", "start"), "node", harness.Path(".tools"))
	require.NoError(t, service.AwaitPort(address))
	get := func(query string) {
		if response, err := http.Get("http://" + address + "/work?" + query); assert.NoError(t, err) {
			_ = response.Body.Close()
		}
	}
	// The first export waits for Node's many symbols to be read, and may go without stacks.
	get("fault=cpu&ms=100")
	require.NoError(t, service.Await(func() bool { info, err := os.Stat(out); return err == nil && info.Size() > 0 }))
	var clients sync.WaitGroup
	for _, query := range []string{"fault=cpu&ms=40", "fault=sleep&ms=60"} {
		clients.Go(func() {
			for range 8 {
				get(query)
			}
		})
	}
	clients.Wait()
	require.NoError(t, service.Stop())
	spans := harness.Spans(t, out)
	burned := 0
	for _, span := range spans {
		about, stack := fmt.Sprint(span.Attributes().AsRaw()["http.target"], span.Attributes().AsRaw()["url.query"]), stackOf(span)
		spins := strings.Contains(stack, ";spin ") || strings.Contains(stack, ";suffer ")
		if spins && strings.Contains(about, "fault=cpu") {
			burned++
			continue
		}
		assert.False(t, spins, "%s has the stack %s", about, stack)
		if strings.Contains(about, "fault=cpu") {
			t.Log(stack, harness.Describe(span))
		}
	}
	assert.Greater(t, burned, 4, service.Output())
}

func TestTheReceiverSendsProfilesAtItsLowRate(t *testing.T) {
	harness.Need(t, known)
	t.Parallel()
	program, out := harness.Background(t, []string{"OTEL_SERVICE_NAME=shop"}, known, "forever"), filepath.Join(t.TempDir(), "profiles.jsonl")
	collector := harness.Collector(t, fmt.Sprintf(`
receivers: {ebpf: {targets: {pids: [%d]}, overhead_budget: 100%%, control: {enabled: false}, profiles: {interval: 1s}}}
exporters: {file: {path: %s, flush_interval: 100ms}}
service: {pipelines: {profiles: {receivers: [ebpf], exporters: [file]}}}`, program.Process.Pid, out), harness.Underspan(), "--feature-gates=service.profilesSupport")
	for measure, frame := range map[string]string{"cpu": "main.hot;", "off_cpu": "main.blocker;"} {
		require.NoError(t, collector.Await(func() bool {
			return slices.ContainsFunc(readSignal(t, out), func(s sent) bool { return s.measure == measure && strings.Contains(s.stack, frame) })
		}))
	}
	samples := readSignal(t, out)
	for _, s := range samples {
		assert.Subset(t, s.resource, map[string]any{"service.name": "shop", "process.pid": int64(program.Process.Pid), "process.executable.name": "known"})
	}
	// The first may come before the probes know the language.
	assert.True(t, slices.ContainsFunc(samples, func(s sent) bool { return s.resource["process.runtime.name"] == "go" }))
}
