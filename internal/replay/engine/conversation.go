package engine

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// conversation is a recorded conversation, cut into turns. It knows nothing of protocols.
type conversation struct {
	*recording.Conversation
	// opening is the turn with no request: what the peer says first.
	opening *turn
	// connected is nil if the connection was never made, and never refused.
	connected *recording.Event
	claimed   bool
	// conn is the connection of an accepted conversation, once its client has come.
	conn *peerConn
}

// turn is the bytes that the program sent without waiting for an answer, and all that it received
// before it sent more. For a server, a turn is a response and the next request.
type turn struct {
	conversation   *conversation
	index          int
	previous, next *turn
	sent           []byte
	// errno is set if the send failed. shutdown is set if the turn is a call of shutdown, and sends
	// nothing.
	errno    unix.Errno
	shutdown bool
	stalls   []stall
	// time is when the turn's last send was recorded.
	time    time.Duration
	replies []*recording.Event
	// volatile has the ranges of sent that may differ from run to run, once scanned is set.
	volatile [][2]int
	scanned  bool

	used bool
	// What the replay saw: the first bytes sent, and when the turn and its replies ended.
	actual            []byte
	finished, replied time.Duration
	// frozen is the part of the recorded wait for which --timeout stopped the program's clock.
	frozen time.Duration
}

// stall is an offset in a turn's bytes at which the socket was full, and how long it stayed full.
type stall struct {
	offset int
	length time.Duration
}

func newConversation(c *recording.Conversation) *conversation {
	conv := &conversation{Conversation: c}
	last := &turn{conversation: conv, time: c.Time}
	conv.opening = last
	var full *turn
	var fullAt time.Duration
	for _, e := range c.Events {
		switch e.Op {
		case recording.Connected:
			conv.connected = e
			if last == conv.opening {
				last.time = e.Time
			}
		case recording.Received:
			last.replies = append(last.replies, e)
		case recording.Sent, recording.Shutdown:
			if full != nil {
				full.stalls[len(full.stalls)-1].length, full = e.Time-fullAt, nil
			}
			alone := e.Op == recording.Shutdown || e.Errno != 0 || c.Role == recording.Datagram
			if alone || last == conv.opening || len(last.replies) > 0 || last.shutdown || last.errno != 0 {
				last.next = &turn{conversation: conv, index: last.index + 1, previous: last, errno: unix.Errno(e.Errno), shutdown: e.Op == recording.Shutdown}
				last = last.next
			}
			last.sent, last.time = append(last.sent, e.Data...), e.Time
			if e.Full {
				last.stalls, full, fullAt = append(last.stalls, stall{len(last.sent), ptracer.Forever}), last, e.Time
			}
		case recording.Closed:
		}
	}
	return conv
}
