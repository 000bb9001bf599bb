package packages

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
	"github.com/underspan/underspan/testbed/internal/machine"
)

// withOnly starts a collector as a user of its own, as the unit does.
func withOnly(t *testing.T, collector string, sink *machine.Sink, capabilities string) *harness.Process {
	list := "+" + strings.ReplaceAll(capabilities, " ", ",+")
	return harness.Collector(t, narrowed(t, sink), "setpriv", "--reuid=4000", "--regid=4000", "--clear-groups", "--inh-caps="+list, "--ambient-caps="+list,
		collector, "--explain", "--config=yaml:{receivers: {otlp: {protocols: {http: {}}}}, service: {pipelines: {traces: {receivers: [otlp]}}}}")
}

// The tests of the deb and of the chart show that the three are enough.
func TestEachOfTheThreeCapabilitiesIsNeeded(t *testing.T) {
	harness.Need(t, machine.Tenant())
	collector, tenant := place(t, harness.Underspan()), place(t, machine.Tenant())
	for capabilities, c := range map[string]struct{ says, unexplained string }{
		"perfmon sys_ptrace": {"lacks CAP_BPF", "no_probes"},
		"bpf sys_ptrace":     {"lacks CAP_PERFMON", "no_probes"},
		"bpf perfmon":        {"needs CAP_SYS_PTRACE", ""},
	} {
		t.Run(capabilities, func(t *testing.T) {
			sink := machine.NewSink(t, "127.0.0.1")
			p := withOnly(t, collector, sink, capabilities)
			tenants(t, tenant)
			require.NoError(t, p.AwaitOutput(c.says))
			span := sink.Await(t, "tenant", "nap", nil)
			assert.Empty(t, span.Text(attr.Goroutine))
			if c.unexplained != "" {
				assert.Equal(t, c.unexplained, span.Text(attr.Unexplained))
			}
			t.Log(span.Attributes().AsRaw())
		})
	}
}

func TestAnotherUsersPublishedContextTakesTwoMore(t *testing.T) {
	harness.Need(t)
	collector, publisher := place(t, harness.Underspan()), filepath.Join(openDir(t), "tenant")
	machine.Run(t, nil, "env", "-C", harness.Path("testbed", "e2e", "testdata", "publisher"), "gcc", "-O1", "-o", publisher, "-rdynamic", "main.c", "context.c")
	for more, works := range map[string]bool{"dac_read_search checkpoint_restore": true, "dac_read_search": false, "checkpoint_restore": false} {
		t.Run(more, func(t *testing.T) {
			sink := machine.NewSink(t, "127.0.0.1")
			withOnly(t, collector, sink, "bpf perfmon sys_ptrace "+more)
			_, request, _ := strings.Cut(machine.Run(t, nil, "setpriv", "--reuid=4001", "--regid=4001", "--clear-groups", publisher), "\n")
			response, err := http.Post("http://127.0.0.1:4318/v1/traces", "application/json", strings.NewReader(request))
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, works, sink.AwaitSince(t, time.Time{}, "", "published", nil).Text(attr.Join) == "thread")
		})
	}
}
