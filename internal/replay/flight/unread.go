package flight

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/cilium/ebpf/perf"
)

// The most bytes of segments that one stream holds, that one service holds, and that wait to be
// sorted into their streams.
const (
	maxStreamUnread  = 256 << 10
	maxServiceUnread = 2 << 20
	maxWaitingBytes  = 16 << 20
)

// unreadSegment is a TCP segment that the service may never have read.
type unreadSegment struct {
	sequence uint32
	time     time.Duration
	data     []byte
}

// segments is the queue of TCP segments from the kernel's perf buffer. They are sorted into their
// streams later, once the records that describe those streams have been taken.
type segments struct {
	mu      sync.Mutex
	waiting []kernelRecord
	bytes   int
	missed  bool
}

func (q *segments) read(from *perf.Reader, cost *readerCost) {
	var sample perf.Record
	from.SetDeadline(time.Now().Add(drainEvery))
	cost.repeat(func() (more, idle bool) {
		err := from.ReadInto(&sample)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			from.SetDeadline(time.Now().Add(drainEvery))
			return true, true
		} else if err != nil {
			return false, true
		}
		n, ok := parseRecord(sample.RawSample)
		q.mu.Lock()
		q.missed = q.missed || sample.LostSamples > 0 || q.bytes > maxWaitingBytes
		if ok && sample.LostSamples == 0 && q.bytes <= maxWaitingBytes {
			n.data = bytes.Clone(n.data)
			q.waiting, q.bytes = append(q.waiting, n), q.bytes+len(n.data)
		}
		q.mu.Unlock()
		return true, false
	})
}

func (q *segments) take() (waiting []kernelRecord, missed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting, missed, q.waiting, q.bytes, q.missed = q.waiting, q.missed, nil, 0, false
	return waiting, missed
}

func (c *stream) hasRead(p unreadSegment) bool {
	return c.reading && int32(p.sequence+uint32(len(p.data))-c.read) <= 0
}

func (c *stream) unreadBytes() (sum int) {
	c.unread = slices.DeleteFunc(c.unread, c.hasRead)
	for _, p := range c.unread {
		sum += len(p.data)
	}
	return sum
}

func (s *service) addSegment(c *stream, n *kernelRecord) {
	switch p := (unreadSegment{n.read, n.time, n.data}); {
	case c.ignored || c.hasRead(p):
	case c.unreadBytes()+len(p.data) > maxStreamUnread || s.unreadBytes+len(p.data) > maxServiceUnread:
		s.segmentLossAt = n.time
	default:
		c.unread, s.unreadBytes = append(c.unread, p), s.unreadBytes+len(p.data)
	}
}

// mayLackLateReplies reports whether segments were lost while a request of the window was unanswered.
func (s *service) mayLackLateReplies() bool {
	for _, c := range s.streams {
		if c.turn.asking && !c.ignored && c.last >= s.windowStart && c.turn.asked < s.segmentLossAt {
			return true
		}
	}
	return false
}
