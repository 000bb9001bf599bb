package engine

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

func (e *engine) connect(c *call) {
	k, address := c.socket, c.Destination()
	if k.line != nil || k.internal {
		c.reconnect()
		return
	}
	k.name = ptracer.AddressName(address)
	key := peerKey{recording.Dialed, k.name}
	if e.window != nil {
		if !e.connectWithin(c, address, nil) {
			e.connectInWindow(c)
		}
		return
	}
	t := e.claim(key)
	if (t == nil || t.Internal || !e.onScript) && e.connectWithin(c, address, t) {
		return
	}
	switch talks := e.talks[key]; {
	case t != nil && t.Internal: // its listener is not there yet
		t.claimed = false
		c.fail(unix.ECONNREFUSED)
	case t != nil:
		if e.hasPayload(c, t) {
			e.dial(c, t, true)
		}
	case ptracer.Family(address) == unix.AF_UNIX && (len(talks) == 0 || talks[0].refused() == unix.ENOENT) && unix.Access(k.name, unix.F_OK) != nil:
		c.fail(unix.ENOENT) // as the C library finds for its name cache
	case slices.ContainsFunc(talks, func(t *talk) bool { return t.Internal }):
		c.fail(unix.ECONNREFUSED)
	default:
		// A pool may open more connections for the same requests, and Go's leaves some unused.
		i := slices.IndexFunc(talks, func(t *talk) bool {
			return t.connected != nil && t.refused() == 0 && (t.unfinished() || c.Task.Process.IsGo())
		})
		if i < 0 {
			e.diverge(c, "expected no more connections to it: the recording has %d%s", len(talks), e.expectedPeers())
			return
		}
		e.dial(c, talks[i], false)
	}
}

func (t *talk) refused() unix.Errno {
	if t.connected == nil {
		return 0
	}
	return unix.Errno(t.connected.Errno)
}

func (t *talk) unfinished() bool {
	for turn := t.opening.next; turn != nil; turn = turn.next {
		if !turn.used && len(turn.sent) > 0 {
			return true
		}
	}
	return false
}

func (e *engine) expectedPeers() string {
	for _, t := range e.all {
		if t.Role == recording.Dialed && !t.claimed && t.refused() != unix.ENOENT {
			return ", and its next is to " + t.Name
		}
	}
	return ""
}

// reconnect answers a program that asks after a connection by connecting again.
func (c *call) reconnect() {
	switch l := c.socket.line; {
	case l != nil && l.connecting:
		c.fail(unix.EALREADY)
	case l != nil && l.errno != 0:
		c.fail(l.errno)
		l.errno = 0
	case c.socket.confirmed:
		c.fail(unix.EISCONN)
	default:
		c.socket.confirmed = true
		c.thread.Answer(0)
	}
}

// dial connects as a talk did and, if it is the call's own, begins it.
func (e *engine) dial(c *call, t *talk, own bool) {
	k, blocks, took := c.socket, c.Blocks(), ptracer.Forever
	if t.connected != nil {
		took = t.connected.Time - t.Time
	}
	change := e.retimeCall(c, t.ID)
	took, inTime := change.apply(took)
	if !inTime || t.connected == nil {
		took = ptracer.Forever
	}
	pending := !blocks && (t.Pending || change.changed || ptracer.Family(t.Peer) != unix.AF_UNIX && t.refused() == 0)
	if k.local = t.Local; !pending && t.refused() != 0 && took != ptracer.Forever {
		e.hold(c.thread, c.time+took, func() { c.fail(t.refused()) })
		return
	}
	l := &line{fd: e.wire(c, c.Int(c.FD), unix.SOCK_STREAM), role: recording.Dialed, name: k.name, connecting: true}
	k.line, k.peer = l, t.Peer
	at := c.time + took
	connected := func() {
		if l.connecting, l.errno = false, t.refused(); l.errno != 0 {
			k.peer = nil
			e.hangUp(l)
		} else {
			l.unplug()
		}
	}
	if took != ptracer.Forever {
		e.worldAt(at, t.ID, connected)
		if own && t.refused() == 0 {
			e.begin(l, t, at)
		}
	}
	if pending {
		e.plug(c, l)
		c.fail(unix.EINPROGRESS)
		return
	}
	// It sleeps where a signal can reach it, as an alarm may be its timeout.
	result := int64(0)
	c.timed, c.deadline = took != ptracer.Forever, at
	if patience := e.timeouts[timeoutKey{c.target, true}]; patience > 0 && patience < took {
		c.timed, c.deadline, result = true, c.time+patience, ptracer.Failure(unix.EINPROGRESS)
	}
	c.again = func() {
		c.thread.Replace("pause")
		e.wait(c, func() int64 { k.confirmed = result == 0; return result }, nil)
	}
	c.again()
}

// connectWithin joins two of the program's own sockets, if one listens there.
func (e *engine) connectWithin(c *call, address []byte, t *talk) bool {
	k, from, joined := c.socket, e.newAddress(), false
	if k.local == nil && t != nil {
		k.local = t.Local
	}
	for _, listener := range slices.Backward(e.listeners) {
		if !ptracer.Reaches(address, listener.local) {
			continue
		}
		c.Task.Borrow(c.Int(c.FD), func(own int) {
			if unix.Bind(own, from) != nil { // an earlier try has named it
				name, _ := unix.Getsockname(own)
				from, _ = name.(*unix.SockaddrUnix)
			}
			joined = from != nil && unix.Connect(own, listener.door) == nil
		})
		if joined {
			k.internal, k.peer = true, address
			e.arriving[from.Name] = listener.accepted(address, k.localAddress(), nil)
			if t != nil && t.Pending {
				c.fail(unix.EINPROGRESS)
			} else {
				k.confirmed = true
				c.thread.Answer(0)
			}
			break
		}
	}
	return joined
}
