package harness

import (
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

// Run returns the spans that `underspan run` explains for a command. Flags of run
// may come before a "--" in it.
func Run(t *testing.T, env []string, command ...string) []explained.Span {
	t.Helper()
	out := filepath.Join(t.TempDir(), "spans.jsonl")
	p, err := Start(env, slices.Concat([]string{Underspan(), "run", "--out", out}, command)...)
	require.NoError(t, err)
	require.NoError(t, p.Wait())
	return Spans(t, out)
}

// Spans returns those in a file.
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

// Collector starts one that is stopped, if it still runs, when the test ends.
// With no command it is the core flavour.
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
