package replay

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/testbed/internal/harness"
)

// shop is a service under the flight recorder.
type shop struct {
	*stage
	address, control string
	budget           string
	command, env     []string
	service          *harness.Process
	collector        *harness.Process
	client           *http.Client
	visits           int
}

// patience is how long the service waits for a price, and slow is the delay of a price that comes too late. Both
// are far above the delays that load causes.
const patience, slow = "1500ms", "?sleep=2500ms"

func newShop(t *testing.T, language string) *shop {
	s := &shop{stage: newStage(t), address: harness.FreeAddress(), control: t.TempDir(), budget: "100%", client: &http.Client{Transport: &http.Transport{}}}
	s.env = []string{"ADDR=" + s.address, "PRICES=" + s.http(), "PYTHONDONTWRITEBYTECODE=1"}
	if language != "node" {
		s.env = append(s.env, "REDIS=127.0.0.1:"+s.redis(), "POSTGRES=postgres://test:Linux@127.0.0.1:"+s.postgres()+"/postgres")
	}
	s.command = map[string][]string{"go": {harness.Path("bin", "goshop")}, "python": {harness.Python(), testdata("shop.py")}, "node": {s.tool("node"), testdata("shop.js")}}[language]
	harness.Need(t, s.command[0])
	return s
}

// watch starts the collector, with the recorder's keys.
func (s *shop) watch(keys string) {
	s.collector = harness.Collector(s.T, fmt.Sprintf(`
receivers: {ebpf: {targets: {pids: [%d]}, overhead_budget: %s, control: {directory: %q}, recorder: {directory: %q, %s}}}
exporters: {nop: {}}
service: {pipelines: {traces: {receivers: [ebpf], exporters: [nop]}}}`, os.Getpid(), s.budget, s.control, s.control+"/saved", keys))
}

// start runs the service by a name of its own, with the recorder there first.
func (s *shop) start(keys string) {
	name := "shop-" + rand.Text()[:8]
	s.watch(fmt.Sprintf("executables: [%s], %s", name, keys))
	script := filepath.Join(s.TempDir(), name)
	harness.Executable(s.T, script, fmt.Appendf(nil, "#!/bin/sh\nexec %s %s\n", strings.Join(s.command, " "), patience))
	s.run(script)
}

func (s *shop) run(command ...string) {
	s.service = harness.Background(s.T, nil, slices.Concat([]string{"env", "-i", "PATH=" + os.Getenv("PATH")}, s.env, command)...)
	require.NoError(s, s.service.AwaitPort(s.address))
}

func traceOfVisit(n int) string { return fmt.Sprintf("%032x", n) }

// visit returns the line that the service printed.
func (s *shop) visit(query string) string {
	s.visits++
	request, err := http.NewRequest(http.MethodGet, fmt.Sprintf("http://%s/%d%s", s.address, s.visits, query), nil)
	require.NoError(s, err)
	request.Header.Set("traceparent", "00-"+traceOfVisit(s.visits)+"-0000000000000001-01")
	response, err := s.client.Do(request)
	require.NoError(s, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s, err)
	return string(body) + "\n"
}

// save returns what the command said, and takes the service and its world away.
func (s *shop) save() string {
	said, err := exec.Command(harness.Underspan(), "control", "--directory", s.control, "save").CombinedOutput()
	require.NoError(s, err, "%s\n%s", said, s.collector.Output())
	saved, _ := filepath.Glob(s.control + "/saved/*")
	require.Len(s, saved, 1)
	s.recording = saved[0]
	require.NoError(s, s.service.Stop())
	require.NoError(s, s.collector.Stop())
	s.strike()
	return string(said)
}

func (s *shop) saved() *recording.Recording {
	file, err := os.Open(s.recording)
	require.NoError(s, err)
	defer file.Close()
	r, err := recording.Read(file)
	require.NoError(s, err)
	return r
}

func (s *shop) prints(want string, args ...string) outcome {
	s.Helper()
	got := s.replay(args...)
	require.Zero(s, got.Status, "%v\n%s%s", args, got.Stdout, got.Stderr)
	assert.Equal(s, want, got.Stdout, "%v\n%s", args, got.Stderr)
	return got
}

