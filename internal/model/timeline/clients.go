package timeline

import (
	"cmp"
	"iter"
	"maps"
	"net/netip"
	"slices"
)

// maxClients bounds the connections to one peer that a process lists. Those that were used longest ago make room.
const maxClients = 128

// peer is what a connection goes to.
type peer struct {
	address netip.AddrPort
	path    string
}

func (s *Socket) peer() peer { return peer{s.Remote, s.Path} }

// HasSamePeer reports whether two connections go to the same address.
func (s *Socket) HasSamePeer(other *Socket) bool { return s.peer() == other.peer() }

// Clients returns the connections by which the process has called the peer of a socket. Some may be closed.
func (p *Process) Clients(like *Socket) []*Socket { return p.clients[like.peer()] }

// ClientsByPeer yields [Process.Clients] for each peer, in no order.
func (p *Process) ClientsByPeer() iter.Seq[[]*Socket] { return maps.Values(p.clients) }

func (p *Process) listClient(s *Socket) {
	if p.clients == nil {
		p.clients = map[peer][]*Socket{}
	}
	list := p.clients[s.peer()]
	if len(list) == maxClients {
		slices.SortStableFunc(list, func(a, b *Socket) int { return cmp.Compare(b.seen, a.seen) })
		for _, dropped := range list[maxClients/2:] {
			dropped.isListed = false
		}
		list = slices.Delete(list, maxClients/2, maxClients)
	}
	p.clients[s.peer()], s.isListed = append(list, s), true
}

func (p *Process) unlistClient(s *Socket) {
	if s.isListed {
		dropFromList(p.clients, s.peer(), s)
	}
}
