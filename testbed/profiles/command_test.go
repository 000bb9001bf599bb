package profiles

import (
	"encoding/xml"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/model/profile"
	"github.com/underspan/underspan/testbed/internal/harness"
)

var dotnet = flag.String("dotnet", "", "where fetch-dotnet has installed .NET")

func TestRuntimes(t *testing.T) {
	classes := harness.Path(".tools", "profiles")
	harness.Need(t, known, python, filepath.Join(classes, "Known.class"))
	t.Parallel()
	type program struct {
		command []string
		// hot and blocker match the heaviest stacks, including callers that only a correct unwinder finds.
		hot, blocker string
	}
	programs := map[string]program{
		"native":  {[]string{compile(t)}, `^_start;.*;main;qsort.*;compare;hot$`, `^_start;.*;main;blocker;.*pipe_read_\[k\]`},
		"go":      {[]string{known, "rounds"}, `;main\.main;main\.rounds;main\.hot;main\.spin$`, `;main\.rounds;main\.blocker;time\.Sleep;`},
		"jvm":     {[]string{"java", "-cp", classes, "Known"}, `;JavaMain;.*;Known\.main;Known\.hot$`, `;Known\.main;Known\.blocker;.*LockSupport\.parkNanos;`},
		"nodejs":  {[]string{"node", source("known.js")}, `;uv_run;.*;round \S+;hot \S+known\.js`, `;uv_run;.*;round \S+;blocker \S+known\.js`},
		"cpython": {[]string{python, source("known.py")}, `;py::main:[^;]+;py::hot:`, `;py::main:[^;]+;py::blocker:.*nanosleep`},
	}
	if *dotnet != "" {
		programs["dotnet"] = program{[]string{*dotnet + "/lib/dotnet/dotnet", *dotnet + "/Known.dll"}, `coreclr_execute_assembly;.*Known::Hot\(`, `Known::Main\(.*Known::Blocker\(`}
	}
	for runtime, p := range programs {
		for kind, want := range map[string]string{"cpu": p.hot, "offcpu": p.blocker} {
			t.Run(runtime+"/"+kind, func(t *testing.T) {
				t.Parallel()
				got := take(t, append([]string{"--type", kind, "--"}, p.command...)...)
				assert.Regexp(t, want, got.heaviest())
				assert.True(t, slices.ContainsFunc(got.Samples, func(s profile.Sample) bool { return s.Process.Runtime == runtime }), "the runtime was not detected")
				if runtime == "native" {
					checkNative(t, kind, got)
				}
				function := regexp.MustCompile(`(?i)hot|blocker`).FindString(want)
				assert.Regexp(t, `(?m)^ +\S+ +\S+% +\S+% +\S+ +([3-9]\d|100)[.\d]*% .*\b`+function+`\b`, run(t, "go", "tool", "pprof", "-top", "-cum", got.path))
			})
		}
	}
}

// checkNative compares a profile with the program's own clocks.
func checkNative(t *testing.T, kind string, got taken) {
	if kind == "cpu" {
		assert.InEpsilon(t, 1e3*got.said(t, "burned"), got.under(";hot;"), 0.25)
		return
	}
	assert.InEpsilon(t, 1e3*got.said(t, "blocked"), got.under(";blocker;"), 0.25)
	assert.True(t, slices.ContainsFunc(got.Samples, func(s profile.Sample) bool {
		return slices.Contains(s.Stack, "blocker") && strings.Contains(strings.Join(s.Waker, ";"), ";answerer;answer;")
	}), "no wait has its waker")
}

func TestAllocationsAreWeighed(t *testing.T) {
	harness.Need(t, known)
	t.Parallel()
	native := compile(t)
	t.Run("malloc", func(t *testing.T) {
		assert.InEpsilon(t, 10*1000*16<<10, take(t, "--type", "alloc", "--", native, "hoard").under(";main;hoard;malloc;"), 0.35)
	})
	t.Run("Go's heap", func(t *testing.T) {
		got := take(t, "--type", "alloc", "--", known, "hoard")
		assert.InEpsilon(t, got.said(t, "allocated"), got.under(";main.hoard;"), 0.35)
	})
	t.Run("page faults", func(t *testing.T) {
		assert.InEpsilon(t, 10*4<<20, take(t, "--type", "memory", "--", native).under(";main;touch;"), 0.25)
	})
}

