package dashboard

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/testbed/internal/harness"
)

const markup = `<img src=x onerror=alert(1)></script>"'&amp;#?%`

var playwright = harness.Path("web", "node_modules", "playwright-core")

func chromium() string {
	found, _ := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	return cmp.Or(found, "chromium")
}

func announced(tb testing.TB, p *harness.Process, pattern string) string {
	wanted := regexp.MustCompile(pattern)
	require.NoError(tb, p.Await(func() bool { return wanted.MatchString(p.Output()) }))
	return wanted.FindStringSubmatch(p.Output())[1]
}

// show serves a store, and returns the dashboard's address.
func show(tb testing.TB, store string) string {
	p, err := harness.Start(nil, harness.Underspan(), "dashboard", "--store", store, "--listen", "localhost:0", "--link", "Jaeger=http://localhost:16686/trace/{trace_id}")
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, p.Stop()) })
	return announced(tb, p, `(http://\S+) until`)
}

func node(tb testing.TB, script string, env ...string) ([]byte, error) {
	command := exec.CommandContext(tb.Context(), "node", harness.Path("web", "browser", script))
	command.Env = append(os.Environ(), append(env, "CHROMIUM="+chromium())...)
	return command.CombinedOutput()
}

// atTerminal starts a command whose stdout is a terminal.
func atTerminal(t *testing.T, command ...string) *harness.Process {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	require.NoError(t, err)
	require.NoError(t, unix.IoctlSetPointerInt(int(screen.Fd()), unix.TIOCSPTLCK, 0))
	n, err := unix.IoctlGetUint32(int(screen.Fd()), unix.TIOCGPTN)
	require.NoError(t, err)
	p := harness.Background(t, nil, append([]string{"sh", "-c", `exec "$@" >"$0"`, fmt.Sprint("/dev/pts/", n)}, command...)...)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(p, screen) // until the command has ended
	}()
	return p
}

func TestInABrowser(t *testing.T) {
	harness.Need(t, harness.Path("bin", "demo"), harness.Python(), playwright, chromium())
	named := t.TempDir()
	require.NotEmpty(t, harness.Run(t, nil, "--store", named, "--", harness.Python(), "testdata/markup.py", markup))
	stored := show(t, named)
	demo := atTerminal(t, harness.Path("bin", "demo"), "-out", filepath.Join(t.TempDir(), "spans.jsonl"))
	require.NoError(t, demo.AwaitOutput("token="))
	out, err := node(t, "pages.test.js", "STORED="+stored, "MARKUP="+markup, "DEMO="+announced(t, demo, `(http://\S+token=\w+)\s`),
		"PAYMENTS="+announced(t, demo, `POST (http://\S+)`), "SERVICE_PID="+announced(t, demo, `runs, as process (\d+)`))
	require.NoError(t, err, "%s", out)
	assert.Regexp(t, `pass 8\b`, string(out))
}

func TestTheCommandSaysWhatIsWrong(t *testing.T) {
	harness.Need(t)
	for want, args := range map[string][]string{
		"give --store":            nil,
		"there is no evidence.db": {"--store", t.TempDir()},
		"http or https":           {"--store", t.TempDir(), "--link", "x=javascript:alert('{trace_id}')"},
		"is not on loopback":      {"--store", t.TempDir(), "--listen", ":0"},
	} {
		out, err := exec.Command(harness.Underspan(), append([]string{"dashboard", "--listen", "localhost:0"}, args...)...).CombinedOutput()
		require.Error(t, err)
		assert.Contains(t, string(out), want)
	}
}
