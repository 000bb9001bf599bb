package calls

import (
	"cmp"
	"slices"
	"time"

	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

const (
	// maxParts bounds the sends of one request, and the receives of one answer, that are gone through.
	maxParts = 64
	// maxTransfers bounds the socket calls of a process that one search collects.
	maxTransfers = 512
	// narrowing is by what factor an interval with more is cut down.
	narrowing = 4
)

// exchange is one round trip on a socket by which the process is a client.
type exchange struct {
	socket *timeline.Socket
	// send is the request's first, and sent is its time. The record is empty if only the answer tells that time.
	send record.Transfer
	sent record.Time
	// answer is the last receive of the answer. It is empty if none is on record.
	answer record.Transfer
	// rule is why the exchange is taken for the request's. It is nil for a send that the request's own thread made.
	rule *rule.Rule
}

func transferAt(list timeline.Records, i int) record.Transfer {
	return record.Transfer{Record: list.At(i)}
}

func isAnswer(t record.Transfer) bool { return !t.IsSend() && t.Bytes() > 0 }

// clientOf returns the socket of a call, if the process calls a peer by it. Otherwise it returns nil, as it does for the SDK's export.
func (e *Explainer) clientOf(call record.Transfer) *timeline.Socket {
	if s := e.timeline().Socket(call.Socket()); s != nil && !s.Serves && (s.HasPeer() || s.IsDNS) && !e.isExport(s) {
		return s
	}
	return nil
}

// isExport reports whether the process sends its spans by a socket.
func (e *Explainer) isExport(s *timeline.Socket) bool {
	return s.Remote.IsValid() && s.Remote == e.Collector
}

// exchangeAt returns the exchange that a socket's i-th call is part of.
func exchangeAt(s *timeline.Socket, i int) (x exchange, ok bool) {
	list := s.Transfers()
	if i < 0 || i >= list.Len() {
		return x, false
	}
	x.socket = s
	first, last := i, i
	for first > 0 && i-first < maxParts && !list.IsCut(first) && (!transferAt(list, first).IsSend() || transferAt(list, first-1).IsSend()) {
		if t := transferAt(list, first); t.Turnaround() > 0 && t.End().Sub(list.Time(first-1)) > t.Duration()+t.Turnaround()+maxTick && !transferAt(list, first-1).IsSend() {
			break // the calls between the two are not on record
		}
		if _, _, isTraced := transferAt(list, first).Traceparent(); isTraced {
			break
		}
		first--
	}
	for last+1 < list.Len() && last-i < maxParts && !list.IsCut(last+1) && (transferAt(list, last).IsSend() || !transferAt(list, last+1).IsSend()) {
		if next := transferAt(list, last+1); !transferAt(list, last).IsSend() && (next.Bytes() <= 0 || next.Turnaround() > 0 && last == i) {
			break
		}
		last++
	}
	if t := transferAt(list, last); isAnswer(t) {
		x.answer = t
	}
	t := transferAt(list, first)
	x.send, x.sent = t, t.End()
	if a := x.answer; a.Record != nil && a.Turnaround() > 0 && (!t.IsSend() || !t.IsRequest() && a.Start().Sub(t.End()) > a.Turnaround()+2*maxTick && last == first+1) {
		x.send, x.sent = record.Transfer{}, a.Start().Add(-a.Turnaround())
	} else if !t.IsSend() {
		return x, false
	}
	return x, true
}

// exchangeOf returns the exchange that a call on a socket is part of.
func exchangeOf(s *timeline.Socket, call record.Transfer) (exchange, bool) {
	return exchangeAt(s, s.Transfers().Search(call.End()))
}

// exchangeBefore returns a socket's last exchange that had begun before a moment.
func exchangeBefore(s *timeline.Socket, at record.Time) (exchange, bool) {
	i := s.Transfers().Search(at)
	if s.Transfers().IsCut(i) {
		return exchange{}, false
	}
	return exchangeAt(s, i-1)
}

// previous returns the exchange before it on its socket.
func (x *exchange) previous() (exchange, bool) { return exchangeBefore(x.socket, x.sent) }

// read is when its answer had been read. That is the end of time if none came.
func (x *exchange) read() record.Time {
	if x.answer.Record == nil {
		return record.MaxTime
	}
	return x.answer.End()
}

// ready is when its answer had arrived, or the end of time.
func (x *exchange) ready() record.Time {
	if x.answer.Record == nil {
		return record.MaxTime
	}
	return max(x.sent, x.answer.Start())
}

func (x *exchange) interval() timeline.Interval { return timeline.Interval{From: x.sent, To: x.read()} }

func (x *exchange) traceparent() (trace [16]byte, span [8]byte, ok bool) {
	if x.send.Record == nil {
		return trace, span, false
	}
	return x.send.Traceparent()
}

// isFirst reports whether it is the first on its socket.
func (x *exchange) isFirst() bool {
	return x.socket.Transfers().Search(x.sent) == 0 && !x.socket.Transfers().IsCut(0)
}

// actorOf returns the thread that made a socket call, or the task that the thread was running. It is nobody if that is not known.
func actorOf(p *timeline.Process, call record.Transfer) lane.Actor {
	if call.Record == nil {
		return lane.Actor{}
	}
	return lane.Caller(p.Thread(call.TID()), call.Record)
}

// isShared reports whether an actor is a thread that works for many requests at once.
func isShared(a lane.Actor) bool { return a.Thread == nil || a.Task == 0 && a.Thread.UsesEpoll }

// transfersIn returns the process's socket calls in an interval that pass a test, in order. Of too many,
// it keeps those nearest to the interval's end. The result is good until the next call.
func (e *Explainer) transfersIn(during timeline.Interval, test func(record.Transfer) bool) []record.Transfer {
	for {
		e.transfers = e.transfers[:0]
		seen := 0
		for t := range e.Process.Transfers(during) {
			if seen++; seen > maxTransfers {
				break
			}
			if test(t) {
				e.transfers = append(e.transfers, t)
			}
		}
		if seen <= maxTransfers || during.Duration() < instant {
			slices.SortFunc(e.transfers, func(a, b record.Transfer) int { return cmp.Compare(a.End(), b.End()) })
			return e.transfers
		}
		during.From = during.To.Add(-during.Duration() / narrowing)
	}
}

// reachOf is how long before the end of a wait the event that ended it may lie.
func reachOf(wait time.Duration) time.Duration {
	return min(lane.SlowHandOff, lane.HandOff+rule.Part(maxResumeShare, wait))
}

func before(at record.Time, reach time.Duration) timeline.Interval {
	return timeline.Interval{From: at.Add(-reach), To: at}
}
