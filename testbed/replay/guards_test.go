package replay

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
)

func requireDiverged(t *testing.T, o outcome, texts ...string) {
	t.Helper()
	require.Equal(t, 125, o.Status, o)
	for _, text := range texts {
		require.Contains(t, o.Stderr, text)
	}
}

func TestDivergenceSaysWhere(t *testing.T) {
	s := newStage(t)
	url, other, curl := s.http(), s.refusing(), s.tool("curl")
	s.record([]string{curl, "-sS", url + "/a"})
	requireDiverged(t, s.replay("--", curl, "-sS", url+"/b"), "sendto(127.0.0.1:"+port(url)+")", `sent "GET /b`, `expected "GET /a`, "byte 5")
	requireDiverged(t, s.replay("--", curl, "-sS", other), "connect(127.0.0.1:"+port(other)+")", "its next is to 127.0.0.1:"+port(url))
	requireDiverged(t, s.replay("--", curl, "-sS", url+"/a", url+"/a"), "expected nothing more")
	requireDiverged(t, s.replay("--", "bash", "-c", "cat </dev/tcp/127.0.0.1/"+port(url)), "read(127.0.0.1:", `until it is sent "GET /a`)
	requireDiverged(t, s.replay("--", "sleep", "infinity"), "waits for what the recording does not hold")
	requireDiverged(t, s.replay("--", "perl", "-e", "sleep 1 while 1"), "waits for what the recording does not hold")
}

func TestMadeUpIDsAreNoDivergence(t *testing.T) {
	s := newStage(t)
	url, named := s.http(), "/0b0e9f5e-3c1a-4a51-9d55-0d1f1c3e7a10"
	ask := func(digit, path string) []string {
		return []string{s.tool("curl"), "-sS", "-H", "traceparent: 00-" + strings.Repeat(digit, 32) + "-" + strings.Repeat(digit, 16) + "-01", url + path}
	}
	recorded := s.record(ask("1", named))
	require.Equal(t, recorded.Stdout, s.replay(append([]string{"--"}, ask("2", named)...)...).Stdout)
	requireDiverged(t, s.replay(append([]string{"--"}, ask("1", strings.Replace(named, "0b", "1c", 1))...)...), "expected")
}

func TestTheSandboxLeavesNoTrace(t *testing.T) {
	s := newStage(t)
	var visits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { visits.Add(1) }))
	defer server.Close()
	kept, shared := t.TempDir(), "/dev/shm/"+filepath.Base(filepath.Dir(s.dir))
	s.record([]string{s.tool("curl"), "-sS", server.URL})
	require.NoError(t, os.WriteFile(kept+"/old", []byte("old"), 0o644))

	replayed := s.replay("--", "sh", "-ec", `cd "$0"; echo new >old; echo new >new; echo new >"$1"; cat old new "$1"; curl -sS "$2"; ls /sys/class/net`, kept, shared, server.URL)
	require.Equal(t, 0, replayed.Status, replayed)
	require.Equal(t, "new\nnew\nnew\nlo\n", replayed.Stdout)
	old, err := os.ReadFile(kept + "/old")
	require.NoError(t, err)
	require.Equal(t, "old", string(old))
	require.NoFileExists(t, kept+"/new")
	require.NoFileExists(t, shared)
	require.EqualValues(t, 1, visits.Load())
}

func TestAScriptThatIsFixedInPlaceRunsAgainstTheRecordedData(t *testing.T) {
	s := newStage(t)
	dir := t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	write("app.sh", `echo old $(cat "$1")`)
	write("config", "then")
	command := []string{"sh", dir + "/app.sh", dir + "/config"}
	s.record(command)
	write("app.sh", `echo new $(cat "$1")`)
	write("config", "now")
	require.Equal(t, outcome{Stdout: "old then\n"}, s.replay())
	fixed := s.replay(append([]string{"--"}, command...)...)
	require.Equal(t, "new then\n", fixed.Stdout)
	require.Contains(t, fixed.Stderr, "unless --live names them: "+dir+"/config")
	require.Equal(t, "old now\n", s.replay("--live", "config", "--compare", "--seed", "1").Stdout)
}

