package reports

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/present/perfetto/perfettotest"
	"github.com/underspan/underspan/internal/present/report"
	"github.com/underspan/underspan/testbed/internal/harness"
)

const markup = "<img src=x onerror=alert(1)></code><script>alert(2)</script> `a` \\| [b](http://b.example) **c** www.d.example"

// run is what `underspan run` leaves of testdata/shop.py.
type run struct{ spans, events, store string }

func shop(t *testing.T, mode string, requests int, env ...string) run {
	dir := t.TempDir()
	r := run{filepath.Join(dir, "spans.jsonl"), filepath.Join(dir, "events.jsonl"), filepath.Join(dir, "store")}
	config := fmt.Sprintf(`yaml:
receivers: {otlp: {}}
connectors: {evidence: {}}
exporters: {file: {path: %q}}
service: {pipelines: {traces: {receivers: [otlp], exporters: [evidence]}, logs/events: {receivers: [evidence], exporters: [file]}}}`, r.events)
	require.NoError(t, harness.Background(t, env, harness.Underspan(), "run", "--out", r.spans, "--store", r.store, "--config", config, "--",
		harness.Python(), "testdata/shop.py", mode, fmt.Sprint(requests)).Wait())
	return r
}

func command(t *testing.T, args ...string) (stdout []byte, status int) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	require.True(t, err == nil || cmd.ProcessState.ExitCode() == 2, "%v: %v\n%s", args, err, &stderr)
	return stdout, cmd.ProcessState.ExitCode()
}

func underspan(t *testing.T, args ...string) []byte {
	t.Helper()
	stdout, status := command(t, append([]string{harness.Underspan()}, args...)...)
	require.Zero(t, status)
	return stdout
}

func script(name string) string { return harness.Path(".tools", "reports", name) }

func node[T any](t *testing.T, name string, args ...string) (found T) {
	t.Helper()
	stdout, _ := command(t, append([]string{"node", script(name)}, args...)...)
	require.NoError(t, json.Unmarshal(stdout, &found))
	return found
}

func TestOnTheRealPipeline(t *testing.T) {
	harness.Need(t, harness.Python(), script("installed.json"), "/usr/bin/chromium")
	calm, locked := shop(t, "calm", 100, "NAME="+markup), shop(t, "locked", 100, "NAME="+markup)
	t.Run("a regression fails the job", func(t *testing.T) { regression(t, calm, locked) })
	// How often two samples of one workload differ by chance is tested in testbed/saved.
	t.Run("a run's file and its store do not differ", func(t *testing.T) {
		assert.Contains(t, string(underspan(t, "diff", "--fail", calm.spans, calm.store)), "No regression in 4 operations")
	})
	t.Run("pages", func(t *testing.T) { pages(t, calm, locked) })
	t.Run("timeline", func(t *testing.T) { timeline(t, locked) })
}

func pages(t *testing.T, calm, locked run) {
	dir := t.TempDir()
	var paths []string
	for _, format := range []string{"html", "md"} {
		for name, args := range map[string][]string{
			"files": {"report", "--from", locked.spans, "--from", locked.events}, "store": {"report", "--store", locked.store}, "diff": {"diff", "--ignore", "runqueue", calm.store, locked.store},
		} {
			paths = append(paths, filepath.Join(dir, name+"."+format))
			underspan(t, append(args, "--out", paths[len(paths)-1])...)
		}
	}
	shown := node[map[string]struct {
		Text                                        string
		Headings, Tags, Links, Backgrounds, Trouble []string
		TooWide                                     bool
	}](t, "pages.js", paths...)
	for _, path := range paths {
		page, name := shown[path], filepath.Base(path)
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		assert.NotContains(t, string(content), "SECRET", name)
		assert.Contains(t, page.Text, markup, name)
		assert.Contains(t, page.Text, "<i>backup</i>", name)
		assert.Empty(t, page.Trouble, name)
		assert.False(t, slices.Contains(page.Tags, "img") || slices.Contains(page.Tags, "script"), name)
		assert.Empty(t, slices.DeleteFunc(page.Links, func(link string) bool { return strings.HasPrefix(link, "#") }), name)
		if strings.HasSuffix(name, ".html") {
			assert.NotEqual(t, page.Backgrounds[0], page.Backgrounds[1], "%s has one theme", name)
			assert.False(t, page.TooWide, name)
			assert.Contains(t, page.Tags, "svg", "%s has no flame graph", name)
		}
		if !strings.HasPrefix(name, "diff") {
			assert.Equal(t, []string{"Summary", "Method and environment", "Breakdown", "Evidence", "Data quality", "Next steps"}, page.Headings, name)
			assert.Regexp(t, `lock.file → sleep\.? (It )?cost .* of 200 requests.* <i>backup</i>`, page.Text, name)
			assert.Contains(t, page.Text, "lslocks", name)
		}
	}
	between := func(name string) string {
		_, rest, _ := strings.Cut(shown[filepath.Join(dir, name)].Text, "By cause")
		body, _, _ := strings.Cut(rest, "Data quality")
		return body
	}
	assert.Equal(t, between("files.html"), between("store.html"))
}

func regression(t *testing.T, calm, locked run) {
	out, status := command(t, harness.Underspan(), "diff", "--fail", "--json", "--ignore", "runqueue", calm.spans, locked.store)
	var d report.Diff
	require.NoError(t, json.Unmarshal(out, &d))
	var names []string
	for _, key := range d.Regressed {
		names = append(names, key.Name)
	}
	require.Equal(t, 2, status, "%s", out)
	require.Subset(t, names, []string{markup, "write ledger"}, "%s", out)

	// The truth is what the spans round the lock took.
	var sums [2]float64
	for n, r := range []run{calm, locked} {
		for _, span := range harness.Spans(t, r.spans) {
			if span.Name() == "write ledger" {
				sums[n] += span.Duration().Seconds() * 1e3 / 100
			}
		}
	}
	pay := d.Operations[slices.Index(names, markup)]
	lock := pay.States[0]
	require.Equal(t, "lock", lock.Name, "the state that grew most")
	require.NotEmpty(t, pay.Culprits)
	assert.Equal(t, "<i>backup</i>", pay.Culprits[0].Name)
	truth := sums[1] - sums[0]
	assert.True(t, lock.Sure() && lock.Low < truth && truth < lock.High, "%+v against %v", lock, sums)
}

func timeline(t *testing.T, locked run) {
	// The slowest span may be one that a neighbour held up.
	var id string
	var longest float64
	for _, span := range harness.Spans(t, locked.spans) {
		if ms := span.Number("kernel.time.lock_ms"); ms > longest && span.Text("causal.root_cause") == "sleep" {
			id, longest = span.TraceID().String(), ms
		}
	}
	file := underspan(t, "explain", id, "--store", locked.store, "--perfetto", "-")
	assert.Equal(t, string(file), string(underspan(t, "explain", id, "--from", locked.spans, "--from", locked.events, "--perfetto", "-")))
	assert.NotContains(t, string(file), "SECRET")
	places, arrows := perfettotest.Check(t, file)
	all := strings.Join(append(places, arrows...), "\n")
	assert.Contains(t, all, "/spans/"+markup)
	for _, want := range []string{
		`(?m)^<i>backup</i> on .* states/sleep`, `(?m)^shop on .* states/lock.file flock`,
		`/spans/write ledger > shop on .* waits/lock.file flock`, `waits/lock.file flock > <i>backup</i> on .* waits/sleep`,
	} {
		assert.Regexp(t, want, all)
	}
}
