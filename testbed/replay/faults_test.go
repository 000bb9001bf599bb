package replay

import (
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/testbed/internal/harness"
)

func peer(url string) string { return "peer=" + strings.TrimPrefix(url, "http://") }

// impatient has, for each runtime's way of timing out, a client that asks for a
// path and waits so many seconds.
var impatient = map[string]func(s *stage, url, path string, seconds float64) []string{
	"c": func(s *stage, url, path string, seconds float64) []string {
		return s.scene("c", "timeout", port(url), path, decimal(1000*seconds))
	},
	"go": func(s *stage, url, path string, seconds float64) []string {
		return s.scene("go", "timeout", url+path, decimal(seconds)+"s")
	},
	"python": func(s *stage, url, path string, seconds float64) []string {
		return s.scene("python", "timeout", url+path, decimal(seconds))
	},
	"node": func(s *stage, url, path string, seconds float64) []string {
		return s.scene("node", "timeout", url+path, decimal(1000*seconds))
	},
	"curl": func(s *stage, url, path string, seconds float64) []string {
		return []string{s.tool("curl"), "-sS", "--max-time", decimal(seconds), url + path}
	},
}

func decimal(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func requireGaveUp(t *testing.T, o outcome) {
	t.Helper()
	require.Contains(t, []int{3, 28}, o.Status, o)
	require.NotContains(t, o.Stdout, " is ")
	require.NotContains(t, o.Stderr, "changed nothing")
}

func TestAGoodRunTimesOutWhenItsReplyIsDelayedOrItsTimeoutCut(t *testing.T) {
	for name, client := range impatient {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			url := s.http()
			recorded := s.record(client(s, url, "/a?sleep=100ms", 90))
			require.Contains(t, recorded.Stdout, "/a is")
			require.Equal(t, recorded, s.replay("--delay", peer(url)+",by=10s"))
			requireGaveUp(t, s.replay("--delay", peer(url)+",by=91s"))
			requireGaveUp(t, s.replay("--timeout", peer(url)+",to=50ms"))
			require.Equal(t, recorded, s.replay("--delay", peer(url)+",by=91s", "--timeout", peer(url)+",to=10m"))
		})
	}
}

func TestARaisedTimeoutGetsTheReplyThatCameTooLate(t *testing.T) {
	for name, client := range impatient {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			url, asked := s.withholding()
			// The server answers once the client has hung up, however slow the machine.
			recorded := s.record(client(s, url, "/a", 2), "--linger", "1m")
			requireGaveUp(t, recorded)
			require.Equal(t, recorded, s.replay())
			if !asked.Load() {
				t.Skip("the client gave up before it had sent its request")
			}
			raised := s.replay("--timeout", peer(url)+",to=10m")
			require.Equal(t, 0, raised.Status, raised)
			require.Contains(t, raised.Stdout, "/a is late")
			requireGaveUp(t, s.replay("--timeout", peer(url)+",to=1ms"))

			fixed := s.replay(append([]string{"--"}, client(s, url, "/a", 600)...)...)
			require.Equal(t, 0, fixed.Status, fixed)
			require.Contains(t, fixed.Stdout, "/a is late")
			require.Regexp(t, `exit status +(3|28) +0\n`, fixed.Stderr)
			require.Regexp(t, `GET /a HTTP/1\.., sent to [0-9.:]+ +no reply +[0-9.]+ ms +HTTP/1.1 200 OK`, fixed.Stderr)
			require.Contains(t, fixed.Stderr, "after:  /a is late")
		})
	}
}

func TestFail(t *testing.T) {
	s := newStage(t)
	url := s.http()
	recorded := s.record(s.scene("python", "retry", url))
	lines := strings.SplitAfter(recorded.Stdout, "\n")
	refused := lines[0] + "error: <urlopen error [Errno 111] Connection refused>\n" + lines[1] + lines[2]
	require.Equal(t, outcome{Stdout: refused}, s.replay("--fail", "syscall=connect,nth=2,errno=ECONNREFUSED"))

	scenario := harness.File(t, "scenario", "\ufeff# the second call\r\nFAIL Syscall=Connect, nth=2, errno=econnrefused\r\n")
	require.Equal(t, outcome{Stdout: refused}, s.replay("--scenario", scenario))

	missed := s.replay("--fail", "syscall=connect,nth=9,errno=ECONNREFUSED")
	require.Equal(t, recorded.Stdout, missed.Stdout)
	require.Contains(t, missed.Stderr, "changed nothing: 3 calls or answers matched it")

	// The reply is spent, and the recording has no second one.
	reset := s.replay("--fail", "syscall=read,"+peer(url)+",nth=1,errno=ECONNRESET")
	require.Equal(t, 125, reset.Status)
	require.Contains(t, reset.Stderr, `sent "GET /a HTTP/1.1`)
}

func TestFaultsOnFiles(t *testing.T) {
	s := newStage(t)
	recorded := s.record(shell(`start=$SECONDS; cat data >copy && sync copy && echo took $(((SECONDS - start) / 1000))`)(s))
	require.Equal(t, outcome{Stdout: "took 0\n"}, recorded)
	require.Contains(t, s.replay("--fail", "syscall=write,path=copy,errno=ENOSPC").Stderr, "No space left on device")
	require.Contains(t, s.replay("--fail", "syscall=open,path="+s.dir+"/d*,errno=EACCES").Stderr, "data: Permission denied")
	require.Contains(t, s.replay("--fail", "syscall=fsync,errno=EIO").Stderr, "Input/output error")
	require.Equal(t, outcome{Stdout: "took 3\n"}, s.replay("--delay", "syscall=fsync,path=copy,by=1h"))
}

func TestAServerFacesItsClientsWithASlowDependency(t *testing.T) {
	for _, language := range []string{"go", "node"} {
		t.Run(language, func(t *testing.T) {
			s := newStage(t)
			url := s.http()
			s.visit("/one", "/two")
			recorded := s.record(s.scene(language, "server", url))
			slow := s.replay("--compare", "--delay", peer(url)+",nth=2,by=500s")
			require.Equal(t, recorded.Status, slow.Status, slow)
			require.Regexp(t, `GET /one HTTP/1.1, served on .* OK +\d{1,5}\.\d ms +HTTP/1.1 200 OK`, slow.Stderr)
			require.Regexp(t, `GET /two HTTP/1.1, served on .* OK +5\d{5}\.\d ms +HTTP/1.1 200 OK`, slow.Stderr)
		})
	}
}

func TestASweepPrintsASeedThatFailsAgain(t *testing.T) {
	s := newStage(t)
	recorded := s.record(s.scene("python", "race", s.http()))
	require.Equal(t, outcome{Stdout: "['/first', '/second']\n"}, recorded)
	swept := s.replay("--sweep", "40", "--jitter", "10m")
	require.Equal(t, 1, swept.Status, swept)
	seed := regexp.MustCompile(`seed (\d+) fails: the exit status is 1; expected 0`).FindStringSubmatch(swept.Stderr)
	require.NotNil(t, seed, swept)
	for range 2 {
		require.Equal(t, outcome{Status: 1, Stdout: "['/second', '/first']\n"}, s.replay("--seed", seed[1], "--jitter", "10m"))
	}
}

func TestASweepPassesAProgramWithNoRace(t *testing.T) {
	s := newStage(t)
	s.record(s.scene("go", "pool", s.http()))
	require.Equal(t, outcome{Stderr: "underspan: all 3 seeds pass\n"}, s.replay("--sweep", "3"))
}
