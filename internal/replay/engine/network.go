package engine

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/recording"
)

// socket is a local one that the program takes for the one it asked for.
type socket struct {
	domain, kind, protocol int
	// name is what it last connected or bound to.
	name        string
	local, peer []byte
	options     map[[2]int][]byte
	// line is nil until it connects, and for a connection within the program.
	line *line
	// spare is our end of a datagram socket that has no line yet.
	spare int
	// door is where a listener really listens.
	door                *unix.SockaddrUnix
	listening, internal bool
	// confirmed is set once connect has returned success.
	confirmed bool
}

func (k *socket) datagram() bool { return k.kind != unix.SOCK_STREAM }
func (k *socket) outside() bool  { return k.line != nil }

type peerKey struct {
	role recording.Role
	name string
}

type timeoutKey struct {
	link string
	send bool
}

type network struct {
	talks     map[peerKey][]*talk
	all       []*talk
	sockets   map[string]*socket
	listeners []*socket
	// arriving has the sockets that accept will return, by the names of their other ends.
	arriving map[string]*socket
	timeouts map[timeoutKey]time.Duration
	// backlog has the lines with more due than fits.
	backlog, withheld map[*line]bool
	names             int
}

func newNetwork(r *recording.Recording) network {
	n := network{
		talks: map[peerKey][]*talk{}, sockets: map[string]*socket{}, arriving: map[string]*socket{},
		timeouts: map[timeoutKey]time.Duration{}, backlog: map[*line]bool{}, withheld: map[*line]bool{},
	}
	for _, c := range r.Conversations {
		if key := (peerKey{c.Role, c.Name}); c.Role != recording.Standard && c.Role != recording.Pseudo {
			t := newTalk(c)
			n.talks[key], n.all = append(n.talks[key], t), append(n.all, t)
		}
	}
	return n
}

// claim returns the next talk with a peer that has not begun.
func (n *network) claim(key peerKey) *talk {
	for _, t := range n.talks[key] {
		if !t.claimed {
			t.claimed = true
			return t
		}
	}
	return nil
}

// newAddress returns one in the abstract space of the sandbox's own network.
func (n *network) newAddress() *unix.SockaddrUnix {
	n.names++
	return &unix.SockaddrUnix{Name: fmt.Sprint("@underspan-", n.names)}
}

// ownSocket returns one with room for any single read that was recorded.
func ownSocket(kind int) (int, error) {
	fd, err := unix.Socket(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	widen(fd)
	return fd, err
}

func widen(fd int) {
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUFFORCE, 4*recording.MaxData) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4*recording.MaxData)
	}
}

// wire connects one of the program's sockets to us, and returns our end.
func (e *engine) wire(c *call, fd, kind int) int {
	address := e.newAddress()
	door, err := ownSocket(kind)
	if !e.must("socket", err) {
		return -1
	}
	defer unix.Close(door)
	err = errors.Join(unix.Bind(door, address), unix.Listen(door, 1))
	c.Task.Borrow(fd, func(own int) { err = errors.Join(err, unix.Connect(own, address)) })
	end, _, accepting := unix.Accept4(door, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
	if errors.Is(accepting, unix.EAGAIN) && err == nil { // the task has been killed
		return -1
	}
	e.must("connect", errors.Join(err, accepting))
	widen(end)
	return end
}

// owesAnswers says whether a client that was answered before some time is still to be.
func (e *engine) owesAnswers(before time.Duration) bool {
	for _, t := range e.all {
		if t.Role != recording.Accepted || t.Internal || !t.claimed || t.line != nil && t.line.fd < 0 {
			continue
		}
		for turn := t.opening; turn != nil && turn.time < before; turn = turn.next {
			if !turn.used && !turn.shutdown {
				return true
			}
		}
	}
	return false
}
