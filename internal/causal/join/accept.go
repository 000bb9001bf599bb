package join

import (
	"time"

	"github.com/underspan/underspan/internal/causal/calls"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Queued returns how long a server span's request is known to have waited before the span began:
// in the accept queue, unread in its socket, and read but not yet taken up.
func (b *Batch) Queued(i int) time.Duration { return b.queueOf(i).Duration() }

// queueOf returns a server span's wait before it began. That is empty if the receipt of its request is not on record.
func (b *Batch) queueOf(i int) (q calls.Queue) {
	m := &b.Matches[i]
	if b.Spans[i].Kind != Server || m.Method < ByProcess {
		return q
	}
	if q.Read = m.received(); q.Read.Record == nil {
		return q
	}
	// The request may have come in several parts. Only the first tells when it began to wait.
	transfers := m.Process.Timeline().Socket(q.Read.Socket()).Transfers()
	for j, n := transfers.Search(q.Read.End())-1, 0; j >= 0 && n < maxHandshakeCalls && !q.Read.IsRequest(); j, n = j-1, n+1 {
		earlier := record.Transfer{Record: transfers.At(j)}
		if earlier.IsSend() || q.Read.End().Sub(earlier.End()) > maxReadToSpan {
			break
		}
		q.Read = earlier
	}
	q.From, q.To = q.Read.Start(), max(m.From, q.Read.End())
	if answered := nextSend(m.Process.Timeline().Socket(q.Read.Socket()), q.Read.End()); answered != 0 && answered < m.From {
		return calls.Queue{} // that was an earlier request
	}
	if waited := b.AcceptQueue(i); waited > 0 {
		q.Accepted = m.inboundSocket().Events().Time(0)
		q.From = min(q.From, q.Accepted.Add(-waited))
	}
	return q
}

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

// inboundSocket returns the socket on which a span's request came, or nil.
func (m *Match) inboundSocket() *timeline.Socket {
	if t := m.received(); t.Record != nil {
		return m.Process.Timeline().Socket(t.Socket())
	}
	return nil
}

// received returns the receive by which a span's request was seen to come, or else the one that its
// thread made just before it began. It is empty if there is neither.
func (m *Match) received() (t record.Transfer) {
	if t = m.request; t.Record == nil && m.Method > ByProcess {
		transfers := m.Actor.Thread.Transfers()
		if i := transfers.Search(m.From+1) - 1; i >= 0 && m.From.Sub(transfers.Time(i)) < maxReadToSpan {
			t = record.Transfer{Record: transfers.At(i)}
		}
	}
	if t.Record == nil || t.IsSend() {
		return record.Transfer{}
	}
	if s := m.Process.Timeline().Socket(t.Socket()); s == nil || !s.Serves && m.request.Record == nil {
		return record.Transfer{}
	}
	return t
}
