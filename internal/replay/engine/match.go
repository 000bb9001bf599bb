package engine

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

// These match the values that a program makes up afresh in each run. The first group is the part
// that may differ.
var (
	volatileHeader = regexp.MustCompile(`(?i)\n(?:traceparent|tracestate|b3|x-b3-\w+|uber-trace-id|x-amzn-trace-id|sentry-trace|` +
		`x-cloud-trace-context|(?:x-)?(?:request|correlation|trace|span)-id|idempotency-key|date): ?([^\r\n]+)`)
	traceparent = regexp.MustCompile(`00-([0-9a-f]{32}-[0-9a-f]{16})-0[0-9a-f]`)
	uuid        = regexp.MustCompile(`(?i)([0-9a-f]{8}-[0-9a-f]{4}-[1467][0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12})`)
)

// queryID returns the range of a datagram's bytes that its reply repeats: the id of a DNS query, or
// the sequence number of a netlink message.
func (conv *conversation) queryID() (from, to int) {
	if conv.Role == recording.Datagram && ptracer.Endpoint(conv.Peer).Port() == 53 {
		return 0, 2
	} else if conv.Name == "netlink" {
		return 8, 12
	}
	return 0, 0
}

// findVolatile finds the ranges of a turn that may differ.
func (e *engine) findVolatile(t *turn) {
	t.scanned = true
	if from, to := t.conversation.queryID(); to > 0 {
		t.volatile = append(t.volatile, [2]int{from, to})
	}
	for _, pattern := range []*regexp.Regexp{volatileHeader, traceparent, uuid} {
		for _, at := range pattern.FindAllSubmatchIndex(t.sent, -1) {
			// A UUID that the program was given names something, so a request with another UUID
			// would have another answer.
			if pattern != uuid || !e.wasInput(t.sent[at[2]:at[3]], t) {
				t.volatile = append(t.volatile, [2]int{at[2], at[3]})
			}
		}
	}
}

// wasInput says whether an id had reached the program before a turn: in its arguments, its
// environment, a file or a stream.
func (e *engine) wasInput(id []byte, t *turn) bool {
	if slices.ContainsFunc(slices.Concat(e.Args, e.Env), func(s string) bool { return strings.Contains(s, string(id)) }) ||
		slices.ContainsFunc(e.Files, func(f *recording.File) bool { return bytes.Contains(f.Data, id) }) {
		return true
	}
	return slices.ContainsFunc(e.Conversations, func(c *recording.Conversation) bool {
		return c.Role != recording.Pseudo && slices.ContainsFunc(c.Events, func(event *recording.Event) bool {
			return event.Op == recording.Received && event.Time < t.time && bytes.Contains(event.Data, id)
		})
	})
}

// matchLength returns how many leading bytes of data match a turn's bytes from an offset on.
// Volatile and redacted bytes match anything.
func (e *engine) matchLength(t *turn, offset int, data []byte) int {
	expected := t.sent[min(offset, len(t.sent)):]
	n := min(len(expected), len(data))
	if bytes.Equal(expected[:n], data[:n]) || offset == 0 && wire.SameLogin(expected, data) {
		return n
	}
	if !t.scanned {
		e.findVolatile(t)
	}
	for i := range n {
		if expected[i] != data[i] && (!e.Redacted || expected[i] != recording.Filler) &&
			!slices.ContainsFunc(t.volatile, func(span [2]int) bool { return span[0] <= offset+i && offset+i < span[1] }) {
			return i
		}
	}
	return n
}

// fits reports whether data matches an unused turn's bytes from an offset on.
func (e *engine) fits(t *turn, offset int, data []byte) bool {
	if t == nil || t.used || len(t.sent) <= offset || t.conversation.Role == recording.Datagram && len(data) != len(t.sent) {
		return false
	}
	return e.matchLength(t, offset, data) == min(len(data), len(t.sent)-offset)
}

// search finds a request among all that the peer was sent, since a pool may use its connections in
// another order. It prefers the same place in a conversation, and then the earliest. Except in HTTP, a
// connection's first request matches only a first request, since it may be a login.
func (e *engine) search(conn *peerConn, request []byte) (found *turn) {
	if e.window != nil {
		return e.searchWindow(conn, request)
	}
	anywhere := conn.role == recording.Datagram || wire.IsHTTP(request)
	for _, conv := range e.byPeer[peerKey{conn.role, conn.name}] {
		for t := conv.opening.next; t != nil; t = t.next {
			better := found == nil || (t.index == conn.turns+1) != (found.index == conn.turns+1) && t.index == conn.turns+1 ||
				(t.index == conn.turns+1) == (found.index == conn.turns+1) && t.time < found.time
			if better && (anywhere || (t.index == 1) == (conn.turns == 0)) && e.fits(t, 0, request) {
				found = t
			}
		}
	}
	return found
}
