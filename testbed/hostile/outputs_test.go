package hostile

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

// usualUmask is a wrapper under which a file is made with mode 0644.
var usualUmask = []string{"sh", "-c", `umask 022 && exec "$@"`, "sh"}

func canRead(user int, path string) bool {
	command := append(as(user), "head", "-c1", path)
	return exec.Command(command[0], command[1:]...).Run() == nil
}

func assertPrivate(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode(), path)
	assert.False(t, canRead(mallory, path), path)
}

func TestACommandsResultIsOnlyForWhoRanIt(t *testing.T) {
	n := newNode(t)
	require.NoError(t, os.Chmod(n.dir, 0o777|fs.ModeSticky))
	sudo := slices.Concat([]string{"env", fmt.Sprint("SUDO_UID=", alice)}, usualUmask, []string{harness.Underspan()})
	_, span := n.victim(alice)
	program := slices.Concat([]string{"sh", "-c", `umask; "$1" "$2" post "${OTEL_EXPORTER_OTLP_ENDPOINT#http://}" query '{}' "$0"`, span}, n.tenant())
	require.NoError(t, os.WriteFile(n.out, []byte("from an earlier run"), 0o644))
	assert.Contains(t, n.run(sudo, []string{"run", "--out", n.out, "--"}, program).Output(), "0022\n")
	assert.Len(t, harness.Spans(t, n.out), 1)

	folded := filepath.Join(n.dir, "folded")
	require.NoError(t, os.WriteFile(folded, []byte("main;work 1\n"), 0o644))
	results := []string{n.out}
	for name, args := range map[string][]string{
		"report.html":   {"report", "--from", n.out, "--out", "FILE"},
		"diff.json":     {"diff", n.out, n.out, "--out", "FILE"},
		"perfetto.json": {"explain", "--from", n.out, "--perfetto", "FILE"},
		"flame.svg":     {"profile", "--from", folded, "--out", "FILE"},
		"true.rec":      {"record", "--out", "FILE", "--", "true"},
	} {
		path := filepath.Join(n.dir, name)
		args[slices.Index(args, "FILE")] = path
		n.run(sudo, args)
		results = append(results, path)
	}
	for _, path := range results {
		assertPrivate(t, path)
		assert.True(t, canRead(alice, path), path)
	}

	elsewhere := filepath.Join(n.dir, "roots", "report.html")
	require.NoError(t, os.Mkdir(filepath.Dir(elsewhere), 0o755))
	n.run(sudo, []string{"report", "--from", n.out, "--out", elsewhere})
	assert.False(t, canRead(alice, elsewhere), "she could not have made a file there")
}

func TestAFileExporterKeepsRecordingsFromOtherUsers(t *testing.T) {
	n := newNode(t)
	// With this in it, a recording fills the rotated file by more than half.
	ballast := make([]byte, 450<<10)
	_, _ = rand.Read(ballast)
	out := filepath.Join(n.dir, "out")
	require.NoError(t, os.Mkdir(out, 0o755))
	for path, content := range map[string][]byte{n.dir + "/ballast": ballast, out + "/old.jsonl": nil, out + "/rotated.jsonl": nil} {
		require.NoError(t, os.WriteFile(path, content, 0o644))
	}
	config := fmt.Sprintf(`
receivers: {ebpf: {targets: {pids: [%s]}, control: {directory: %q}, recorder: {pids: [%[1]s], files: [%[3]q]}}}
exporters:
  file/new: {path: %[4]s/made/new.jsonl, create_directory: true}
  file/old: {path: %[4]s/old.jsonl, append: true}
  file/rotated: {path: %[4]s/rotated.jsonl, rotation: {max_megabytes: 1}}
  file/grouped: {path: "%[4]s/by-*.jsonl", group_by: {enabled: true, resource_attribute: kernel.stream}}
  file/stock: {path: %[4]s/stock.jsonl}
service:
  pipelines:
    traces: {receivers: [ebpf], exporters: [file/stock]}
    logs: {receivers: [ebpf], exporters: [file/new, file/rotated, file/grouped, file/old]}`, n.sleeper(), n.control(), n.dir+"/ballast", out)

	n.run([]string{harness.Underspan(), "validate", "--config", "yaml:" + config})
	entries, err := os.ReadDir(out)
	require.NoError(t, err)
	assert.Len(t, entries, 2, "validate makes no file")

	n.Process = harness.Collector(t, config, slices.Concat(usualUmask, []string{harness.Underspan()})...)
	assertPrivate(t, out+"/made/new.jsonl")
	assertPrivate(t, out+"/old.jsonl")
	for range 2 {
		n.run([]string{harness.Underspan(), "control", "--directory", n.control(), "save"})
	}
	inside, _ := filepath.Glob(out + "/underspan-recordings/*")
	require.Len(t, inside, 3, "the rotated file, its backup, and the group's")
	for _, path := range inside {
		assert.False(t, canRead(mallory, path), path)
	}
	require.NoError(t, n.Stop())
	for _, path := range append(inside, out+"/made/new.jsonl", out+"/old.jsonl", out+"/rotated.jsonl") {
		assertPrivate(t, path)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.Regexp(t, `"underspan\.recording"`, string(content), path)
	}
	assert.True(t, canRead(mallory, out+"/stock.jsonl"))
}
