package wire

import (
	"bytes"
	"encoding/binary"
	"maps"
)

// The codes that open a PostgreSQL connection: a login's code is a protocol version.
const (
	postgresVersion3 = 3
	postgresRequests = 1234
	postgresCancel   = postgresRequests<<16 | 5678
)

// PostgresGoodbye is the message with which a client closes. It has no answer.
var PostgresGoodbye = []byte("X\x00\x00\x00\x04")

func postgresOpening(data []byte) (code uint32, ok bool) {
	if len(data) < 8 || int(binary.BigEndian.Uint32(data)) != len(data) {
		return 0, false
	}
	code = binary.BigEndian.Uint32(data[4:])
	return code, code>>16 == postgresVersion3 || code>>16 == postgresRequests
}

// SameLogin reports whether two messages open a PostgreSQL connection with the same
// parameters. pgx sends them in the order of a Go map, which differs from run to run.
func SameLogin(a, b []byte) bool {
	code, ok := postgresOpening(a)
	return ok && code>>16 == postgresVersion3 && len(a) == len(b) && bytes.Equal(a[:8], b[:8]) && maps.Equal(parameters(a[8:]), parameters(b[8:]))
}

func parameters(data []byte) map[string]string {
	all := map[string]string{}
	for fields := bytes.Split(data, []byte{0}); len(fields) >= 2; fields = fields[2:] {
		all[string(fields[0])] = string(fields[1])
	}
	return all
}

// nextMessage splits off a whole message of PostgreSQL's, or returns nil.
func nextMessage(data []byte) (message, rest []byte) {
	if len(data) < 5 {
		return nil, data
	}
	size := 1 + int(binary.BigEndian.Uint32(data[1:]))
	if size < 5 || size > len(data) {
		return nil, data
	}
	return data[:size], data[size:]
}

// postgresKinds lists the type of each message, or is nil if the bytes are anything else.
func postgresKinds(data []byte) (kinds []byte) {
	for len(data) > 0 {
		var message []byte
		message, data = nextMessage(data)
		if message == nil {
			return nil
		}
		kinds = append(kinds, message[0])
	}
	return kinds
}

// Login takes the password exchange out of a PostgreSQL client's conversation, which then
// reads as if the server trusted it. SCRAM's nonce would differ in every other process,
// and a password is better not kept. The zero value is ready.
type Login struct{ underWay bool }

// Sent reports whether some bytes that the client sent are to be kept.
func (l *Login) Sent(data []byte) (keep bool) {
	if code, ok := postgresOpening(data); ok && code>>16 == postgresVersion3 {
		l.underWay = true
		return true
	}
	return !l.underWay
}

// Received returns what is to be kept of some bytes that the client got.
func (l *Login) Received(data []byte) []byte {
	for l.underWay && len(data) > 0 {
		message, rest := nextMessage(data)
		l.underWay = len(message) >= 9 && message[0] == 'R' && binary.BigEndian.Uint32(message[5:]) != 0
		if l.underWay {
			data = rest
		}
	}
	return data
}
