package timeline

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/underspan/underspan/internal/model/record"
)

// maxPerAddress bounds the sockets that are indexed under one address. All of a listener's connections
// share its address, but the join looks up only a client's, which few sockets share.
const maxPerAddress = 4

// maxPerPath bounds the clients of one Unix socket that are indexed.
const maxPerPath = 1024

const dnsPort = 53

// Socket is one end of a connection.
type Socket struct {
	Object        record.Object
	Local, Remote netip.AddrPort
	Path          string
	IsStream      bool
	// Serves is set if requests come in on the socket: it received an HTTP request, a listener accepted
	// it, or, where that is not known, it received before it sent.
	Serves bool
	// IsDNS is set if its peer is a name server.
	IsDNS bool

	// UnwatchedPeer is the task at the other end, if that is on this node and not watched.
	UnwatchedPeer record.Party

	timeline *Timeline
	used     bool
	isListed bool // among a process's clients
	// user is the last process to use the socket, and users counts those that list it.
	user              *Process
	users             int
	born, seen        record.Time
	firstSeen         record.Time // the end of its earliest transfer or event, or 0
	sender            *Process
	sent              record.Time
	otherEnd          record.Object // for a Unix socket
	transfers, events index
}

// Transfers lists the socket's sends and receives, by whichever thread.
func (s *Socket) Transfers() Records { return Records{s.transfers, s.timeline} }

// Events lists what happened to its connection.
func (s *Socket) Events() Records { return Records{s.events, s.timeline} }

// OtherEnd returns the other end, if a watched process has it, or nil. A client's address
// survives the translation of its server's, as by a Kubernetes service.
func (s *Socket) OtherEnd() (other *Socket) {
	if s.otherEnd != 0 {
		return s.timeline.sockets[s.otherEnd]
	}
	if s.Remote.Port() == 0 {
		return nil
	}
	for _, list := range [][]*Socket{s.timeline.byRemote[s.Local], s.timeline.byAddress[s.Remote]} {
		for _, c := range list {
			fits := c.Local == s.Remote && c.Remote == s.Local || c.serves(s) || s.serves(c)
			// Ports are reused, so the socket that was made nearest in time wins.
			if fits && c != s && (other == nil || c.born.Sub(s.born).Abs() < other.born.Sub(s.born).Abs()) {
				other = c
			}
		}
	}
	return other
}

func (s *Socket) serves(client *Socket) bool {
	return s.Serves && !client.Serves && s.Remote == client.Local && !s.Remote.Addr().IsLoopback()
}

// IsPair reports whether the socket is known to be one end of a socket pair.
func (s *Socket) IsPair() bool { return s != nil && !s.Local.IsValid() && s.Path == "" }

// IsInUse reports whether the socket carries messages for the process with a pid: something has
// been sent on it, or another process has sent on its other end.
func (s *Socket) IsInUse(pid record.PID) bool {
	if other := s.OtherEnd(); other != nil && other.sender != nil && other.sender.PID != pid {
		return true
	}
	return s.sender != nil || s.UnwatchedPeer != record.Party{}
}

// AcceptedByPeer returns the latest connections that the listener of its peer accepted.
func (s *Socket) AcceptedByPeer() []*Socket { return s.timeline.byAddress[s.Remote] }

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