// contents is all that a recording holds, decompressed.
func (s *stage) contents() (all []byte) {
	file, err := os.Open(s.recording)
	require.NoError(s, err)
	defer file.Close()
	reader, err := recording.NewReader(file)
	require.NoError(s, err)
	for {
		record, err := reader.Next()
		if err != nil {
			require.ErrorIs(s, err, io.EOF)
			return all
		}
		_, all = recording.Marshal(all, record)
	}
}

func TestRulesLeaveDataOut(t *testing.T) {
	t.Run("path", func(t *testing.T) {
		s := newStage(t)
		s.record([]string{"wc", "-c", s.file("server.key", "hunter2")}, "--omit-path", "*.key")
		require.False(t, bytes.Contains(s.contents(), []byte("hunter2")))
		requireDiverged(t, s.replay(), "server.key", "leaves its bytes out")
	})
	t.Run("port", func(t *testing.T) {
		s := newStage(t)
		url := s.http()
		s.record([]string{s.tool("curl"), "-sSo", "/dev/null", url + "/a"}, "--omit-port", port(url))
		require.False(t, bytes.Contains(s.contents(), []byte("/a is ")))
		requireDiverged(t, s.replay(), "a rule left the traffic of 127.0.0.1:"+port(url))
	})
	t.Run("pattern", func(t *testing.T) {
		s := newStage(t)
		header := s.file("header", "Authorization: Bearer hunter2\n")
		recorded := s.record([]string{s.tool("curl"), "-sS", "-H", "@" + header, "-H", "X-Other: Bearer hunter2", s.http() + "/a"}, "--omit-pattern", `Bearer (\w+)`)
		require.False(t, bytes.Contains(s.contents(), []byte("hunter2")))
		require.Equal(t, recorded, s.replay())
	})
}

func TestWhatCannotBeReplayedIsNamed(t *testing.T) {
	s := newStage(t)
	recorded := s.record(s.scene("c", "unreplayable", data(s)))
	require.Contains(t, recorded.Stderr, "io_uring, which cannot be replayed")
	require.Contains(t, recorded.Stderr, "changes to files, which cannot be replayed")
	requireDiverged(t, s.replay(), "inotify_add_watch")
}

func TestARecordingIsPrivateCappedAndChecked(t *testing.T) {
	s := newStage(t)
	require.NoError(t, os.WriteFile(s.recording, nil, 0o666))
	recorded := s.record([]string{"sh", "-c", "head -c 3000000 /dev/urandom | wc -c"}, "--max-size", "1")
	require.Equal(t, "3000000\n", recorded.Stdout)
	require.Contains(t, recorded.Stderr, "incomplete: it reached its size cap")
	require.Contains(t, s.replay().Stderr, "the recording is incomplete")
	info, err := os.Stat(s.recording)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	require.Less(t, info.Size(), int64(1<<20+4096))

	require.NoError(t, os.Truncate(s.recording, info.Size()-1))
	cut := s.replay()
	require.Equal(t, 1, cut.Status)
	require.Contains(t, cut.Stderr, "run.rec: the recording is truncated")
	require.Equal(t, 127, s.record([]string{"no-such-program"}).Status)
}

func TestTimeIsVirtualUnlessPaced(t *testing.T) {
	s := newStage(t)
	s.record([]string{"sleep", "0.5"})
	// A day would outlast the test's patience.
	require.Equal(t, 0, s.replay("--", "sleep", "1d").Status)
	start := time.Now()
	require.Equal(t, outcome{}, s.replay("--paced"))
	require.GreaterOrEqual(t, time.Since(start), 500*time.Millisecond)
}

func TestRecordOutlivesThreadsThatAreKilledAsTheyStart(t *testing.T) {
	s := newStage(t)
	require.Equal(t, outcome{Stdout: "all reaped\n"}, s.record(s.scene("c", "births")))
}
