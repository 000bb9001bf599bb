package engine

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/underspan/underspan/internal/replay/recording"
)

func TestDifference(t *testing.T) {
	for pair, want := range map[[2]string]string{
		{"a\nb\n", "a\nc\n"}: `line 2 is "c\n"; expected "b\n"`,
		{"a\n", "a\nb"}:      `line 2 is "b"; expected ""`,
		{"span 00f067aa0ba902b7\n", "span b7ad6b7169203331\n"}: "",
		{"at 1798200527152516\n", "at 1798200527152517\n"}:     `line 1 is "at 1798200527152517\n"; expected "at 1798200527152516\n"`,
	} {
		require.Equal(t, want, Difference([]byte(pair[0]), []byte(pair[1])))
	}
}

func TestAnUnchangedReplayIsHeldToItsOutputAndStatus(t *testing.T) {
	for _, c := range []struct {
		after            Outcome
		redacted         bool
		divergence, note string
	}{
		{after: Outcome{Stderr: []byte("a\nkey=***\n")}},
		{after: Outcome{Stderr: []byte("key=***\na\n")}, note: "stderr has the recorded lines, in another order"},
		{after: Outcome{Stderr: []byte("a\nkey=abc\n")}, redacted: true},
		{after: Outcome{Stderr: []byte("a\nkey=abc\n")}, divergence: `at 0s, write(stderr): line 2 is "key=abc\n"; expected "key=***\n"`},
		{after: Outcome{Stderr: []byte("a\nkey=***\n"), Status: 3}, divergence: "at 0s, exit_group: the status is 3; expected 0"},
	} {
		e := &engine{Recording: &recording.Recording{Header: recording.Header{Redacted: c.redacted}}}
		e.checkOutcome(Outcome{Stderr: []byte("a\nkey=***\n")}, c.after)
		require.Equal(t, c.divergence, e.divergence)
		require.Equal(t, c.note, strings.Join(e.notes, ";"))
	}
}

func TestCompareShowsBothRunsSideBySide(t *testing.T) {
	r := &Result{
		Before:   Outcome{Status: 3, Duration: 1180 * ms, Stdout: []byte("start\nerror\nend\n")},
		After:    Outcome{Duration: 1502 * ms, Stdout: []byte("start\npaid\nend\n")},
		Requests: []Request{{Peer: "db:1", Line: "POST /pay", Before: Reply{Latency: -1}, After: Reply{1500 * ms, "200 OK"}}},
	}
	var out strings.Builder
	r.Compare(&out)
	require.Equal(t, `                         before     after
exit status              3          0
duration                 1180.0 ms  1502.0 ms
POST /pay, sent to db:1  no reply   1500.0 ms  200 OK
stdout: differs from line 2
  before: error
  after:  paid
stderr: the same
`, out.String())

	out.Reset()
	r.Window, r.Requests = true, append(r.Requests, make([]Request, maxRows+1)...)
	r.Requests[0].Served = true
	r.Compare(&out)
	require.Regexp(t, `^ +before +after\nPOST /pay, served on db:1 (?s:.*)\nand 2 more requests\n$`, out.String())
	require.Equal(t, "POST /pay: 200 OK\n", string(r.responses()))
}

func TestLabelsAndExcerptsAreShort(t *testing.T) {
	require.Equal(t, "GET /a HTTP/1.1", label([]byte(get("/a", traceA))))
	require.Equal(t, `*1\r\n$4\r\nPING\r\n`, label([]byte("*1\r\n$4\r\nPING\r\n")))
	require.Equal(t, strings.Repeat(`\x00`, 12), label(make([]byte, 100)))
	long := []byte(strings.Repeat("a", 100) + strings.Repeat("b", 100))
	require.Equal(t, `…"`+strings.Repeat("a", 40)+strings.Repeat("b", 60)+`"…`, excerpt(long, 100))
}