// PeerParty is the main thread of the local process at the other end, or nobody.
func (s *Socket) PeerParty() record.Party {
	if other := s.OtherEnd(); other != nil && other.user != nil && other.user.PID != 0 {
		return record.NewParty(other.user.PID, record.TID(other.user.PID), other.user.Name)
	}
	return s.UnwatchedPeer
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

func appendSocket(list []*Socket, s *Socket, limit int) []*Socket {
	return append(slices.Delete(list, 0, max(0, len(list)+1-limit)), s)
}

func (t *Timeline) addEndpoints(e record.Endpoints) {
	s := t.sockets[e.Object()]
	// A socket that is connecting gets its port, or its path, later.
	if s == nil || s.Remote != e.Remote() || s.Local != e.Local() && s.Local.Port() != 0 {
		s = &Socket{Object: e.Object(), Remote: e.Remote(), IsStream: e.IsStream(), IsDNS: e.Remote().Port() == dnsPort, timeline: t, born: e.End()}
		t.sockets[e.Object()] = s
		t.node.use(s)
	}
	if isAccepted, isKnown := e.IsAccepted(); isKnown && !s.used {
		s.Serves, s.used = isAccepted, true
	}
	path := e.Path()
	if s.Remote.Port() != 0 && s.Local != e.Local() {
		dropFromList(t.byAddress, s.Local, s)
		t.byAddress[e.Local()] = appendSocket(t.byAddress[e.Local()], s, maxPerAddress)
		if e.Local().Port() != 0 {
			t.byRemote[s.Remote] = appendSocket(t.byRemote[s.Remote], s, maxPerAddress)
		}
	} else if path != "" && path != s.Path {
		dropFromList(t.byPath, s.Path, s)
		t.byPath[path] = appendSocket(t.byPath[path], s, maxPerPath)
	}
	s.Local, s.Path, s.seen = e.Local(), path, max(s.seen, e.End())
	if e.OtherEnd() != 0 {
		s.otherEnd = e.OtherEnd()
		if other := t.sockets[s.otherEnd]; other != nil {
			other.otherEnd = s.Object
		}
	}
}

// use makes the process a socket's user, so that the socket's indexes may refer to the process's records.
func (p *Process) use(s *Socket) {
	if s.user == p {
		return
	}
	before := s.user
	s.user = p
	if _, listed := p.sockets[s]; listed {
		return
	}
	if p.sockets == nil {
		p.sockets = map[*Socket]struct{}{}
	}
	p.sockets[s] = struct{}{}
	s.users++
	p.charge(socketCost)
	if before == p.timeline.node && len(s.events) == 0 {
		before.leave(s)
	}
}

// leave undoes use. A socket with no user left is forgotten.
func (p *Process) leave(s *Socket) {
	t := p.timeline
	delete(p.sockets, s)
	p.unlistClient(s)
	p.charge(-socketCost)
	if s.user == p {
		s.user = nil
	}
	s.users--
	if s.users > 0 {
		return
	}
	if t.sockets[s.Object] == s {
		delete(t.sockets, s.Object)
	}
	dropFromList(t.byAddress, s.Local, s)
	dropFromList(t.byRemote, s.Remote, s)
	dropFromList(t.byPath, s.Path, s)
}

func (s *Socket) note(at record.Time) {
	s.firstSeen, s.seen = min(cmp.Or(s.firstSeen, at), at), max(s.seen, at)
}

func (t *Timeline) addConnection(c record.Connection) {
	s := t.sockets[c.Socket()]
	if s == nil {
		return
	}
	s.note(c.End())
	if c.Event() == record.Answered {
		s.UnwatchedPeer = c.Peer()
		return
	}
	var named *Process
	if c.Event() == record.Opened || c.Event() == record.Accepted {
		named = t.Process(c.PID(), c.End())
	}
	owner := cmp.Or(named, s.user, t.node)
	owner.use(s)
	e := owner.store(c.Record, 0)
	t.addEntry(&s.events, e)
	if named != nil && c.Event() == record.Opened {
		t.addEntry(&named.dials, e)
	} else if named != nil && c.Duration() >= MinQueued {
		t.addEntry(&named.queued, e)
	}
}

func (t *Timeline) addTransfer(thread *Thread, r record.Transfer, e entry) {
	s := t.sockets[r.Socket()]
	if s == nil {
		return
	}
	thread.Process.use(s)
	t.addEntry(&s.transfers, e)
	if !s.used || r.IsRequest() {
		s.Serves = !r.IsSend()
	}
	s.used, s.IsDNS = true, s.IsDNS || r.IsLookup()
	if !s.Serves && !s.isListed && s.IsStream && s.HasPeer() {
		thread.Process.listClient(s)
	}
	s.note(r.End())
	if r.IsSend() {
		s.sender, s.sent = thread.Process, r.End()
	} else if s.Serves && r.Duration() >= MinQueued {
		t.addEntry(&thread.Process.queued, e)
	}
}

// SentSince reports whether a target has sent from an address since a time.
func (t *Timeline) SentSince(from netip.AddrPort, since record.Time) bool {
	return slices.ContainsFunc(t.byAddress[from], func(s *Socket) bool { return s.sender != nil && s.sent >= since })
}
