package e2e

import (
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/underspan/underspan/internal/model/attr"
)

func TestPublishedContextNamesTheProcessAndTheThread(t *testing.T) {
	descriptors, legacy := "-mtls-dialect=gnu2", "-mtls-dialect=gnu"
	if runtime.GOARCH == "arm64" {
		descriptors, legacy = "-mtls-dialect=desc", "-mtls-dialect=trad"
	}
	gcc := func(t *testing.T, args ...string) {
		compile := exec.Command("gcc", append([]string{"-O1", "-Wall", "-Werror"}, args...)...)
		compile.Dir = filepath.Join("testdata", "publisher")
		out, err := compile.CombinedOutput()
		require.NoError(t, err, "%s", out)
	}
	for name, c := range map[string]struct{ model, env string }{
		"in the program":            {},
		"descriptor":                {model: descriptors},
		"descriptor, dynamic block": {model: descriptors, env: "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=0"},
		"general dynamic":           {model: legacy},
		"initial exec":              {model: "-ftls-model=initial-exec"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t)
			command := []string{filepath.Join(n.dir, "publisher")}
			if c.model == "" {
				gcc(t, "-o", command[0], "-rdynamic", "main.c", "context.c")
			} else {
				command = append(command, filepath.Join(n.dir, "libcontext.so"))
				gcc(t, "-o", command[0], "main.c")
				gcc(t, "-o", command[1], "-shared", "-fPIC", c.model, "context.c")
			}
			n.start(ours())
			app := exec.Command(command[0], command[1:]...)
			app.Env = strings.Fields(c.env)
			out, err := app.Output()
			require.NoError(t, err)
			tid, request, _ := strings.Cut(string(out), "\n")
			traces, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces([]byte(request))
			require.NoError(t, err)
			require.NoError(t, post(n.address, traces)) // so the connection says nothing

			spans := n.finish()
			has(t, spans, "published", attr.Join, "thread")
			has(t, spans, "published", attr.TID, tid)
		})
	}
}
