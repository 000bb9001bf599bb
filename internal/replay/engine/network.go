package engine

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

// socket is a Unix socket that stands in for the socket that the program asked for.
type socket struct {
	domain, kind, protocol int
	// name is the address that the socket last connected or bound to.
	name        string
	local, peer []byte
	options     map[[2]int][]byte
	// conn is nil until the socket connects, and for a connection within the program.
	conn *peerConn
	// spareFD is the engine's end of a datagram socket that has no conn yet, or -1.
	spareFD int
	// realAddress is the abstract Unix address on which a listener really listens.
	realAddress         *unix.SockaddrUnix
	listening, internal bool
	// confirmed is set once connect has returned success.
	confirmed bool
}

func (k *socket) datagram() bool { return k.kind != unix.SOCK_STREAM }
func (k *socket) outside() bool  { return k.conn != nil }

type peerKey struct {
	role recording.Role
	name string
}

type timeoutKey struct {
	link string
	send bool
}

type network struct {
	byPeer        map[peerKey][]*conversation
	conversations []*conversation
	sockets       map[string]*socket
	listeners     []*socket
	// arriving has the sockets that accept will return, by the names of their other ends.
	arriving map[string]*socket
	timeouts map[timeoutKey]time.Duration
	// backlog has the connections with more bytes due than their sockets take. withheld has the
	// connections with replies that --timeout holds back.
	backlog, withheld map[*peerConn]bool
	names             int
}

func newNetwork(r *recording.Recording) network {
	n := network{
		byPeer: map[peerKey][]*conversation{}, sockets: map[string]*socket{}, arriving: map[string]*socket{},
		timeouts: map[timeoutKey]time.Duration{}, backlog: map[*peerConn]bool{}, withheld: map[*peerConn]bool{},
	}
	for _, c := range r.Conversations {
		if c.Role != recording.Standard && c.Role != recording.Pseudo {
			key := peerKey{c.Role, c.Name}
			conv := newConversation(c)
			n.byPeer[key], n.conversations = append(n.byPeer[key], conv), append(n.conversations, conv)
		}
	}
	return n
}

// claim takes the next conversation with a peer that has not begun. It returns nil if there is
// none.
func (n *network) claim(key peerKey) *conversation {
	for _, conv := range n.byPeer[key] {
		if !conv.claimed {
			conv.claimed = true
			return conv
		}
	}
	return nil
}

// newAddress returns an unused abstract Unix address in the sandbox's network namespace.
func (n *network) newAddress() *unix.SockaddrUnix {
	n.names++
	return &unix.SockaddrUnix{Name: fmt.Sprint("@underspan-", n.names)}
}

// ownSocket returns a Unix socket for the engine, with room for any single read that was recorded.
func ownSocket(kind int) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	growSendBuffer(fd)
	return fd, err
}

func growSendBuffer(fd int) {
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 4*recording.MaxData) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4*recording.MaxData)
	}
}

// connectToEngine connects one of the program's sockets to the engine. It returns the engine's end,
// or -1.
func (e *engine) connectToEngine(c *call, fd, kind int) int {
	address := e.newAddress()
	listener, err := ownSocket(kind)
	if !e.checkSandbox("socket", err) {
		return -1
	}
	defer unix.Close(listener)
	err = errors.Join(unix.Bind(listener, address), unix.Listen(listener, 1))
	c.Task.Borrow(fd, func(own int) { err = errors.Join(err, unix.Connect(own, address)) })
	end, _, accepting := unix.Accept4(listener, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	if errors.Is(accepting, unix.EAGAIN) && err == nil { // the task has been killed
		return -1
	}
	e.checkSandbox("connect", errors.Join(err, accepting))
	growSendBuffer(end)
	return end
}

// owesAnswers says whether a client still waits for an answer that was recorded before a time.
func (e *engine) owesAnswers(before time.Duration) bool {
	for _, conv := range e.conversations {
		if conv.Role != recording.Accepted || conv.Internal || !conv.claimed || conv.conn != nil && conv.conn.fd < 0 {
			continue
		}
		for turn := conv.opening; turn != nil && turn.time < before; turn = turn.next {
			if !turn.used && !turn.shutdown {
				return true
			}
		}
	}
	return false
}
