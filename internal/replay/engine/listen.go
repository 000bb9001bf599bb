package engine

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

func (e *engine) bind(c *call) {
	k, address := c.socket, c.Destination()
	a := e.answers.take(e.processes[c.Task.Process], c.Question(ptracer.AddressName(address)), true)
	if a != nil && a.Result < 0 {
		c.thread.Answer(a.Result)
		return
	}
	// Every address is free in the sandbox, so a bind that the recording lacks succeeds.
	k.local = address
	if a != nil {
		k.local = a.Data
	}
	k.name = ptracer.AddressName(k.local)
	if k.datagram() && !e.attachDatagram(c, address) {
		return
	}
	if path := ptracer.AddressName(address); ptracer.Family(address) == unix.AF_UNIX && path != "" && path[0] != '@' {
		if path[0] != '/' {
			path = c.Task.Link(unix.AT_FDCWD) + "/" + path
		}
		if unix.Mknod(path, unix.S_IFSOCK|0o777, 0) == nil {
			_ = unix.Lchown(path, e.UID, e.GID)
		}
	}
	c.thread.Answer(0)
}

func (e *engine) listen(c *call) {
	k := c.socket
	defer c.thread.Answer(0)
	if k.listening {
		return
	}
	began := time.Duration(-1)
	if a := e.answers.take(e.processes[c.Task.Process], c.Question(k.name), false); a != nil {
		k.local, began = a.Data, time.Duration(a.Result)
	}
	k.name, k.listening, k.realAddress = ptracer.AddressName(k.localAddress()), true, e.newAddress()
	c.Task.Borrow(c.Int(c.FD), func(own int) {
		e.checkSandbox("listen", errors.Join(unix.Bind(own, k.realAddress), unix.Listen(own, 4096)))
	})
	e.listeners = append(e.listeners, k)
	for _, conv := range e.conversations {
		// A changed program may listen on the same port by another address: see comesTo.
		if conv.Role != recording.Accepted || conv.Internal || conv.claimed || !e.comesTo(k, conv) {
			continue
		}
		conv.claimed = true
		if e.window != nil {
			began = e.window.open(c.time)
		} else if began < 0 {
			began = conv.Time
		}
		gap, _ := e.retimeArrival(conv).apply(max(0, conv.Time-began))
		e.externalAt(c.time+gap, conv.ID, func() { e.arrive(conv, k.name, c.time+gap) })
	}
}

func (e *engine) comesTo(k *socket, conv *conversation) bool {
	if e.window != nil {
		return listensFor(k, conv)
	}
	return conv.Name == k.name || !e.onScript && ptracer.Reaches(conv.Local, k.local)
}

// arrive has a client connect, unless the program no longer listens.
func (e *engine) arrive(conv *conversation, name string, at time.Duration) {
	if conv.Omitted {
		e.fail("accept(%s): a rule left its traffic out of the recording", name)
		return
	}
	fd, err := ownSocket(unix.SOCK_STREAM)
	from := e.newAddress()
	if !e.checkSandbox("socket", cmp.Or(err, unix.Bind(fd, from))) {
		return
	}
	conv.conn = &peerConn{fd: fd, role: recording.Accepted, name: name, peer: ptracer.AddressName(conv.Peer)}
	for _, listener := range slices.Backward(e.listeners) {
		if listener.name == name && unix.Connect(fd, listener.realAddress) == nil {
			e.arriving[from.Name] = listener.accepted(conv.Local, conv.Peer, conv.conn)
			e.begin(conv.conn, conv, at)
			return
		}
	}
	e.hangUp(conv.conn)
}

func (k *socket) accepted(local, peer []byte, conn *peerConn) *socket {
	return &socket{
		domain: k.domain, kind: k.kind, name: k.name, local: local, peer: peer, conn: conn, spareFD: -1,
		internal: conn == nil, confirmed: true, options: map[[2]int][]byte{},
	}
}

func (e *engine) accept(c *call) {
	t, room := c.thread, c.AddressRoom()
	t.SetArg(c.Address, 0)
	e.socketWait(c, func(result int64) {
		if result < 0 {
			return
		}
		_, from := t.Addresses(int(result))
		if k := e.arriving[ptracer.AddressName(from)]; k != nil {
			delete(e.arriving, ptracer.AddressName(from))
			e.sockets[t.Link(int(result))] = k
			c.SetAddress(k.peer, room)
		}
	})
}
