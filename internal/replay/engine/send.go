package engine

import (
	"fmt"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/fault"
	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
	"github.com/underspan/underspan/internal/replay/wire"
)

// send checks what the program sends against the recording. The bytes go nowhere.
func (e *engine) send(c *call) {
	if c.socket.conn == nil && !e.attachDatagram(c, c.Destination()) {
		return
	}
	conn := c.socket.conn
	if next := conn.expect; conn.errno == 0 && next != nil && next.errno != 0 && len(conn.sent) == 0 {
		e.finishTurn(conn, next, c.time)
		c.fail(next.errno)
		return
	}
	switch {
	case conn.errno != 0:
		c.fail(conn.errno)
		conn.errno = 0
	case conn.full && !c.Blocks():
		c.fail(unix.EAGAIN)
	case conn.fd < 0:
		c.fail(unix.EPIPE)
	case c.Layout == ptracer.Messages:
		count := min(c.Int(3), 1024)
		for i := range count {
			data := c.Gather(i, recording.MaxData)
			c.SetSent(i, len(data))
			if !e.matchSent(c, conn, data) {
				return
			}
		}
		c.wrote(count)
	default:
		limit, stalled := e.sendLimit(c, conn)
		data := c.payload(limit)
		if len(data) == 0 && stalled {
			c.fail(unix.EAGAIN)
		} else if e.matchSent(c, conn, data) {
			c.wrote(len(data))
		}
	}
}

// sendLimit returns how many bytes a send may take. Where the recorded socket became full, it fills
// this one for as long, and stalled is set.
func (e *engine) sendLimit(c *call, conn *peerConn) (limit int, stalled bool) {
	t := conn.expect
	for t != nil && len(t.stalls) > 0 && t.stalls[0].offset < len(conn.sent) {
		t.stalls = t.stalls[1:]
	}
	if t == nil || len(t.stalls) == 0 {
		return 1 << 30, false
	}
	s, offered := t.stalls[0], c.Room()
	if c.Kind == ptracer.Sendfile {
		offered = len(c.payload(1 << 30))
	}
	// A call that blocks was cut short only by a timeout, after which nothing was sent.
	limit = s.offset - len(conn.sent)
	if offered <= limit || c.Blocks() && s.length != ptracer.Forever && !e.onScript {
		return 1 << 30, false
	}
	t.stalls = t.stalls[1:]
	if len(t.sent) == 0 && t.next != nil {
		defer e.finishTurn(conn, t, c.time)
	}
	e.fillSendBuffer(c, conn)
	if s.length != ptracer.Forever {
		e.externalAt(c.time+s.length, t.conversation.ID, conn.drainSendBuffer)
	}
	return limit, true
}

// matchSent matches the bytes that the program sent to recorded turns. It says whether the send
// succeeds; if not, the call has failed or the replay has diverged.
func (e *engine) matchSent(c *call, conn *peerConn, data []byte) bool {
	if e.window != nil && conn.role == recording.Datagram {
		return e.dropDatagram(c, conn, data)
	}
	for len(data) > 0 {
		t := conn.expect
		if !conn.unchecked && !e.fits(t, len(conn.sent), data) && conn.role != recording.Accepted {
			if other := e.search(conn, slices.Concat(conn.sent, data)); other != nil {
				t, conn.expect = other, other
			}
		}
		if conn.unchecked || !e.fits(t, len(conn.sent), data) {
			if !e.isUnchecked(conn, data) {
				e.diverge(c, "%s", e.mismatch(conn, data))
				return false
			}
			e.acceptUnchecked(conn, data)
			return true
		}
		n := min(len(data), len(t.sent)-len(conn.sent))
		conn.sent, data = append(conn.sent, data[:n]...), data[n:]
		if len(conn.sent) < len(t.sent) {
			break
		}
		if from, to := t.conversation.queryID(); to > 0 && len(t.sent) >= to {
			conn.ids[string(t.sent[from:to])] = conn.sent[from:to]
		}
		t.actual = firstLine(conn.sent)
		e.finishTurn(conn, t, c.time)
	}
	return true
}

// isUnchecked says whether the program may send other bytes than the recorded ones. A server's
// responses are its output, which a changed run is expected to change. Telemetry is all ids and
// times, and its reply does not depend on them.
func (e *engine) isUnchecked(conn *peerConn, data []byte) bool {
	if conn.unchecked || conn.role == recording.Accepted && !e.onScript || wire.IsTelemetry(slices.Concat(conn.sent, data)) ||
		conn.last != nil && wire.IsTelemetry(conn.last.sent) {
		return true
	}
	return slices.ContainsFunc(e.plan.Unchecked, func(peer string) bool {
		host, port, _ := fault.ParsePeer(peer)
		return fault.IsPeer(host, port, conn.name)
	})
}

// acceptUnchecked accepts bytes without comparing them. The turn then ends once every thread is
// blocked.
func (e *engine) acceptUnchecked(conn *peerConn, data []byte) {
	t := conn.expect
	if conn.unchecked {
		return
	}
	// Until the peer has spoken again, this is more of the last turn.
	if last := conn.last; t == nil || t.shutdown || last != nil && last.index > 0 && len(conn.sent) == 0 && last.replied < 0 && len(last.replies) > 0 {
		if last != nil && last.index > 0 {
			last.finished = e.now
		}
		return
	}
	conn.unchecked, t.actual = true, firstLine(slices.Concat(conn.sent, data))
	e.at(e.now, func() { e.finishTurn(conn, t, e.now) })
}

func (e *engine) mismatch(conn *peerConn, data []byte) string {
	t, sent := conn.expect, slices.Concat(conn.sent, data)
	if t == nil || t.used || len(t.sent) == 0 {
		return fmt.Sprintf("the program sent %s; expected nothing more", excerpt(sent, 0))
	}
	at := e.matchLength(t, 0, sent)
	return fmt.Sprintf("the program sent %s; expected %s (they differ from byte %d)", excerpt(sent, at), excerpt(t.sent, at), at)
}

// excerpt quotes the bytes around an offset.
func excerpt(data []byte, at int) string {
	from, to := max(0, min(at, len(data))-40), min(len(data), at+60)
	text := strconv.Quote(string(data[from:to]))
	if from > 0 {
		text = "…" + text
	}
	if to < len(data) {
		text += "…"
	}
	return text
}
