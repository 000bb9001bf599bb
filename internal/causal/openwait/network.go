package openwait

import (
	"errors"
	"net/netip"
	"os"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/record"
)

// maxNetworks bounds the namespaces whose sockets are listed: each list is a walk
// over the kernel's one table of connections.
const maxNetworks = 16

// network is the sockets of one namespace.
type network struct {
	byInode     map[uint64]*proc.Socket
	connections map[[2]netip.AddrPort]*proc.Socket // by local and remote address
	listeners   map[uint16][]*proc.Socket
	// pending maps the inode of each Unix client that is not yet accepted to its listener.
	pending map[uint64]*proc.Socket
}

func (e *examiner) network(pid record.PID) *network {
	if n := e.networkOf[pid]; n != nil {
		return n
	}
	tid := e.processes[pid][0].TID
	name, ok := query(e.reader, func() (string, error) { return e.system.Network(tid) })
	n := e.networks[name]
	switch {
	case n != nil:
	case !ok:
		n = &network{}
	case len(e.networks) == maxNetworks:
		n = &network{}
		e.note(Problem{"there are too many network namespaces to list the sockets of all", overBudget.Fix})
	default:
		sockets, err := e.system.Sockets(tid)
		if errors.Is(err, os.ErrPermission) {
			e.note(Problem{"the sockets of another network namespace cannot be listed", "run as root, or grant CAP_SYS_ADMIN"})
		} else if gone := (*os.PathError)(nil); err != nil && !errors.As(err, &gone) {
			e.note(Problem{"some sockets are missing: " + err.Error(), "they need the kernel's tcp_diag, udp_diag and unix_diag modules"})
		}
		n = newNetwork(sockets)
		e.networks[name] = n
	}
	e.networkOf[pid] = n
	return n
}

func newNetwork(sockets []proc.Socket) *network {
	n := &network{map[uint64]*proc.Socket{}, map[[2]netip.AddrPort]*proc.Socket{}, map[uint16][]*proc.Socket{}, map[uint64]*proc.Socket{}}
	for i := range sockets {
		s := &sockets[i]
		if s.Inode != 0 {
			n.byInode[s.Inode] = s
		}
		for _, client := range s.Pending {
			n.pending[client] = s
		}
		if s.Protocol == proc.TCP && s.Listening {
			n.listeners[s.Local.Port()] = append(n.listeners[s.Local.Port()], s)
		} else if s.Protocol == proc.TCP {
			n.connections[[2]netip.AddrPort{s.Local, s.Remote}] = s
		}
	}
	return n
}

// listening returns the listeners that take connections to an address.
func (n *network) listening(address netip.AddrPort) (listeners []*proc.Socket) {
	for _, l := range n.listeners[address.Port()] {
		if ip := l.Local.Addr(); ip == address.Addr() || ip.IsUnspecified() {
			listeners = append(listeners, l)
		}
	}
	return listeners
}

// peer returns the other end of a TCP connection and its network namespace. It looks only in the
// namespaces of watched processes.
func (e *examiner) peer(own *network, s *proc.Socket) (*proc.Socket, *network) {
	key := [2]netip.AddrPort{s.Remote, s.Local}
	if peer := own.connections[key]; peer != nil || s.Remote.Addr().IsLoopback() {
		return peer, own
	}
	for i := 0; len(e.networkOf) < len(e.pids); i++ {
		e.network(e.pids[i])
	}
	for _, n := range e.networks {
		if peer := n.connections[key]; peer != nil {
			return peer, n
		}
	}
	return nil, nil
}
