package calls

import (
	"github.com/underspan/underspan/internal/causal/lane"
	"github.com/underspan/underspan/internal/causal/rule"
	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// maxLookups bounds the queries in a row of one name's resolution: each search domain, for both families, with retries.
const maxLookups = 32

// addLookups explains a wait by the queries to a name server that filled it, one after another. A resolver asks
// from threads or tasks of its own, and so only their times tie them to the request. It reports whether it found any.
func (e *Explainer) addLookups(wait timeline.Interval) bool {
	first, rest := len(e.found), wait
	isLookup := func(t record.Transfer) bool {
		s := e.timeline().Socket(t.Socket())
		return s != nil && s.IsDNS && !t.IsSend()
	}
	for range maxLookups {
		// Of the queries that have just been answered, the longest that lies in the wait explains most.
		var best exchange
		for _, t := range e.transfersIn(before(rest.To.Add(e.Slack+1), e.Slack+max(lane.SlowHandOff, rule.Part(maxLagShare, wait.Duration()))).Clip(wait), isLookup) {
			x, ok := lookupAnsweredBy(e.timeline().Socket(t.Socket()), t, wait.From)
			if ok && x.sent < rest.To && (best.socket == nil || x.sent < best.sent) {
				best = x
			}
		}
		if best.socket == nil {
			break
		}
		rest.To = rest.Clamp(best.sent)
		e.found = append(e.found, lane.Piece{Interval: best.interval().Clip(wait), Park: record.ParkNetwork, Socket: best.socket.Object, Rule: lookedUp})
	}
	if wait.To.Sub(rest.To) < max(minWait, rule.Part(minLookupShare, wait.Duration())) {
		e.found = e.found[:first]
	}
	return len(e.found) > first
}

// lookupAnsweredBy returns the query that a receive answers. A resolver may have many queries open on one socket,
// and then the first that was sent since a moment stands for the request's.
func lookupAnsweredBy(s *timeline.Socket, answer record.Transfer, since record.Time) (exchange, bool) {
	list := s.Transfers()
	first := list.Search(since)
	for i := first; i < min(list.Len(), first+maxParts) && list.Time(i) < answer.End(); i++ {
		if t := transferAt(list, i); t.IsSend() {
			return exchange{socket: s, send: t, sent: t.End(), answer: answer}, true
		}
	}
	// The request may share a query that was already open, or await the thread that made it.
	return exchange{socket: s, sent: since, answer: answer}, first > 0 && transferAt(list, first-1).IsSend()
}
