package engine

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/underspan/underspan/internal/replay/recording"
)

func TestOnlyWhatAProgramMakesUpMayDiffer(t *testing.T) {
	const mine, given, later, other = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222",
		"33333333-3333-4333-8333-333333333333", "99999999-9999-4999-9999-999999999999"
	const inEnv = "44444444-4444-4444-8444-444444444444"
	for _, c := range []struct {
		recorded, now  string
		redacted, want bool
	}{
		{recorded: get("/a", traceA), now: get("/a", traceB), want: true},
		{recorded: get("/a", traceA), now: get("/b", traceA)},
		{recorded: "GET /\r\nX-Request-Id: abc\r\n", now: "GET /\r\nX-Request-Id: xyz\r\n", want: true},
		{recorded: "GET /\r\nDate: 1\r\nX-User: abc\r\n", now: "GET /\r\nDate: 2\r\nX-User: xyz\r\n"},
		{recorded: "GET /\r\nDate: 1\r\n", now: "GET /\r\nDate: 12\n"},
		{recorded: "put " + mine, now: "put " + other, want: true},
		{recorded: "get " + given, now: "get " + other},
		{recorded: "get " + inEnv, now: "get " + other},
		{recorded: "put " + later, now: "put " + other, want: true},
		{recorded: "key=***", now: "key=abc", redacted: true, want: true},
		{recorded: "key=***", now: "key=abc"},
	} {
		r := recordingOf(streamOf(recording.Dialed, "peer", 0, received(1, given), sent(2, c.recorded), received(3, later)))
		r.Env, r.Redacted = []string{"TENANT=" + inEnv}, c.redacted
		e := newEngine(r, Plan{}, nil)
		turn := e.conversations[0].opening.next
		assert.Equal(t, c.want, e.fits(turn, 0, []byte(c.now)), "%q", c.now)
		assert.Equal(t, c.want, e.fits(turn, 4, []byte(c.now[4:])), "%q, sent in two parts", c.now)
	}
}

func TestEachMessageOfANetlinkReplyGetsTheNewSequenceNumber(t *testing.T) {
	message := func(sequence string) string { return "\x10\x00\x00\x00type" + sequence + "port" }
	conn := &peerConn{ids: map[string][]byte{"old1": []byte("new1")}}
	r := &reply{turn: newConversation(streamOf(recording.Datagram, "netlink", 0)).opening, rest: []byte(message("old1") + message("old1") + message("old2"))}
	assert.Equal(t, message("new1")+message("new1")+message("old2"), string(conn.withOwnID(r)))
}
