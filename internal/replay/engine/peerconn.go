package engine

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// peerConn is the engine's end of one of the program's connections, where the engine plays the
// peer.
type peerConn struct {
	// fd is -1 once either end has closed.
	fd         int
	role       recording.Role
	name, peer string
	// expect is the turn that should come next, and sent is the part of it that the program has
	// sent.
	expect, last *turn
	sent         []byte
	turns        int
	// unchecked is set while the program's bytes are accepted without comparing them.
	unchecked bool
	// pending has the replies that are not yet in the socket. The first due of them have reached
	// their time, and latest is the time of the last that is scheduled.
	pending  []*reply
	due      int
	latest   time.Duration
	withheld bool
	// datagrams has the replies that are in the socket and unread. ids maps a recorded query's id
	// to the id that the query has in this run.
	datagrams []*reply
	ids       map[string][]byte
	// errno is the error for the next call to report.
	errno       unix.Errno
	full, ended bool
	// connecting is set until a connection is made or refused.
	connecting bool
}

type reply struct {
	*recording.Event
	turn *turn
	rest []byte
	// withheld is set while --timeout holds the reply back, until the program has given up on it.
	withheld bool
}

func (conn *peerConn) describe() string {
	switch t := conn.expect; {
	case conn.connecting:
		return fmt.Sprintf("the connection to %s was never made", conn.name)
	case t != nil && !t.used && len(t.sent) > len(conn.sent):
		return fmt.Sprintf("%s says no more until it is sent %s", conn.name, excerpt(t.sent, len(conn.sent)))
	default:
		return fmt.Sprintf("the recording has nothing more from %s", conn.name)
	}
}

// begin starts a conversation on a connection, with whatever the peer said first.
func (e *engine) begin(conn *peerConn, conv *conversation, at time.Duration) {
	e.finishTurn(conn, conv.opening, at)
}

// finishTurn marks a turn as sent, and schedules each of its replies as long after it as in the
// recording.
func (e *engine) finishTurn(conn *peerConn, t *turn, at time.Duration) {
	if t.index > 0 {
		conn.turns++
		e.release(conn)
	}
	t.used, t.finished, t.replied = true, at, -1
	conn.last, conn.expect, conn.sent, conn.unchecked, e.wakes = t, t.next, nil, false, 0
	if e.window != nil && conn.role == recording.Dialed {
		conn.expect = nil
	} else if e.window != nil && conn.role == recording.Accepted {
		e.window.answeredAt = at
		delete(e.window.inFlight, conn)
	}
	e.late = max(e.late, at-t.time)
	if len(t.replies) == 0 && (t.index == 0 || t.next != nil) {
		return
	}
	change := e.retime(conn, t)
	for _, event := range t.replies {
		r := &reply{Event: event, turn: t, rest: event.Data}
		gap, ok := change.apply(max(0, event.Time-t.time))
		t.frozen = max(0, event.Time-t.time) + change.delay - gap
		conn.pending = append(conn.pending, r)
		if !ok || conn.withheld {
			r.withheld, conn.withheld, e.withheld[conn] = true, true, true
			continue
		}
		conn.latest = max(conn.latest, at+gap)
		e.late = max(e.late, conn.latest-event.Time)
		e.nextDue(conn, t.conversation.ID)
	}
}

// nextDue makes one more of a connection's pending replies due, at the connection's latest time.
func (e *engine) nextDue(conn *peerConn, rank int) {
	e.externalAt(conn.latest, rank, func() {
		conn.due++
		e.flush(conn)
	})
}

// release schedules the replies that --timeout has withheld.
func (e *engine) release(conn *peerConn) {
	if !conn.withheld {
		return
	}
	conn.withheld, conn.latest = false, max(conn.latest, e.now)
	delete(e.withheld, conn)
	for _, r := range conn.pending {
		if r.withheld {
			r.withheld = false
			e.nextDue(conn, 0)
		}
	}
}

func (e *engine) releaseWithheld() (some bool) {
	for conn := range e.withheld {
		e.note("the program never gave up on %s, so --timeout had no timeout to shorten", conn.name)
		e.release(conn)
		some, e.wakes = true, 0
	}
	return some
}

