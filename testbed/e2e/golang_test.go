package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/attr"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// The builds are no subtests, since the bound on wrong verdicts is over all of them.
func TestGoroutinesAreFollowedInEveryKindOfBinary(t *testing.T) {
	harness.Need(t)
	var verdicts int
	var wrong []string
	for kind, build := range map[string]struct{ env, flags string }{
		"plain":            {"CGO_ENABLED=0", ""},
		"stripped PIE":     {"CGO_ENABLED=0", "-buildmode=pie -ldflags=-s"},
		"stripped cgo PIE": {"CGO_ENABLED=1", "-buildmode=pie -ldflags=-s"},
		"the next release": {"CGO_ENABLED=0 GOTOOLCHAIN=go1.27.3", "-ldflags=-s"},
	} {
		binary := filepath.Join(t.TempDir(), "goapp")
		compile := exec.Command("go", append([]string{"build", "-o", binary}, strings.Fields(build.flags)...)...)
		compile.Dir, compile.Env = filepath.Join("testdata", "goapp"), append(os.Environ(), strings.Fields(build.env)...)
		out, err := compile.CombinedOutput()
		require.NoError(t, err, "%s", out)

		want := map[string]string{
			"first": "sleep", "sleep": "sleep", "naps": "sleep", "timer": "sleep", "mutex": "lock.futex", "socket": "net.peer", "compute": "cpu.user",
			"full socket": "net.backpressure", "untraced call": "net.peer",
			"channel": "lock.futex", "timeout": "unknown",
		}
		if strings.Contains(kind, "cgo") {
			want["in C"] = "sleep"
		}
		// A goroutine can go unseen, so one run may say unknown.
		const runs = 5
		right := map[string]int{}
		for range runs {
			spans := byName(harness.Run(t, nil, binary))
			for name, cause := range want {
				require.Contains(t, spans, name)
				verdicts++
				if got := spans[name].Text(attr.Wait); got == cause || name == "channel" && got == "unknown" { // its waker may go unseen
					right[name]++
				} else if got != "unknown" {
					wrong = append(wrong, harness.Describe(spans[name]))
				}
			}
		}
		for name := range want {
			assert.Greater(t, 2*right[name], runs, "%s in the build %q", name, kind)
		}
	}
	assert.LessOrEqual(t, 100*len(wrong), verdicts, "over 1%% are wrong: %s", wrong)
}
