package capture

import (
	"cmp"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// socket is a socket that the program made with socket or accept. A socket pair stays within the
// program, and is not tracked.
type socket struct {
	// name is the address that the socket last connected or bound to.
	name     string
	datagram bool
	// polled is set while an epoll set has the socket.
	polled bool
	// missed is set if no descriptor led to the socket at the last sweep.
	missed bool
	stream *stream
	// address is set on a listener, and ready is when a poll reported a client.
	address []byte
	ready   recording.Time
}

type sockets struct {
	open      map[string]*socket
	listeners []*socket
	// dialing has the sockets that are connecting to the program's own listeners, and from has the
	// addresses of the sockets that have connected.
	dialing map[*ptracer.Task]int
	from    map[string]bool
	watched map[epollKey]epollEntry
	late    *lateReplies
	// sweepAt is how many sockets may be in open before the next sweep.
	sweepAt int
}

func newSockets() sockets {
	return sockets{
		open: map[string]*socket{}, dialing: map[*ptracer.Task]int{}, from: map[string]bool{},
		watched: map[epollKey]epollEntry{}, late: newLateReplies(), sweepAt: sweepEvery,
	}
}

func (r *capturer) socketCall(c *call) onReturn {
	t, k, fd := c.Task, c.socket, c.Int(c.FD)
	switch {
	case c.Kind == ptracer.Socket:
		return func(result int64) {
			if result >= 0 {
				r.sockets.add(t.Link(int(result)), &socket{datagram: c.Int(2)&0xf != unix.SOCK_STREAM}, r.tracer.OpenLinks)
			} else {
				r.answer(c)(result)
			}
		}
	case c.standard && (c.Kind == ptracer.SockName || c.Kind == ptracer.PeerName || c.Kind == ptracer.GetOption):
		return r.answer(c)
	case k == nil:
		return nil
	}
	switch c.Kind {
	case ptracer.Bind:
		address := c.Destination()
		return func(result int64) {
			local, _ := t.Addresses(fd)
			r.emit(&recording.Answer{Asker: t.Process.ID, Question: c.Question(ptracer.AddressName(address)), Result: result, Data: local})
			if result == 0 && k.datagram {
				r.attach(c, recording.Datagram, address, nil)
			} else if result == 0 {
				k.name = ptracer.AddressName(local)
				r.save(k.name, useChange)
			}
		}
	case ptracer.Listen:
		return func(result int64) {
			if result == 0 && k.address == nil {
				k.address, _ = t.Addresses(fd)
				r.emit(&recording.Answer{Asker: t.Process.ID, Question: c.Question(k.name), Result: int64(c.time), Data: k.address})
				k.name, r.sockets.listeners = ptracer.AddressName(k.address), append(r.sockets.listeners, k)
			}
		}
	case ptracer.Connect:
		return r.connect(c)
	case ptracer.Accept:
		return r.accept(c)
	case ptracer.SockName:
		if k.datagram { // a send may have bound it
			return r.answer(c)
		}
	case ptracer.GetOption:
		if c.Int(2) != unix.SOL_SOCKET || c.Int(3) != unix.SO_ERROR {
			return r.answer(c)
		}
		if s := c.stream; s != nil && s.connecting {
			return func(int64) {
				if errno := t.Int(c.Arg(4)); errno != 0 {
					r.recordConnect(s, cmp.Or(s.ready, c.time), -int64(errno))
					s.ready = 0
				}
			}
		}
	case ptracer.Shutdown:
		if s := c.stream; s != nil && c.Int(2) != unix.SHUT_RD {
			r.transfer(s, recording.Event{Time: c.time, Op: recording.Shutdown}, nil, 0)
		}
	case ptracer.Close:
		return r.closing(c)
	default:
	}
	return nil
}

// attach starts the stream of a call's socket.
func (r *capturer) attach(c *call, role recording.Role, address []byte, adjust func(*recording.Stream)) {
	s := &recording.Stream{Time: c.time, Role: role, Name: ptracer.AddressName(address), Process: c.Task.Process.ID, Peer: address}
	s.Local, _ = c.Task.Addresses(c.Int(c.FD))
	if adjust != nil {
		adjust(s)
	}
	c.stream = r.newStream(s)
	c.socket.stream, c.socket.name = c.stream, s.Name
}

func (r *capturer) connect(c *call) onReturn {
	address := c.Destination()
	if c.socket.datagram {
		// A resolver connects one socket to many addresses, to learn which local address each would
		// use.
		return func(result int64) {
			local, _ := c.Task.Addresses(c.Int(c.FD))
			r.emit(&recording.Answer{Asker: c.Task.Process.ID, Question: c.Question(ptracer.AddressName(address)), Result: result, Data: local})
			if c.stream == nil && result == 0 {
				r.attach(c, recording.Datagram, address, nil)
			}
		}
	}
	if s := c.stream; s != nil && !s.ended {
		return func(result int64) {
			if errno := unix.Errno(-result); errno == unix.EISCONN {
				r.recordConnect(s, c.time, 0)
			} else if errno != unix.EALREADY && !ptracer.Interrupted(result) {
				r.recordConnect(s, r.now(), result)
			}
		}
	}
	own := slices.ContainsFunc(r.sockets.listeners, func(k *socket) bool { return ptracer.Reaches(address, k.address) })
	if own {
		r.sockets.dialing[c.Task] = c.Int(c.FD)
	}
	return func(result int64) {
		delete(r.sockets.dialing, c.Task)
		pending := result == ptracer.Failure(unix.EINPROGRESS) || ptracer.Interrupted(result)
		r.attach(c, recording.Dialed, address, func(s *recording.Stream) {
			s.Pending, s.Internal = pending, own && (pending || result == 0)
		})
		c.stream.connecting = !c.stream.Internal
		if c.stream.Internal {
			r.sockets.from[ptracer.AddressName(c.stream.Local)] = true
		} else if !pending {
			r.recordConnect(c.stream, r.now(), result)
		}
	}
}

func (r *capturer) accept(c *call) onReturn {
	return func(result int64) {
		k, t, fd := c.socket, c.Task, int(result)
		arrived := k.ready
		k.ready = 0
		if result < 0 {
			return
		}
		if arrived == 0 {
			arrived = c.time
			if c.Blocks() {
				arrived = r.now()
			}
		}
		s := &recording.Stream{Time: arrived, Role: recording.Accepted, Name: k.name, Process: t.Process.ID}
		s.Local, s.Peer = t.Addresses(fd)
		if s.Peer == nil { // the connection has been reset already
			s.Peer = c.Source(unix.SizeofSockaddrAny)
		}
		s.Internal = r.fromWithin(t, fd, s.Peer)
		r.sockets.add(t.Link(fd), &socket{name: k.name, stream: r.newStream(s)}, r.tracer.OpenLinks)
	}
}

// fromWithin says whether the program itself is the client of a connection.
func (r *capturer) fromWithin(t *ptracer.Task, fd int, peer []byte) (within bool) {
	if ptracer.Family(peer) == unix.AF_UNIX {
		t.Borrow(fd, func(own int) {
			credentials, err := unix.GetsockoptUcred(own, unix.SOL_SOCKET, unix.SO_PEERCRED)
			within = err == nil && r.signals.inside(int(credentials.Pid))
		})
		return within
	}
	name := ptracer.AddressName(peer)
	if r.sockets.from[name] {
		delete(r.sockets.from, name)
		return true
	}
	for dialer, fd := range r.sockets.dialing { // its connect has yet to return
		if local, _ := dialer.Addresses(fd); ptracer.AddressName(local) == name {
			return true
		}
	}
	return false
}
