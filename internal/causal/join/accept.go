package join

import (
	"time"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Queued returns how long a server span's request is known to have waited before the span began:
// in the accept queue, or unread in its socket. The two overlap.
func (b *Batch) Queued(i int) time.Duration { return max(b.AcceptQueue(i), b.Matches[i].unread) }

// AcceptQueue returns how long the connection of a server span's request lay in
// the accept queue, or 0 if that is unknown or the request was not its first.
func (b *Batch) AcceptQueue(i int) time.Duration {
	m := &b.Matches[i]
	if b.Spans[i].Kind != Server || m.Method <= ByProcess {
		return 0
	}
	socket := m.inboundSocket()
	if socket == nil || socket.Events().Len() == 0 {
		return 0
	}
	accept := record.Connection{Record: socket.Events().At(0)}
	if accept.Event() != record.Accepted || accept.End() > m.To {
		return 0
	}
	// A TLS handshake makes socket calls too, so only an earlier HTTP request, or many calls, rule the connection out.
	transfers, requests := socket.Transfers(), 0
	before := transfers.Search(m.From.Add(m.slack))
	for j := range min(before, maxHandshakeCalls) {
		if (record.Transfer{Record: transfers.At(j)}).IsRequest() {
			requests++
		}
	}
	if before > maxHandshakeCalls || requests > 1 || requests == 0 && m.From.Sub(accept.End()) > maxAcceptToSpan {
		return 0
	}
	return accept.Duration()
}

// inboundSocket returns the socket on which a span's request was seen to come, or else the socket that
// its thread read just before it began, or nil.
func (m *Match) inboundSocket() *timeline.Socket {
	t := m.Process.Timeline()
	if m.inbound != 0 {
		return t.Socket(m.inbound)
	}
	transfers := m.Actor.Thread.Transfers()
	if i := transfers.Search(m.From+1) - 1; i >= 0 && m.From.Sub(transfers.Time(i)) < maxReadToSpan {
		if last := (record.Transfer{Record: transfers.At(i)}); !last.IsSend() {
			return t.Socket(last.Socket())
		}
	}
	return nil
}
