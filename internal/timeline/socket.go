package timeline

import (
	"net/netip"
	"slices"

	"github.com/underspan/underspan/internal/record"
)

// Accepted connections all have their listener's address. Only a client's, which
// few sockets share, is ever looked up.
const socketsPerAddress = 4

const socketsPerPath = 1024

// Socket is one end of a connection.
type Socket struct {
	Local, Remote netip.AddrPort
	Path          string
	// Serves is set if requests come in on the socket: it received an HTTP
	// request, or it received before it sent.
	Serves bool

	used   bool
	seen   record.Time
	sender *Process
	sent   record.Time
}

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
	var latest *Socket
	for _, s := range t.byAddress[from] {
		if s.sender != nil && (latest == nil || s.sent > latest.sent) {
			latest = s
		}
	}
	if latest == nil {
		return nil
	}
	return latest.sender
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

func appendWithin(list []*Socket, s *Socket, most int) []*Socket {
	return append(slices.Delete(list, 0, max(0, len(list)+1-most)), s)
}

func (t *Timeline) addEndpoints(e record.Endpoints) {
	s := t.sockets[e.Object()]
	if s == nil || s.Local != e.Local() || s.Remote != e.Remote() {
		s = &Socket{Local: e.Local(), Remote: e.Remote()}
		t.sockets[e.Object()] = s
		if s.Remote.Port() != 0 {
			t.byAddress[s.Local] = appendWithin(t.byAddress[s.Local], s, socketsPerAddress)
		} else if path := e.Path(); path != "" {
			t.byPath[path] = appendWithin(t.byPath[path], s, socketsPerPath)
		}
	}
	s.Path, s.seen = e.Path(), e.End()
}

func (t *Timeline) addTransfer(p *Process, r record.Transfer) {
	s := t.sockets[r.Socket()]
	if s == nil {
		return
	}
	if !s.used || r.IsRequest() {
		s.Serves = !r.IsSend()
	}
	s.used, s.seen = true, r.End()
	if r.IsSend() {
		s.sender, s.sent = p, r.End()
	}
}
