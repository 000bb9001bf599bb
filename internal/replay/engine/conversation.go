package engine

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/underspan/underspan/internal/replay/ptracer"
	"github.com/underspan/underspan/internal/replay/recording"
)

// talk is a recorded conversation, cut into turns. It knows nothing of protocols.
type conversation struct {
	*recording.Conversation
	// opening is the turn with no request: what the peer says first.
	opening *turn
	// connected is nil if the connection was never made, nor refused.
	connected *recording.Event
	claimed   bool
	// line is that of an accepted talk, once its client has come.
	conn *peerConn
}

// turn is what the program sent without a pause for an answer, and all that came
// before it sent more. For a server, that is a response and the next request.
type turn struct {
	conversation   *conversation
	index          int
	previous, next *turn
	sent           []byte
	// errno is set if the send failed, and shutdown if the turn is that call.
	errno    unix.Errno
	shutdown bool
	stalls   []stall
	// time is that of its last send.
	time    time.Duration
	replies []*recording.Event
	// madeUp has the spans of sent that may differ.
	volatile [][2]int
	scanned  bool

	used bool
	// What the replay saw: the first bytes sent, and when the turn and its replies ended.
	actual            []byte
	finished, replied time.Duration
	// warp is the recorded time for which the program's clock stood still.
	frozen time.Duration
}

// stall is a place at which the socket was full, and for how long.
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
