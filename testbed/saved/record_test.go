package saved

import (
	"bytes"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/envelope"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/zoo"
)

var recording = flag.Bool("record", false, "run the chosen incidents and services, and save the evidence of those that pass; needs root")

// The spans of a service's requests carry their fault, which is their known answer.
const faultKey, lastsKey = "zoo.fault", "zoo.lasts_ns"

// rebuild makes sure that the evidence comes from the probes as they now are.
var rebuild = sync.OnceValues(exec.Command("make", "-C", harness.Path(), "services").CombinedOutput)

// recordingConfig returns a configuration for `underspan run`, and the file in which it saves the processor's input.
func recordingConfig(t *testing.T) (config, raw string) {
	t.Helper()
	output, err := rebuild()
	require.NoError(t, err, "%s", output)
	harness.Need(t, harness.Python())
	raw = filepath.Join(t.TempDir(), "raw.jsonl")
	return harness.File(t, "config.yaml", `
receivers: {ebpf: {profiles: {enabled: false}}}
exporters: {file/raw: {path: `+raw+`}}
service: {pipelines: {traces/raw: {receivers: [otlp, ebpf], exporters: [file/raw]}}}`), raw
}

func recordIncident(t *testing.T, name string) Evidence {
	t.Helper()
	config, raw := recordingConfig(t)
	z, err := zoo.Open()
	require.NoError(t, err)
	defer func() { assert.NoError(t, z.Close()) }()
	live, err := z.Run(zoo.Options{Rounds: 1, Config: config}, name)
	require.NoError(t, err)
	return evidenceIn(t, raw, live, nil)
}

func recordService(t *testing.T, service zoo.Service) Evidence {
	t.Helper()
	const waves = 4
	var raw string
	service.Config, raw = recordingConfig(t)
	live, faults, err := service.Exercise(waves, 1)
	require.NoError(t, err)
	return evidenceIn(t, raw, live, faults)
}

// evidenceIn reads the processor's input from a file, and leaves out the paths of the machine that recorded it.
func evidenceIn(t *testing.T, raw string, live []explained.Span, faults map[pcommon.TraceID]zoo.Request) Evidence {
	t.Helper()
	file, err := os.Open(raw)
	require.NoError(t, err)
	defer file.Close()
	var chunks, applications Evidence
	node := timeline.New(timeline.Source{}, timeline.Limits{Age: time.Hour, Bytes: 1 << 30})
	require.NoError(t, explained.Read(file, func(batch ptrace.Traces) {
		first := batch.ResourceSpans().At(0).ScopeSpans().At(0).Spans().At(0)
		if !envelope.Is(first) {
			applications = append(applications, batch)
			return
		}
		chunk, err := envelope.Unwrap(first)
		require.NoError(t, err)
		chunk.Records = maskDirectory(maskDirectory(chunk.Records, harness.Path()), os.Getenv("HOME"))
		chunks = append(chunks, envelope.Wrap(chunk))
		require.NoError(t, node.Add(chunk))
	}, nil))

	// A file does not keep the connection that identified a sender. So each sender gets the
	// pid that the process found for it live has in its own namespace.
	pids := map[pcommon.SpanID]uint32{}
	for _, span := range live {
		if process := node.Process(record.PID(span.Number(attr.PID)), record.MaxTime); process != nil {
			pids[span.SpanID()] = process.OwnPID
		}
	}
	for _, batch := range applications {
		for _, resource := range batch.ResourceSpans().All() {
			label(resource, pids, faults)
		}
	}
	return append(chunks, applications...)
}

func label(resource ptrace.ResourceSpans, pids map[pcommon.SpanID]uint32, faults map[pcommon.TraceID]zoo.Request) {
	sender := resource.Resource().Attributes()
	sender.RemoveIf(func(key string, _ pcommon.Value) bool {
		return strings.HasPrefix(key, "process.command") || key == "process.executable.path"
	})
	for _, scope := range resource.ScopeSpans().All() {
		for _, span := range scope.Spans().All() {
			if pid, found := pids[span.SpanID()]; found {
				sender.PutInt("process.pid", int64(pid))
			}
			if request, ours := faults[span.TraceID()]; ours {
				span.Attributes().PutStr(faultKey, request.Fault)
				span.Attributes().PutInt(lastsKey, int64(request.Lasts))
			}
		}
	}
}

// maskDirectory overwrites a directory of the machine that recorded, wherever a name record has it.
// Such a record lists the parts of a path last first, each ended by a NUL.
func maskDirectory(records []byte, dir string) []byte {
	parts := strings.Split(strings.Trim(dir, "/"), "/")
	slices.Reverse(parts)
	listed := "\x00" + strings.Join(parts, "\x00") + "\x00"
	masked := []byte(listed)
	for i, b := range masked {
		if b != 0 {
			masked[i] = 'x'
		}
	}
	return bytes.ReplaceAll(records, []byte(listed), masked)
}
