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
	if c.socket.line == nil && !e.attachDatagram(c, c.Destination()) {
		return
	}
	l := c.socket.line
	if next := l.expect; l.errno == 0 && next != nil && next.errno != 0 && len(l.sent) == 0 {
		e.finish(l, next, c.time)
		c.fail(next.errno)
		return
	}
	switch {
	case l.errno != 0:
		c.fail(l.errno)
		l.errno = 0
	case l.plugged && !c.Blocks():
		c.fail(unix.EAGAIN)
	case l.fd < 0:
		c.fail(unix.EPIPE)
	case c.Layout == ptracer.Messages:
		count := min(c.Int(3), 1024)
		for i := range count {
			data := c.Gather(i, recording.MaxData)
			if c.SetSent(i, len(data)); !e.hear(c, l, data) {
				return
			}
		}
		c.wrote(count)
	default:
		limit, stalled := e.room(c, l)
		data := c.payload(limit)
		if len(data) == 0 && stalled {
			c.fail(unix.EAGAIN)
		} else if e.hear(c, l, data) {
			c.wrote(len(data))
		}
	}
}

// room returns how much a send may take, and plugs the socket where it was full.
func (e *engine) room(c *call, l *line) (limit int, stalled bool) {
	t := l.expect
	for t != nil && len(t.stalls) > 0 && t.stalls[0].offset < len(l.sent) {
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
	if limit = s.offset - len(l.sent); offered <= limit || c.Blocks() && s.length != ptracer.Forever && !e.onScript {
		return 1 << 30, false
	}
	if t.stalls = t.stalls[1:]; len(t.sent) == 0 && t.next != nil {
		defer e.finish(l, t, c.time)
	}
	if e.plug(c, l); s.length != ptracer.Forever {
		e.worldAt(c.time+s.length, t.talk.ID, l.unplug)
	}
	return limit, true
}

// hear says whether the replay goes on.
func (e *engine) hear(c *call, l *line, data []byte) bool {
	if e.window != nil && l.role == recording.Datagram {
		return e.dropDatagram(c, l, data)
	}
	for len(data) > 0 {
		t := l.expect
		if !l.loose && !e.fits(t, len(l.sent), data) && l.role != recording.Accepted {
			if other := e.search(l, slices.Concat(l.sent, data)); other != nil {
				t, l.expect = other, other
			}
		}
		if l.loose || !e.fits(t, len(l.sent), data) {
			if !e.unchecked(l, data) {
				e.diverge(c, "%s", e.mismatch(l, data))
				return false
			}
			e.hearLoosely(l, data)
			return true
		}
		n := min(len(data), len(t.sent)-len(l.sent))
		if l.sent, data = append(l.sent, data[:n]...), data[n:]; len(l.sent) < len(t.sent) {
			break
		}
		if from, to := t.talk.queryID(); to > 0 && len(t.sent) >= to {
			l.ids[string(t.sent[from:to])] = l.sent[from:to]
		}
		t.actual = firstLine(l.sent)
		e.finish(l, t, c.time)
	}
	return true
}

// unchecked says whether the program may send what it did not. A server's
// responses are its output, which a changed run is expected to change. Telemetry is
// all ids and times, and its reply does not depend on them.
func (e *engine) unchecked(l *line, data []byte) bool {
	if l.loose || l.role == recording.Accepted && !e.onScript || wire.IsTelemetry(slices.Concat(l.sent, data)) ||
		l.last != nil && wire.IsTelemetry(l.last.sent) {
		return true
	}
	return slices.ContainsFunc(e.plan.Unchecked, func(peer string) bool {
		host, port, _ := fault.ParsePeer(peer)
		return fault.IsPeer(host, port, l.name)
	})
}

// hearLoosely takes a turn to be over once the program has nothing else to do.
func (e *engine) hearLoosely(l *line, data []byte) {
	t := l.expect
	if l.loose {
		return
	}
	// Until the peer has spoken again, this is more of the last turn.
	if last := l.last; t == nil || t.shutdown || last != nil && last.index > 0 && len(l.sent) == 0 && last.replied < 0 && len(last.replies) > 0 {
		if last != nil && last.index > 0 {
			last.finished = e.now
		}
		return
	}
	l.loose, t.actual = true, firstLine(slices.Concat(l.sent, data))
	e.at(e.now, func() { e.finish(l, t, e.now) })
}

func (e *engine) mismatch(l *line, data []byte) string {
	t, sent := l.expect, slices.Concat(l.sent, data)
	if t == nil || t.used || len(t.sent) == 0 {
		return fmt.Sprintf("the program sent %s; expected nothing more", excerpt(sent, 0))
	}
	at := e.agrees(t, 0, sent)
	return fmt.Sprintf("the program sent %s; expected %s (they differ from byte %d)", excerpt(sent, at), excerpt(t.sent, at), at)
}

// excerpt quotes the bytes around a place.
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
