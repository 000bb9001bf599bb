package record

const connectionSize = 48

// ConnectionEvent is something that happened to a connection.
type ConnectionEvent uint8

// The events. Only the first two have a pid and a tid.
const (
	Opened     ConnectionEvent = iota + 1 // it took from Start to succeed or fail
	Accepted                              // it lay in the accept queue from Start, where that is known
	Resent                                // no segment had come since Start, where that is known
	Overflowed                            // the local listener that it goes to had a full queue
	Nagled                                // a short segment was held from Start, for an ACK
	WindowShut                            // the peer had no room from Start
	Answered                              // by Peer, which is no target
)

func (e ConnectionEvent) String() string {
	if e < Opened || e > Answered {
		return "unknown"
	}
	return [...]string{"opened", "accepted", "resent", "overflowed", "nagled", "window_shut", "answered"}[e-Opened]
}

// Connection is an event on a socket that a target uses.
type Connection struct{ Record }

// Event is what happened.
func (c Connection) Event() ConnectionEvent { return ConnectionEvent(c.detail()) }

// Socket is the one that it happened to.
func (c Connection) Socket() Object { return Object(le.Uint64(c.Record[32:])) }

// Listener is the socket that accepted it, or that was full.
func (c Connection) Listener() Object { return Object(le.Uint64(c.Record[40:])) }

// Peer is the local task at the other end, for Answered.
func (c Connection) Peer() Party { return partyAt(c.Record[40:]) }