// The logins and the prepared statements have left the window by the time of the incident.
func TestAWindowReplaysAnIncidentAndItsFix(t *testing.T) {
	for _, language := range []string{"go", "python", "node"} {
		t.Run(language, func(t *testing.T) {
			s := newShop(t, language)
			s.start("max_size_mib: 1")
			for range 3 {
				s.visit("")
			}
			time.Sleep(1100 * time.Millisecond) // after which pgx checks a connection before it uses it
			for range 150 {
				s.visit("?padding=" + strings.Repeat("x", 4000))
			}
			from := time.Now().Format(time.RFC3339Nano)
			lines := []string{s.visit(""), s.visit(slow), s.visit("")}
			require.Equal(t, "/155 failed\n", lines[1])
			time.Sleep(1500 * time.Millisecond) // for the late reply
			assert.Equal(t, 1, strings.Count(s.save(), "\n"), "it names something as lost, or as not replayable")

			whole := s.replay()
			require.Zero(t, whole.Status, whole.Stderr)
			assert.Contains(t, whole.Stdout, lines[0]+lines[1]+lines[2])
			assert.NotContains(t, whole.Stdout, "/4 ", "the window did not roll")
			for line := range strings.Lines(whole.Stdout) {
				require.True(t, strings.Contains(s.service.Output(), line), "the service never printed %q", line)
			}
			for range replays(t) {
				s.prints(strings.Join(lines, ""), "--from", from)
			}
			incident := []string{"--trace", traceOfVisit(155)}
			assert.Regexp(t, `GET /155.* [12]\d{3}\.\d ms +HTTP/1.1 504.* 1[56]\d\d\.\d ms +HTTP/1.1 504`, s.prints(lines[1], incident...).Stderr)

			fixed := s.replay(slices.Concat(incident, []string{"--"}, s.command, []string{"5000ms"})...)
			assert.Regexp(t, `^/155 .*/155 is \w+\n$`, fixed.Stdout, fixed.Stderr)
			assert.Regexp(t, `GET /155.*HTTP/1.1 504.*HTTP/1.1 200`, fixed.Stderr)
			prices := "peer=" + strings.TrimPrefix(s.env[1], "PRICES=http://")
			s.prints(fixed.Stdout, append(incident, "--timeout", prices+",to=5s")...)
			s.prints("/154 failed\n", "--trace", traceOfVisit(154), "--delay", prices+",by=2s")
			assert.Contains(t, s.replay("--trace", traceOfVisit(999)).Stderr, "none of the window's")
		})
	}
}

func TestARunningServiceIsRecordedWithoutItsSecrets(t *testing.T) {
	s := newShop(t, "node")
	s.env = append(s.env, "TOKEN=card-4111")
	s.run(append(s.command, patience)...)
	s.visit("")
	settings := s.file("shop.conf", "limit = 5\n")
	s.watch(fmt.Sprintf(`pids: [%d], omit_patterns: ['card-(\d+)'], files: [%q]`, s.service.Process.Pid, s.dir+"/*.conf"))
	line := s.visit("?card-4111")
	s.save()
	info, err := os.Stat(s.recording)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	r := s.saved()
	assert.Contains(t, r.Env, "TOKEN=card-****")
	for _, c := range r.Conversations {
		for _, e := range c.Events {
			assert.NotContains(t, string(e.Data), "card-4111")
		}
	}
	s.prints(line)
	s.prints("limit = 5\n", "--", "cat", settings)
}

func TestWhatAWindowLacksIsNamedWhenItIsSavedAndNeverInvented(t *testing.T) {
	for name, c := range map[string]struct{ keys, named string }{
		"TLS": {"", "is TLS, which a fresh process cannot take up"}, "a port": {"omit_ports: [PORT]", "a rule left out the traffic of 127.0.0.1"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, "node")
			if name == "TLS" {
				s.env = append(s.env, "PRICES="+s.https(), "NODE_TLS_REJECT_UNAUTHORIZED=0")
			}
			s.start(strings.ReplaceAll(c.keys, "PORT", port(s.env[1])))
			require.Contains(t, s.visit(""), "/1 is ")
			assert.Contains(t, s.save(), c.named)
			got := s.replay()
			assert.Equal(t, 125, got.Status)
			assert.Regexp(t, `diverged.*connect\(127.0.0.1:\d+\).*the window has none`, got.Stderr)
		})
	}
}

func TestALostNoteMarksTheRecordingIncomplete(t *testing.T) {
	s := newShop(t, "node")
	s.start("max_size_mib: 64")
	s.visit("")
	require.NoError(t, s.collector.Process.Signal(syscall.SIGSTOP))
	for range 300 { // twice what the kernel's buffer holds
		s.visit("?" + strings.Repeat("x", 14_000))
	}
	require.NoError(t, s.collector.Process.Signal(syscall.SIGCONT))
	assert.Contains(t, s.save(), "traffic was lost")
	assert.Contains(t, s.replay("--trace", traceOfVisit(1)).Stderr, "the recording is incomplete")
}

func TestTheKillSwitchStopsTheRecorder(t *testing.T) {
	s := newShop(t, "node")
	s.start("")
	s.visit("")
	require.NoError(t, exec.Command(harness.Underspan(), "control", "--directory", s.control, "stop").Run())
	s.visit("")
	assert.Contains(t, s.save(), "probes are stopped")
	assert.Contains(t, s.replay("--trace", traceOfVisit(2)).Stderr, "none of the window's 1 requests")
}
