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

// line is our end of one of the program's connections, where we play the peer.
type line struct {
	// fd is -1 once either end has closed.
	fd         int
	role       recording.Role
	name, peer string
	// expect is the turn that should come next, and sent is how much of it has.
	expect, last *turn
	sent         []byte
	turns        int
	// loose is set while what is sent goes unchecked.
	loose bool
	// coming has the replies that are not yet in the socket, of which the first few are due.
	coming   []*reply
	due      int
	latest   time.Duration
	withheld bool
	// datagrams has those that are in the socket, and ids the queries' numbers: recorded, and now.
	datagrams []*reply
	ids       map[string][]byte
	// errno is for the next call to report.
	errno          unix.Errno
	plugged, ended bool
	// connecting is set until a connection is made or refused.
	connecting bool
}

type reply struct {
	*recording.Event
	turn *turn
	rest []byte
	// withheld is set until the program has given up on it.
	withheld bool
}

func (l *line) describe() string {
	switch t := l.expect; {
	case l.connecting:
		return fmt.Sprintf("the connection to %s was never made", l.name)
	case t != nil && !t.used && len(t.sent) > len(l.sent):
		return fmt.Sprintf("%s says no more until it is sent %s", l.name, excerpt(t.sent, len(l.sent)))
	default:
		return fmt.Sprintf("the recording has nothing more from %s", l.name)
	}
}

// begin starts a talk on a line.
func (e *engine) begin(l *line, t *talk, at time.Duration) {
	e.finish(l, t.opening, at)
}

// finish has a turn's replies come, as long after it as they did.
func (e *engine) finish(l *line, t *turn, at time.Duration) {
	if t.index > 0 {
		l.turns++
		e.release(l)
	}
	t.used, t.finished, t.replied = true, at, -1
	l.last, l.expect, l.sent, l.loose, e.wakes = t, t.next, nil, false, 0
	if e.window != nil && l.role == recording.Dialed {
		l.expect = nil
	} else if e.window != nil && l.role == recording.Accepted {
		e.window.answeredAt = at
		delete(e.window.inHand, l)
	}
	e.late = max(e.late, at-t.time)
	if len(t.replies) == 0 && (t.index == 0 || t.next != nil) {
		return
	}
	change := e.retime(l, t)
	for _, event := range t.replies {
		r := &reply{Event: event, turn: t, rest: event.Data}
		gap, ok := change.apply(max(0, event.Time-t.time))
		t.warp = max(0, event.Time-t.time) + change.delay - gap
		if l.coming = append(l.coming, r); !ok || l.withheld {
			r.withheld, l.withheld, e.withheld[l] = true, true, true
			continue
		}
		l.latest = max(l.latest, at+gap)
		e.late = max(e.late, l.latest-event.Time)
		e.nextDue(l, t.talk.ID)
	}
}

// nextDue has one more of a line's replies fall due, at its latest time.
func (e *engine) nextDue(l *line, rank int) {
	e.worldAt(l.latest, rank, func() {
		l.due++
		e.pump(l)
	})
}

// release lets what a shortened timeout has held back come at last.
func (e *engine) release(l *line) {
	if !l.withheld {
		return
	}
	l.withheld, l.latest = false, max(l.latest, e.now)
	delete(e.withheld, l)
	for _, r := range l.coming {
		if r.withheld {
			r.withheld = false
			e.nextDue(l, 0)
		}
	}
}

func (e *engine) releaseWithheld() (some bool) {
	for l := range e.withheld {
		e.note("the program never gave up on %s, so --timeout had no timeout to shorten", l.name)
		e.release(l)
		some, e.wakes = true, 0
	}
	return some
}

func (e *engine) pumpAll() (moved bool) {
	for l := range e.backlog {
		moved = e.pump(l) || moved
	}
	return moved
}

// pump writes what is due, as far as there is room.
func (e *engine) pump(l *line) (moved bool) {
	for ; l.due > 0 && l.fd >= 0; l.due, l.coming, moved = l.due-1, l.coming[1:], true {
		r := l.coming[0]
		if e.wakes = 0; e.window != nil && l.role == recording.Accepted && len(r.Data) > 0 {
			e.window.took(l, r.Time, e.now)
		}
		switch {
		case len(r.Data) > 0 || l.role == recording.Datagram:
			n, err := unix.Write(l.fd, l.withOwnID(r))
			if err != nil && !errors.Is(err, unix.EAGAIN) {
				e.hangUp(l)
				return moved
			}
			if r.rest = r.rest[max(n, 0):]; err != nil || len(r.rest) > 0 {
				e.backlog[l] = true
				return moved || n > 0
			}
			if r.turn.replied = e.now; l.role == recording.Datagram {
				l.datagrams = append(l.datagrams, r)
			}
		case r.Errno != 0 || l.role == recording.Standard:
			l.errno, l.ended = unix.Errno(r.Errno), true
			e.hangUp(l)
			return true
		default:
			l.ended = true
			_ = unix.Shutdown(l.fd, unix.SHUT_WR)
		}
	}
	delete(e.backlog, l)
	return moved
}

// withOwnID gives a reply the number that its query had this time.
func (l *line) withOwnID(r *reply) []byte {
	from, to := r.turn.talk.queryID()
	if to == 0 {
		return r.rest
	}
	data := slices.Clone(r.rest)
	for message := data; len(message) >= to; {
		copy(message[from:to], l.ids[string(message[from:to])])
		length := (int(ptracer.Int32(append(message[:2:2], 0, 0))) + 3) &^ 3
		if from == 0 || length == 0 || length > len(message) { // only netlink has several to a datagram
			break
		}
		message = message[length:]
	}
	return data
}

func (e *engine) hangUp(l *line) {
	if l.fd >= 0 {
		unix.Close(l.fd)
	}
	if l.fd = -1; e.window != nil {
		delete(e.window.inHand, l)
	}
	delete(e.backlog, l)
	delete(e.withheld, l)
}

// plug fills the program's socket, so that it is not writable.
func (e *engine) plug(c *call, l *line) {
	l.plugged = true
	c.Task.Borrow(c.Int(c.FD), func(own int) {
		_ = unix.SetsockoptInt(own, unix.SOL_SOCKET, unix.SO_SNDBUF, 1)
		for junk := bytes.Repeat([]byte{0}, 4096); unix.Send(own, junk, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == nil; {
			continue
		}
	})
}

func (l *line) unplug() {
	l.plugged = false
	for junk := make([]byte, 64<<10); l.fd >= 0; {
		if n, _ := unix.Read(l.fd, junk); n <= 0 {
			return
		}
	}
}

func (e *engine) receive(c *call, l *line) {
	room := c.AddressRoom()
	e.socketWait(c, func(result int64) {
		if c.expired {
			e.release(l)
		}
		if result >= 0 && len(l.datagrams) > 0 {
			r := l.datagrams[0]
			if c.Int(c.Flags)&unix.MSG_PEEK == 0 || r.Errno != 0 {
				l.datagrams = l.datagrams[1:]
			}
			if c.SetAddress(r.From, room); r.Errno != 0 {
				c.thread.SetResult(-int64(r.Errno))
			}
		} else if result >= 0 {
			c.SetAddress(nil, room)
		}
		if l.errno != 0 && (result == 0 || result == ptracer.Failure(unix.ECONNRESET)) {
			c.thread.SetResult(ptracer.Failure(l.errno))
			l.errno = 0
		}
		if e.backlog[l] {
			e.pump(l)
		}
	})
}
