package openwait

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/underspan/underspan/internal/host/proc"
	"github.com/underspan/underspan/internal/model/cause"
	"github.com/underspan/underspan/internal/model/record"
)

const dnsPort = 53

func (e *examiner) socket(t *Thread, inode uint64, writing bool) Finding {
	f := Finding{Cause: cause.NetPeer, Rank: Blocked}
	if writing {
		f.Cause = cause.NetBackpressure
	}
	n := e.network(t.PID)
	s := n.byInode[inode]
	// By default a read is idle: a server that reads from a client is, as far as can be told,
	// between requests.
	rank := Idle
	switch {
	case s == nil:
		rank, f.Resource = Unsure, e.Timeline.Socket(record.Object(inode)).Peer()
		f.Note = "the holder is unknown: the socket could not be looked up"
	case s.Listening || s.Protocol == proc.UDP && s.Remote.Port() == 0:
	case s.Connecting:
		return Finding{Cause: cause.NetConnect, Rank: Blocked, Resource: s.Remote.String()}
	case s.Protocol == proc.Unix:
		e.unixPeer(&f, n, s)
		if s.Path == "" && f.Resource != "" {
			rank = Blocked
		} else if s.Path == "" && f.Holder.PID == t.PID && !writing {
			// Programs wake themselves through a socket pair, from a thread or a signal handler.
			return Finding{Cause: f.Cause, Rank: Idle}
		} else if s.Path == "" {
			rank = Unsure
		}
	default:
		f.Resource = s.Remote.String()
		if s.Remote.Port() == dnsPort && !writing {
			f.Cause = cause.NetDNS
		}
		if s.Protocol == proc.TCP {
			e.tcpPeer(&f, n, s)
		}
		if n.isClient(s) {
			rank = Blocked
		}
	}
	if !writing {
		f.Rank = rank
	}
	if seen := e.Timeline.Socket(record.Object(inode)); seen != nil && seen.UnwatchedPeer.PID != 0 && f.Role == "" {
		f.Role, f.Holder, f.Note = "for", seen.UnwatchedPeer, notWatched(seen.UnwatchedPeer.PID)
	}
	return f
}

func (n *network) isClient(s *proc.Socket) bool {
	return s.Remote.Port() != 0 && (s.Protocol == proc.UDP || len(n.listening(s.Local)) == 0)
}

func (e *examiner) tcpPeer(f *Finding, own *network, s *proc.Socket) {
	switch peer, n := e.peer(own, s); {
	case peer == nil:
		f.Note = "the peer is remote, or not watched"
	case peer.Inode == 0 && peer.Established:
		f.Cause = cause.NetAcceptQueue
		e.bySockets(f, "not yet accepted by", n.listening(peer.Local)...)
	default:
		e.bySockets(f, "for", peer)
	}
}

func (e *examiner) unixPeer(f *Finding, n *network, s *proc.Socket) {
	if listener := n.pending[s.Inode]; listener != nil {
		f.Cause, f.Resource = cause.NetAcceptQueue, listener.Path
		e.bySockets(f, "not yet accepted by", listener)
		return
	}
	peer := cmp.Or(n.byInode[s.PeerInode], &proc.Socket{Inode: s.PeerInode})
	f.Resource = cmp.Or(peer.Path, s.Path)
	if s.PeerInode != 0 {
		e.bySockets(f, "for", peer)
	}
}

func (e *examiner) bySockets(f *Finding, role string, sockets ...*proc.Socket) {
	var pids []record.PID
	for _, s := range sockets {
		pids = append(pids, e.holders(fmt.Sprintf("socket:[%d]", s.Inode), func(descriptor) bool { return true })...)
	}
	slices.Sort(pids)
	e.byOtherEnd(f, role, slices.Compact(pids))
}
