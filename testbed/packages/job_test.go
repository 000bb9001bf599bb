package packages

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/internal/model/explained"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

func TestMain(m *testing.M) { machine.Main(m) }

type attributes = map[string]string

// narrowed is the configuration that goes over a shipped one: it watches only the tenants, and also sends to a sink.
func narrowed(t *testing.T, sink *machine.Sink, exporters ...string) string {
	exporter, err := json.Marshal(sink.Exporter)
	require.NoError(t, err)
	ids, err := json.Marshal(append(exporters, "otlp_http"))
	require.NoError(t, err)
	return fmt.Sprintf(`
receivers: {ebpf: {targets: {executables: [tenant]}, overhead_budget: 100%%}}
exporters: {otlp_http: %s}
service: {pipelines: {traces: {exporters: %s}}}`, exporter, ids)
}

// openDir returns a directory that any user can enter.
func openDir(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.Chmod(filepath.Dir(dir), 0o755))
	require.NoError(t, os.Chmod(dir, 0o755))
	return dir
}

// place copies a program to where any user can run it.
func place(t *testing.T, program string) string {
	path := filepath.Join(openDir(t), filepath.Base(program))
	machine.Run(t, nil, "install", program, path)
	return path
}

// tenants starts the lock's holder and its waiter, as a user that is not the collector's, and returns the holder.
func tenants(t *testing.T, tenant string, wrapper ...string) (holder *harness.Process) {
	start := func(role string) *harness.Process {
		return harness.Background(t, nil, append(wrapper, "setpriv", "--reuid=4001", "--regid=4001", "--clear-groups",
			"env", "OTEL_SERVICE_NAME=tenant", "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318", tenant, role, tenant)...)
	}
	start("wait")
	return start("hold")
}

// awaitMainJob returns a span whose wait has been followed to the holder, and into what that was doing.
func awaitMainJob(t *testing.T, sink *machine.Sink) explained.Span {
	t.Helper()
	span := sink.Await(t, "tenant", "lock", attributes{attr.Wait: "lock.file", attr.RootCause: "sleep", attr.CulpritName: "tenant"})
	assert.NotEqual(t, span.Text(attr.PID), span.Text(attr.CulpritPID))
	return span
}

// runMainJob checks the main job with a collector that is started by hand, in an empty directory.
func runMainJob(t *testing.T, collector, config string) {
	sink := machine.NewSink(t, "127.0.0.1")
	p := harness.Collector(t, narrowed(t, sink, "kernel_store", "evidence"), "env", "-C", t.TempDir(), collector,
		"--config", config, "--set", "extensions.store.directory="+t.TempDir())
	holder := tenants(t, place(t, machine.Tenant()))
	assert.Equal(t, strconv.Itoa(holder.Process.Pid), awaitMainJob(t, sink).Text(attr.CulpritPID))
	require.NoError(t, p.Stop())
}
