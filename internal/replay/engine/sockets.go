package engine

import (
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

func (e *engine) socketCall(c *call) {
	t, k := c.thread, c.socket
	switch {
	case c.Kind == ptracer.Socket:
		e.newSocket(c)
	case c.Kind == ptracer.Close:
		e.close(c)
	case c.Kind == ptracer.SetOption:
		e.setOption(c)
	case k == nil:
		if c.standard < 0 || !e.answer(c, true) {
			t.Resume()
		}
	case c.Kind == ptracer.Bind:
		e.bind(c)
	case c.Kind == ptracer.Listen:
		e.listen(c)
	case c.Kind == ptracer.Accept:
		e.accept(c)
	case c.Kind == ptracer.Connect && k.datagram() && e.window != nil:
		e.connectDatagramInWindow(c)
	case c.Kind == ptracer.Connect && k.datagram():
		e.connectDatagram(c)
	case c.Kind == ptracer.Connect:
		e.connect(c)
	case c.Kind == ptracer.SockName:
		if !k.datagram() || !e.answer(c, false) {
			c.SetOutput(k.localAddress())
			t.Answer(0)
		}
	case c.Kind == ptracer.PeerName && (k.peer == nil || k.conn != nil && k.conn.connecting):
		c.fail(unix.ENOTCONN)
	case c.Kind == ptracer.PeerName:
		c.SetOutput(k.peer)
		t.Answer(0)
	case c.Kind == ptracer.GetOption:
		e.getOption(c)
	case c.Kind == ptracer.Shutdown && k.conn != nil && k.conn.expect != nil && k.conn.expect.shutdown && c.Int(2) != unix.SHUT_RD:
		e.finishTurn(k.conn, k.conn.expect, c.time)
		t.Resume()
	default:
		t.Resume()
	}
}

func (k *socket) localAddress() []byte {
	if k.local != nil {
		return k.local
	}
	size := map[int]int{unix.AF_INET: unix.SizeofSockaddrInet4, unix.AF_INET6: unix.SizeofSockaddrInet6, unix.AF_NETLINK: unix.SizeofSockaddrNetlink}
	return append([]byte{byte(k.domain), 0}, make([]byte, max(0, size[k.domain]-2))...)
}

func (e *engine) newSocket(c *call) {
	if e.answer(c, true) { // only a failure is recorded
		return
	}
	const kindMask = 0xf
	t, kind := c.thread, unix.SOCK_STREAM
	k := &socket{domain: c.Int(1), kind: c.Int(2) & kindMask, protocol: c.Int(3), options: map[[2]int][]byte{}, spareFD: -1}
	if k.datagram() {
		kind = unix.SOCK_SEQPACKET
	}
	t.Replace("socket", unix.AF_UNIX, uint64(c.Int(2)&^kindMask|kind), 0)
	t.follow(func(result int64) {
		if result >= 0 {
			e.sockets[t.Link(int(result))] = k
			if k.datagram() {
				k.spareFD = e.connectToEngine(c, int(result), kind)
			}
		}
	})
}

func (e *engine) close(c *call) {
	e.dropTimer(timerKey{c.Task.Process, "timerfd", c.Int(1)})
	k := c.socket
	if k == nil {
		c.thread.Resume()
		return
	}
	c.thread.follow(func(int64) {
		end := k.spareFD
		if k.conn != nil {
			end = k.conn.fd
		}
		// Another descriptor may still have the socket.
		if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(end)}}, 0); n == 0 || end < 0 {
			return
		}
		if k.conn != nil {
			e.hangUp(k.conn)
		} else {
			unix.Close(end)
			k.spareFD = -1
		}
	})
}

func (e *engine) setOption(c *call) {
	t, level, name := c.thread, c.Int(2), c.Int(3)
	timeout := level == unix.SOL_SOCKET && (name == unix.SO_RCVTIMEO || name == unix.SO_SNDTIMEO)
	if timeout {
		e.timeouts[timeoutKey{c.target, name == unix.SO_SNDTIMEO}], _ = t.Duration(c.Arg(4), ptracer.Timeval)
	}
	if c.socket != nil {
		c.socket.options[[2]int{level, name}] = t.Read(c.Arg(4), min(c.Int(5), 256))
	} else if !timeout {
		t.Resume()
		return
	}
	t.Answer(0)
}

func (e *engine) getOption(c *call) {
	k, level, name := c.socket, c.Int(2), c.Int(3)
	facts := map[int]int{unix.SO_ERROR: 0, unix.SO_TYPE: k.kind, unix.SO_DOMAIN: k.domain}
	value, known := facts[name]
	known = known && level == unix.SOL_SOCKET
	if known && name == unix.SO_ERROR && k.conn != nil {
		value, k.conn.errno = int(k.conn.errno), 0
	}
	switch set := k.options[[2]int{level, name}]; {
	case known:
		c.SetOutput(binary.LittleEndian.AppendUint32(nil, uint32(value)))
	case e.answer(c, true):
		return
	case set != nil:
		c.SetOutput(set)
	case level == unix.SOL_SOCKET:
		c.thread.Resume()
		return
	default:
		c.fail(unix.ENOPROTOOPT)
		return
	}
	c.thread.Answer(0)
}

// attachDatagram gives a datagram socket its connection. It reports false if it has failed the call,
// or ended the replay.
func (e *engine) attachDatagram(c *call, address []byte) bool {
	k, name := c.socket, ptracer.AddressName(address)
	if address == nil {
		c.fail(unix.EDESTADDRREQ)
		return false
	}
	k.name, k.conn = name, &peerConn{fd: k.spareFD, role: recording.Datagram, name: name, ids: map[string][]byte{}}
	if conv := e.claim(peerKey{recording.Datagram, name}); conv != nil {
		if k.local == nil {
			k.local = conv.Local
		}
		e.begin(k.conn, conv, c.time)
		return e.hasPayload(c, conv)
	}
	return true
}

func (e *engine) hasPayload(c *call, conv *conversation) bool {
	if conv.Omitted {
		e.diverge(c, "a rule left the traffic of %s out of the recording", conv.Name)
	}
	return !conv.Omitted
}

// connectDatagram is connect on a datagram socket.
func (e *engine) connectDatagram(c *call) {
	k, address := c.socket, c.Destination()
	a := e.answers.take(e.processes[c.Task.Process], c.Question(ptracer.AddressName(address)), true)
	switch {
	case a == nil && ptracer.Family(address) == unix.AF_UNSPEC:
		c.thread.Answer(0)
	case a == nil: // a resolver asks for a route to each address, and the sandbox has none
		c.fail(unix.ENETUNREACH)
	case a.Result < 0:
		c.thread.Answer(a.Result)
	case k.conn != nil || e.attachDatagram(c, address):
		k.local, k.peer = a.Data, address
		c.thread.Answer(0)
	}
}
