package timeline

import (
	"net/netip"
	"slices"

	"github.com/underspan/underspan/internal/model/record"
)

// Accepted connections all have their listener's address. Only a client's, which
// few sockets share, is ever looked up.
const socketsPerAddress = 4

const socketsPerPath = 1024

// Socket is one end of a connection.
type Socket struct {
	Object        record.Object
	Local, Remote netip.AddrPort
	Path          string
	IsStream      bool
	// Serves is set if requests come in on the socket: it received an HTTP
	// request, or it received before it sent.
	Serves bool

	// Outsider is the task at the other end, if that is on this node and no target.
	Outsider record.Party

	timeline          *Timeline
	used              bool
	born, seen        record.Time
	sender            *Process
	sent              record.Time
	mate              record.Object
	transfers, events index
}

// Transfers lists the socket's sends and receives, by whichever thread.
func (s *Socket) Transfers() Records { return Records{s.transfers, s.timeline} }

// Events lists what happened to its connection.
func (s *Socket) Events() Records { return Records{s.events, s.timeline} }

// Mate returns the other end, if a target has it, or nil. A client's address
// survives the translation of its server's, as by a Kubernetes service.
func (s *Socket) Mate() (mate *Socket) {
	if s.mate != 0 {
		return s.timeline.sockets[s.mate]
	}
	if s.Remote.Port() == 0 {
		return nil
	}
	for _, list := range [][]*Socket{s.timeline.byRemote[s.Local], s.timeline.byAddress[s.Remote]} {
		for _, c := range list {
			fits := c.Local == s.Remote && c.Remote == s.Local || c.serves(s) || s.serves(c)
			// Ports are used again.
			if fits && c != s && (mate == nil || c.born.Sub(s.born).Abs() < mate.born.Sub(s.born).Abs()) {
				mate = c
			}
		}
	}
	return mate
}

func (s *Socket) serves(client *Socket) bool {
	return s.Serves && !client.Serves && s.Remote == client.Local && !s.Remote.Addr().IsLoopback()
}

// IsPair reports whether the socket is known to be one end of a socket pair.
func (s *Socket) IsPair() bool { return s != nil && !s.Local.IsValid() && s.Path == "" }

// Converses reports whether a process has sent on the socket, or another process on its other end.
func (s *Socket) Converses(pid record.PID) bool {
	if mate := s.Mate(); mate != nil && mate.sender != nil && mate.sender.PID != pid {
		return true
	}
	return s.sender != nil || s.Outsider != record.Party{}
}

// Siblings returns the latest connections that the listener of its peer accepted.
func (s *Socket) Siblings() []*Socket { return s.timeline.byAddress[s.Remote] }

// HasPeer reports whether the other end has a name.
func (s *Socket) HasPeer() bool { return s != nil && (s.Remote.Port() != 0 || s.Path != "") }

// Peer names the other end, or is "".
func (s *Socket) Peer() string {
	switch {
	case s == nil:
		return ""
	case s.Remote.Port() != 0:
		return s.Remote.String()
	default:
		return s.Path
	}
}

// Socket returns a socket by its number, or nil.
func (t *Timeline) Socket(object record.Object) *Socket { return t.sockets[object] }

// Sender returns the process that last sent from an address, or nil.
func (t *Timeline) Sender(from netip.AddrPort) *Process {
	if s := t.lastToSend(from); s != nil {
		return s.sender
	}
	return nil
}

// Destination returns where the last send from an address went. It is invalid if there was none.
func (t *Timeline) Destination(from netip.AddrPort) netip.AddrPort {
	if s := t.lastToSend(from); s != nil {
		return s.Remote
	}
	return netip.AddrPort{}
}

func (t *Timeline) lastToSend(from netip.AddrPort) (latest *Socket) {
	for _, s := range t.byAddress[from] {
		if s.sender != nil && (latest == nil || s.sent > latest.sent) {
			latest = s
		}
	}
	return latest
}

// SendersTo returns the processes that sent to a Unix socket since a time. A
// client of one has no address of its own.
func (t *Timeline) SendersTo(path string, since record.Time) (senders []*Process) {
	for _, s := range t.byPath[path] {
		if s.sender != nil && s.sent >= since && !slices.Contains(senders, s.sender) {
			senders = append(senders, s.sender)
		}
	}
	return senders
}

func appendSocket(list []*Socket, s *Socket, most int) []*Socket {
	return append(slices.Delete(list, 0, max(0, len(list)+1-most)), s)
}

func (t *Timeline) addEndpoints(e record.Endpoints) {
	s := t.sockets[e.Object()]
	// One that is connecting gets its port, or its path, later.
	if s == nil || s.Remote != e.Remote() || s.Local != e.Local() && s.Local.Port() != 0 {
		s = &Socket{Object: e.Object(), Remote: e.Remote(), IsStream: e.IsStream(), timeline: t, born: e.End()}
		t.sockets[e.Object()] = s
	}
	path := e.Path()
	if s.Remote.Port() != 0 && s.Local != e.Local() {
		t.byAddress[e.Local()] = appendSocket(t.byAddress[e.Local()], s, socketsPerAddress)
		if e.Local().Port() != 0 {
			t.byRemote[s.Remote] = appendSocket(t.byRemote[s.Remote], s, socketsPerAddress)
		}
	} else if path != "" && path != s.Path {
		t.byPath[path] = appendSocket(t.byPath[path], s, socketsPerPath)
	}
	s.Local, s.Path, s.seen = e.Local(), path, e.End()
	if e.Mate() != 0 {
		s.mate = e.Mate()
		if mate := t.sockets[s.mate]; mate != nil {
			mate.mate = s.Object
		}
	}
}

func (t *Timeline) addConnection(c record.Connection, e entry) {
	s := t.sockets[c.Socket()]
	if s == nil {
		return
	}
	s.seen = max(s.seen, c.End())
	switch c.Event() {
	case record.Answered:
		s.Outsider = c.Peer()
		return
	case record.Opened:
		if p := t.Process(c.PID(), c.Start()); p != nil {
			t.list(&p.dials, e)
		}
	default:
	}
	t.list(&s.events, e)
}

func (t *Timeline) addTransfer(thread *Thread, r record.Transfer, e entry) {
	s := t.sockets[r.Socket()]
	if s == nil {
		return
	}
	t.list(&s.transfers, e)
	if !s.used || r.IsRequest() {
		s.Serves = !r.IsSend()
	}
	s.used, s.seen = true, r.End()
	if r.IsSend() {
		s.sender, s.sent = thread.Process, r.End()
	}
}