func (e *engine) flushAll() (moved bool) {
	for conn := range e.backlog {
		moved = e.flush(conn) || moved
	}
	return moved
}

// flush writes the replies that are due to the socket, as far as there is room. It says whether it
// wrote any.
func (e *engine) flush(conn *peerConn) (moved bool) {
	for ; conn.due > 0 && conn.fd >= 0; conn.due, conn.pending, moved = conn.due-1, conn.pending[1:], true {
		r := conn.pending[0]
		e.wakes = 0
		if e.window != nil && conn.role == recording.Accepted && len(r.Data) > 0 {
			e.window.requestArrived(conn, r.Time, e.now)
		}
		switch {
		case len(r.Data) > 0 || conn.role == recording.Datagram:
			n, err := unix.Write(conn.fd, conn.withOwnID(r))
			if err != nil && !errors.Is(err, unix.EAGAIN) {
				e.hangUp(conn)
				return moved
			}
			r.rest = r.rest[max(n, 0):]
			if err != nil || len(r.rest) > 0 {
				e.backlog[conn] = true
				return moved || n > 0
			}
			r.turn.replied = e.now
			if conn.role == recording.Datagram {
				conn.datagrams = append(conn.datagrams, r)
			}
		case r.Errno != 0 || conn.role == recording.Standard:
			conn.errno, conn.ended = unix.Errno(r.Errno), true
			e.hangUp(conn)
			return true
		default:
			conn.ended = true
			_ = unix.Shutdown(conn.fd, unix.SHUT_WR)
		}
	}
	delete(e.backlog, conn)
	return moved
}

// withOwnID returns a reply's bytes, with the id that its query has in this run.
func (conn *peerConn) withOwnID(r *reply) []byte {
	from, to := r.turn.conversation.queryID()
	if to == 0 {
		return r.rest
	}
	data := slices.Clone(r.rest)
	for message := data; len(message) >= to; {
		copy(message[from:to], conn.ids[string(message[from:to])])
		length := (int(ptracer.Int32(append(message[:2:2], 0, 0))) + 3) &^ 3
		if from == 0 || length == 0 || length > len(message) { // only netlink has several messages in a datagram
			break
		}
		message = message[length:]
	}
	return data
}

func (e *engine) hangUp(conn *peerConn) {
	if conn.fd >= 0 {
		unix.Close(conn.fd)
	}
	conn.fd = -1
	if e.window != nil {
		delete(e.window.inFlight, conn)
	}
	delete(e.backlog, conn)
	delete(e.withheld, conn)
}

// fillSendBuffer fills the program's socket with junk, so that it is not writable.
func (e *engine) fillSendBuffer(c *call, conn *peerConn) {
	conn.full = true
	c.Task.Borrow(c.Int(c.FD), func(own int) {
		_ = unix.SetsockoptInt(own, unix.SOL_SOCKET, unix.SO_SNDBUF, 1)
		for junk := bytes.Repeat([]byte{0}, 4096); unix.Send(own, junk, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == nil; {
			continue
		}
	})
}

func (conn *peerConn) drainSendBuffer() {
	conn.full = false
	for junk := make([]byte, 64<<10); conn.fd >= 0; {
		if n, _ := unix.Read(conn.fd, junk); n <= 0 {
			return
		}
	}
}

func (e *engine) receive(c *call, conn *peerConn) {
	room := c.AddressRoom()
	e.socketWait(c, func(result int64) {
		if c.expired {
			e.release(conn)
		}
		if result >= 0 && len(conn.datagrams) > 0 {
			r := conn.datagrams[0]
			if c.Int(c.Flags)&unix.MSG_PEEK == 0 || r.Errno != 0 {
				conn.datagrams = conn.datagrams[1:]
			}
			c.SetAddress(r.From, room)
			if r.Errno != 0 {
				c.thread.SetResult(-int64(r.Errno))
			}
		} else if result >= 0 {
			c.SetAddress(nil, room)
		}
		if conn.errno != 0 && (result == 0 || result == ptracer.Failure(unix.ECONNRESET)) {
			c.thread.SetResult(ptracer.Failure(conn.errno))
			conn.errno = 0
		}
		if e.backlog[conn] {
			e.flush(conn)
		}
	})
}
