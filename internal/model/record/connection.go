package record

import (
	"github.com/underspan/underspan/internal/model/record/layout"
)

// ConnectionEvent is something that happened to a connection.
type ConnectionEvent uint8

// The events. Only the records of Opened and Accepted have a pid and a tid.
const (
	Opened     ConnectionEvent = layout.ConnectionOpened     // the connect began at Start, and has succeeded or failed
	Accepted   ConnectionEvent = layout.ConnectionAccepted   // the connection lay in the accept queue from Start, where that is known
	Resent     ConnectionEvent = layout.ConnectionResent     // a segment was sent again; none had come since Start, where that is known
	Overflowed ConnectionEvent = layout.ConnectionOverflowed // the local listener that the connection goes to had a full queue
	Nagled     ConnectionEvent = layout.ConnectionNagled     // a short segment was held from Start, for an ACK
	WindowShut ConnectionEvent = layout.ConnectionWindowShut // the peer had no room from Start
	Answered   ConnectionEvent = layout.ConnectionAnswered   // Peer, which is not a target, answered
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

// Socket is the socket that the event happened to.
func (c Connection) Socket() Object { return Object(le.Uint64(c.Record[layout.AtConnectionObject:])) }

// Listener is the socket that accepted the connection, or whose queue was full.
func (c Connection) Listener() Object {
	return Object(le.Uint64(c.Record[layout.AtConnectionListener:]))
}

// Peer is the local task at the other end, for Answered.
func (c Connection) Peer() Party { return partyAt(c.Record[layout.AtConnectionPeer:]) }
