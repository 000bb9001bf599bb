package engine

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

func (e *engine) connect(c *call) {
	k, address := c.socket, c.Destination()
	if k.conn != nil || k.internal {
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
	conv := e.claim(key)
	if (conv == nil || conv.Internal || !e.onScript) && e.connectWithin(c, address, conv) {
		return
	}
	switch convs := e.byPeer[key]; {
	case conv != nil && conv.Internal: // the program's own listener is not there yet
		conv.claimed = false
		c.fail(unix.ECONNREFUSED)
	case conv != nil:
		if e.hasPayload(c, conv) {
			e.dial(c, conv, true)
		}
	case ptracer.Family(address) == unix.AF_UNIX && (len(convs) == 0 || convs[0].refused() == unix.ENOENT) && unix.Access(k.name, unix.F_OK) != nil:
		c.fail(unix.ENOENT) // as when the C library looks for a name cache that is not running
	case slices.ContainsFunc(convs, func(conv *conversation) bool { return conv.Internal }):
		c.fail(unix.ECONNREFUSED)
	default:
		// A pool may open more connections for the same requests, and Go's pool leaves some unused.
		i := slices.IndexFunc(convs, func(conv *conversation) bool {
			return conv.connected != nil && conv.refused() == 0 && (conv.unfinished() || c.Task.Process.IsGo())
		})
		if i < 0 {
			e.diverge(c, "expected no more connections to it: the recording has %d%s", len(convs), e.expectedPeers())
			return
		}
		e.dial(c, convs[i], false)
	}
}

func (conv *conversation) refused() unix.Errno {
	if conv.connected == nil {
		return 0
	}
	return unix.Errno(conv.connected.Errno)
}

func (conv *conversation) unfinished() bool {
	for turn := conv.opening.next; turn != nil; turn = turn.next {
		if !turn.used && len(turn.sent) > 0 {
			return true
		}
	}
	return false
}

func (e *engine) expectedPeers() string {
	for _, conv := range e.conversations {
		if conv.Role == recording.Dialed && !conv.claimed && conv.refused() != unix.ENOENT {
			return ", and its next is to " + conv.Name
		}
	}
	return ""
}

// reconnect answers a program that asks for the state of a connection by connecting again.
func (c *call) reconnect() {
	switch conn := c.socket.conn; {
	case conn != nil && conn.connecting:
		c.fail(unix.EALREADY)
	case conn != nil && conn.errno != 0:
		c.fail(conn.errno)
		conn.errno = 0
	case c.socket.confirmed:
		c.fail(unix.EISCONN)
	default:
		c.socket.confirmed = true
		c.thread.Answer(0)
	}
}

// dial gives a connect the outcome and the duration that a recorded conversation's connect had.
// With own, the conversation also begins on the new connection.
func (e *engine) dial(c *call, conv *conversation, own bool) {
	k, blocks, took := c.socket, c.Blocks(), ptracer.Forever
	if conv.connected != nil {
		took = conv.connected.Time - conv.Time
	}
	change := e.retimeCall(c, conv.ID)
	took, inTime := change.apply(took)
	if !inTime || conv.connected == nil {
		took = ptracer.Forever
	}
	pending := !blocks && (conv.Pending || change.changed || ptracer.Family(conv.Peer) != unix.AF_UNIX && conv.refused() == 0)
	k.local = conv.Local
	if !pending && conv.refused() != 0 && took != ptracer.Forever {
		e.hold(c.thread, c.time+took, func() { c.fail(conv.refused()) })
		return
	}
	conn := &peerConn{fd: e.connectToEngine(c, c.Int(c.FD), unix.SOCK_STREAM), role: recording.Dialed, name: k.name, connecting: true}
	k.conn, k.peer = conn, conv.Peer
	at := c.time + took
	connected := func() {
		conn.connecting, conn.errno = false, conv.refused()
		if conn.errno != 0 {
			k.peer = nil
			e.hangUp(conn)
		} else {
			conn.drainSendBuffer()
		}
	}
	if took != ptracer.Forever {
		e.externalAt(at, conv.ID, connected)
		if own && conv.refused() == 0 {
			e.begin(conn, conv, at)
		}
	}
	if pending {
		e.fillSendBuffer(c, conn)
		c.fail(unix.EINPROGRESS)
		return
	}
	// The thread sleeps in the kernel, where a signal can reach it, since an alarm may be the
	// connect's timeout.
	result := int64(0)
	c.timed, c.deadline = took != ptracer.Forever, at
	if timeout := e.timeouts[timeoutKey{c.target, true}]; timeout > 0 && timeout < took {
		c.timed, c.deadline, result = true, c.time+timeout, ptracer.Failure(unix.EINPROGRESS)
	}
	c.again = func() {
		c.thread.Replace("pause")
		e.wait(c, func() int64 { k.confirmed = result == 0; return result }, nil)
	}
	c.again()
}

// connectWithin connects a socket to one of the program's own listeners, and says whether any
// listens on the address.
func (e *engine) connectWithin(c *call, address []byte, conv *conversation) bool {
	k, from, joined := c.socket, e.newAddress(), false
	if k.local == nil && conv != nil {
		k.local = conv.Local
	}
	for _, listener := range slices.Backward(e.listeners) {
		if !ptracer.Reaches(address, listener.local) {
			continue
		}
		c.Task.Borrow(c.Int(c.FD), func(own int) {
			if unix.Bind(own, from) != nil { // an earlier connect has bound the socket
				name, _ := unix.Getsockname(own)
				from, _ = name.(*unix.SockaddrUnix)
			}
			joined = from != nil && unix.Connect(own, listener.realAddress) == nil
		})
		if joined {
			k.internal, k.peer = true, address
			e.arriving[from.Name] = listener.accepted(address, k.localAddress(), nil)
			if conv != nil && conv.Pending {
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
