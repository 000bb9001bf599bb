package harness

import (
	"bytes"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/explained"
)

// Need skips a test that lacks root, the core flavour or one of the files. In CI the test fails instead.
func Need(t *testing.T, files ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out the live tests")
	}
	if os.Geteuid() != 0 {
		CannotRun(t, "this test needs root")
	}
	NeedFiles(t, files...)
}

// NeedFiles is [Need] for a test that any user can run.
func NeedFiles(t *testing.T, files ...string) {
	t.Helper()
	for _, file := range append(files, Underspan()) {
		if _, err := os.Stat(file); err != nil {
			CannotRun(t, "this test needs "+file+", which `make test` provides")
		}
	}
}

// CannotRun skips a test, or fails it if CI is set.
func CannotRun(tb testing.TB, why string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(why)
	}
	tb.Skip(why)
}

// Run runs a command under `underspan run`, and returns the explained spans. The command may begin with flags of
// `underspan run`, ended by "--".
func Run(t *testing.T, env []string, command ...string) []explained.Span {
	t.Helper()
	out := filepath.Join(t.TempDir(), "spans.jsonl")
	p, err := Start(env, slices.Concat([]string{Underspan(), "run", "--out", out}, command)...)
	require.NoError(t, err)
	require.NoError(t, p.Wait())
	return Spans(t, out)
}

// Spans returns the spans in a file of OTLP JSON lines.
func Spans(t *testing.T, path string) []explained.Span {
	t.Helper()
	spans, err := ReadSpans(path)
	require.NoError(t, err)
	return spans
}

// Background starts a program that is stopped, if it still runs, when the test ends.
func Background(t *testing.T, env []string, command ...string) *Process {
	t.Helper()
	p, err := Start(env, command...)
	require.NoError(t, err)
	t.Cleanup(func() { _ = p.Stop() })
	return p
}

// Collector starts a collector that is stopped, if it still runs, when the test ends. Without a command, it runs
// the core flavour.
func Collector(t *testing.T, config string, command ...string) *Process {
	t.Helper()
	if len(command) == 0 {
		command = []string{Underspan()}
	}
	p, err := StartCollector(config, command...)
	if p != nil {
		t.Cleanup(func() { _ = p.Stop() })
	}
	require.NoError(t, err)
	return p
}

// Request sends an HTTP request, requires the status 200, and returns the body of the response.
func Request(t *testing.T, method, url, contentType string, body []byte) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	require.NoError(t, err)
	request.Header.Set("Content-Type", contentType)
	status, answer := Send(t, request)
	require.Equal(t, http.StatusOK, status, answer)
	return answer
}

// Send returns the status and the body of the response to an HTTP request.
func Send(t *testing.T, request *http.Request) (int, string) {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(answer)
}

// File writes a file in a directory of the test's, and returns its path.
func File(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

// Executable writes a program that any user may run. No fork happens meanwhile: its child
// would hold the file open for writing, and the program would then fail with ETXTBSY.
func Executable(t *testing.T, path string, content []byte) {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, content, 0o755))
}
