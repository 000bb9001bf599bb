package lane

import (
	"slices"

	"github.com/underspan/underspan/internal/model/record"
	"github.com/underspan/underspan/internal/model/timeline"
)

// Awaited is an actor that another was waiting for.
type Awaited struct {
	Actor
	// IsPeer is set if the actor has the other end of the waiter's connection.
	IsPeer bool
	// IsOwnThread is set if the waiter was ready, and waited for this thread to turn to it.
	IsOwnThread bool
	// Serving is the socket on which a peer took the waiter's request. It read the request at
	// Asked and answered it at Answered. Each is 0 if it is not on record.
	Serving         record.Object
	Asked, Answered record.Time
}

// maxServedTransfers bounds the socket calls that [Awaited.OtherSockets] goes through.
const maxServedTransfers = 1024

// Several is the count at which [Awaited.OtherSockets] stops.
const Several = 2

// OtherSockets counts the sockets, other than Serving, that the actor's thread used in an interval.
func (a *Awaited) OtherSockets(during timeline.Interval) int {
	var first record.Object
	transfers := a.Thread.Transfers()
	from := transfers.Search(during.From)
	for i := from; i < transfers.Len() && transfers.Time(i) <= during.To; i++ {
		switch socket := (record.Transfer{Record: transfers.At(i)}).Socket(); {
		case i-from > maxServedTransfers:
			return Several
		case socket == a.Serving || socket == first:
		case first != 0:
			return Several
		default:
			first = socket
		}
	}
	if first != 0 {
		return 1
	}
	return 0
}

// AwaitedThread appends the runs and waits of an awaited actor's thread, unless they are more than maxSlices.
func (l Lane) AwaitedThread(a *Awaited, during timeline.Interval, maxSlices int) Lane {
	if a.Thread.Slices().Count(during) > maxSlices {
		return l
	}
	l = l.Thread(a.Thread, during)
	awaitsAny := func(p Piece) bool { return p.AwaitsAny() }
	if a.IsPeer && slices.ContainsFunc(l, awaitsAny) && a.OtherSockets(during) == Several {
		l = slices.DeleteFunc(l, awaitsAny) // each of those polls may be for another client
	}
	return l
}