// The program is static and stripped, and is pid 1 in a root of its own.
func TestNamesComeFromInsideAContainerAndNoLinkLeadsOut(t *testing.T) {
	harness.Need(t)
	t.Parallel()
	program := compile(t, "-static", "-Wl,--build-id=0xc0ffee00")
	root, outside := filepath.Dir(program), harness.File(t, "outside.map", "10000000 100 secret\n")
	debug, inside := root+"/usr/lib/debug/.build-id/c0/ffee00.debug", root+"/tmp/perf-1.map"
	run(t, "sh", "-ec", `mkdir -p "${1%/*}" "${0%/*}/tmp"; objcopy --only-keep-debug "$0" "$1"; strip "$0"`, program, debug)
	heaviest := func() string {
		return take(t, "--", "unshare", "--pid", "--fork", "--root", root, "/known", "compile").heaviest()
	}
	later := time.Now().Add(time.Hour) // than the program's start

	require.NoError(t, os.WriteFile(inside, []byte("10000000 100 replaced\n10000000 100 compiled\n"), 0o644))
	require.NoError(t, os.Chtimes(inside, later, later))
	assert.Regexp(t, `compiled$`, heaviest())
	require.NoError(t, os.Chtimes(inside, later, later.Add(-2*time.Hour)))
	assert.Regexp(t, `\[jit\]$`, heaviest(), "an earlier process's map")
	require.NoError(t, os.Remove(inside))
	require.NoError(t, os.Symlink(outside, inside))
	require.NoError(t, os.Chtimes(outside, later, later))
	got := take(t, "--", "sh", "-c", `unshare --pid --fork --root "$0" /known compile; unshare --root "$0" /known`, root)
	assert.Zero(t, got.under("secret"))
	assert.Positive(t, got.under("[jit]"))
	assert.Positive(t, got.under(";compare;hot;"), "by the debug file")
}

func TestARunningProcessAndADifference(t *testing.T) {
	harness.Need(t, known)
	t.Parallel()
	program := harness.Background(t, nil, known, "forever")
	before := take(t, "--pid", fmt.Sprint(program.Process.Pid), "--duration", "700ms")
	assert.Contains(t, before.heaviest(), ";main.hot;")
	after := harness.File(t, "after.txt", "\ufeffknown;<b>new</b> 5000\r\n")
	assert.Regexp(t, `(?m)^known;<b>new</b> 0 5000\n(.*\n)*known;.*;main\.hot;main\.spin [1-9]\d* 0$`, run(t, harness.Underspan(), "profile", "--from", after, "--base", before.path))
	assert.Negative(t, take(t, "--from", after, "--base", before.path).under(";main.hot;"))
	var drawing struct {
		Titles []string `xml:"g>title"`
		Script string   `xml:"script"`
	}
	require.NoError(t, xml.Unmarshal([]byte(run(t, harness.Underspan(), "profile", "--from", after, "--base", before.path, "--format", "svg")), &drawing))
	assert.Contains(t, drawing.Titles, "<b>new</b> (0 ms before, 5 ms after, +5 ms)")
	assert.Contains(t, drawing.Script, "function zoom")
}

func TestBadRequestsAreRefusedAndAStatusPassesThrough(t *testing.T) {
	harness.Need(t)
	t.Parallel()
	garbage := harness.File(t, "garbage", "\x1f\x8b no gzip")
	for _, c := range []struct {
		arguments, says string
		status          int
	}{
		{"", "give one of --pid", 1},
		{"--pid 4194304", "there is no process 4194304", 1},
		{"--type heap -- true", `"heap" is no type of profile`, 1},
		{"--from " + garbage, "not readable as pprof", 1},
		{"--out /no/such/file -- true", "--out", 1},
		{"-- no-such-program", "not found", 127},
		{"-- false", " samples in ", 1},
	} {
		cmd := exec.Command(harness.Underspan(), append([]string{"profile"}, strings.Fields(c.arguments)...)...)
		out, _ := cmd.CombinedOutput()
		assert.Contains(t, string(out), c.says)
		assert.Equal(t, c.status, cmd.ProcessState.ExitCode(), c.arguments)
	}
}
